"""tfner's table for spreadsheets, as CSV or a workbook, with a row for each entity. The rows read back in any order."""

import contextlib
import csv
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Any

from tfner.core.files import suffix_of
from tfner.core.messages import UserError, listed, log
from tfner.corpus.records import Record
from tfner.formats.bad_records import expecting, no_header, parse_each
from tfner.formats.base import Source, Target, binary_of, kept_columns
from tfner.formats.containers import workbooks
from tfner.formats.containers.cells import as_plain, as_text
from tfner.formats.containers.tables import is_blank
from tfner.formats.offsets.to_records import Annotation, RawSpan, as_offset, to_records

COLUMNS = ("record", "id", "start", "end", "entity", "label", "score", "note", "text")
_MAX_REPEATED_LENGTH = 1000  # A longer text is written only in its record's first row.
_LOOKAHEAD = 10_000  # The records whose kept columns make up the header.
_MAX_SAMPLE = 200  # Rows to look at, to detect the format.
_FORMULA = re.compile(r"[\s\x00-\x1f]*[=+@＝＋＠－'-]|[\t\r]")


def detect(source: Source) -> bool:
    """Without the column `record`, most spans must lie within their text, which in a table of words they do not."""
    table = source.table(_is_header)
    if table is None or "record" in table.header:
        return table is not None
    with contextlib.suppress(UserError):
        first = itertools.islice(table.text_rows(), _MAX_SAMPLE)
        rows = (dict(zip(table.header, cells, strict=True)) for _, cells in first)
        spans = [(as_offset(row["start"]), as_offset(row["end"]), len(row["text"])) for row in rows if row["start"]]
        return 2 * sum(0 <= start < end <= size and end - start < size for start, end, size in spans) > len(spans)
    return False


def is_certain(source: Source) -> bool:
    """Returns whether the rows number their records, since a table of subtitles can have the other columns."""
    return source.table(lambda header: _is_header(header) and "record" in header) is not None


def _is_header(header: list[str]) -> bool:
    return {"start", "end", "label", "text"} <= set(header)


def read(source: Source) -> list[Record]:
    """Without the column `record`, the rows with the same text are one record."""
    table = source.table(_is_header)
    if table is None:
        raise no_header(source, "start, end, label and text")
    numbers: dict[str, str] = {}
    groups: dict[int, list[tuple[int, dict[str, str]]]] = {}
    for line, cells in table.text_rows():
        if not is_blank(cells):
            row = dict(zip(table.header, cells if source.is_table else map(_unescaped, cells), strict=True))
            if "record" not in row:
                row["record"] = numbers.setdefault(row["text"], str(len(numbers)))
            with expecting("tfner", f"{table.name}:{line}"):
                groups.setdefault(int(row["record"].strip().removesuffix(".0")), []).append((line, row))
    records = ((f"{table.name}:{rows[0][0]}", rows) for _, rows in sorted(groups.items()))
    return to_records(parse_each(records, lambda rows, where: _annotation(rows, where, table.name)), source)


def _annotation(rows: list[tuple[int, dict[str, str]]], where: str, name: object) -> Annotation:
    first = rows[0][1]
    texts = {row["text"] for _, row in rows} - {""}
    if len(texts) > 1:
        raise UserError(f"{where}: the rows of record {first['record']} differ in their text. Make them the same.")
    spans = [_span(row, name, line) for line, row in rows if (row["start"] + row["label"]).strip()]
    note = first.get("note", first.get("error"))  # The second is the column's name in `to_frame`.
    labelled = None if note and not spans else spans
    return Annotation("".join(texts), labelled, where, first.get("id") or None)


def write(records: Iterable[Record], target: Target) -> None:
    delimiter = "\t" if target.path and suffix_of(target.path) == ".tsv" else ","
    if target.path:  # Without a byte-order mark, Excel reads UTF-8 as another encoding.
        target.file.write("\ufeff")
    rows = (map(_escaped, cells) for _, cells in _rows(records))
    csv.writer(target.file, delimiter=delimiter).writerow(next(rows))
    csv.writer(target.file, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)


def write_workbook(records: Iterable[Record], target: Target) -> None:
    with workbooks.writing_sheet(binary_of(target.file)) as add_row:
        for where, cells in _rows(records):
            add_row(cells, where)


def _rows(records: Iterable[Record]) -> Iterator[tuple[str, list[Any]]]:
    """Yields the header and the rows, each after its record's place."""
    records = iter(records)
    ahead = list(itertools.islice(records, 1))
    if ahead and ahead[0].extra is not None:
        ahead += itertools.islice(records, _LOOKAHEAD)
    names = dict.fromkeys(name for record in ahead for name in kept_columns(record, COLUMNS))
    yield "the header", [*COLUMNS, *names]
    late: set[str] = set()
    for number, record in enumerate(itertools.chain(ahead, records), 1):
        note = record.error or ("unlabelled" if record.entities is None else "")
        kept = kept_columns(record, COLUMNS)
        late |= kept.keys() - names
        spans: list[list] = [
            [e.start, e.end, e.text, e.label, None if e.score is None else round(e.score, 6)]
            for e in record.entities or ()
        ]
        name = "" if record.id is None else str(record.id)
        text = record.text
        for span in spans or [[None] * 5]:
            yield record.where, [number, name, *span, note, text, *map(kept.get, names)]
            if len(text) > _MAX_REPEATED_LENGTH:
                text = ""
    if late:
        log.warning(f"Left out keys that the first {_LOOKAHEAD:,} records lack: {listed(late)}. Parquet keeps them.")


def _escaped(cell: Any) -> Any:
    """Puts an apostrophe before a cell that a spreadsheet would run as a formula."""
    cell = as_plain(cell)
    if type(cell) in (int, float):
        return cell
    text = as_text(cell)
    return "'" + text if _FORMULA.match(text) else text


def _unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def _span(row: dict[str, Any], name: object, line: int) -> RawSpan:
    with expecting("tfner", f"{name}:{line}"):
        score = float(row["score"].replace(",", ".")) if row.get("score", "").strip() else None
    return RawSpan(row["start"], row["end"], row["label"], row.get("entity") or None, score, line)
