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
from tfner.formats.bad_records import expecting, parse_each
from tfner.formats.base import Source, Target, kept_columns
from tfner.formats.containers import workbooks
from tfner.formats.containers.cells import as_plain, as_text
from tfner.formats.containers.csv_tables import Table, find_table, require_table
from tfner.formats.offsets.to_records import Annotation, RawSpan, as_offset, to_records

COLUMNS = ("record", "id", "start", "end", "entity", "label", "score", "note", "text")
_MAX_REPEATED_LENGTH = 1000  # A longer text is written only in its record's first row.
_LOOKAHEAD = 10_000  # The records whose kept columns make up the header.
_MAX_SAMPLE = 200  # Rows to look at, to detect the format.
_FORMULA = re.compile(r"[\s\x00-\x1f]*[=+@＝＋＠－'-]|[\t\r]")


def detect(source: Source) -> bool:
    """Without the column `record`, most spans must lie within their text, which in a table of words they do not."""
    table = _find(source)
    if table is None or "record" in table.header:
        return table is not None
    with contextlib.suppress(UserError):
        rows = (dict(zip(table.header, cells, strict=True)) for _, cells in itertools.islice(table.rows(), _MAX_SAMPLE))
        spans = [(as_offset(row["start"]), as_offset(row["end"]), len(row["text"])) for row in rows if row["start"]]
        return 2 * sum(0 <= start < end <= size and end - start < size for start, end, size in spans) > len(spans)
    return False


def is_certain(source: Source) -> bool:
    """Returns whether the rows number their records, since a table of subtitles can have the other columns."""
    return (table := _find(source)) is not None and "record" in table.header


def _find(source: Source) -> Table | None:
    return find_table(source.lines(keep_ends=True), source.path, _is_header)


def _is_header(header: list[str]) -> bool:
    return {"start", "end", "label", "text"} <= set(header)


def read(source: Source) -> list[Record]:
    """Without the column `record`, the rows with the same text are one record."""
    table = require_table(source.lines(keep_ends=True), source.path, _is_header, "start, end, label and text")
    numbers: dict[str, str] = {}
    groups: dict[int, list[tuple[int, dict[str, str]]]] = {}
    for line, cells in table.rows():
        if any(map(str.strip, cells)):
            row = dict(zip(table.header, cells if source.is_table else map(_unescaped, cells), strict=True))
            if "record" not in row:
                row["record"] = numbers.setdefault(row["text"], str(len(numbers)))
            with expecting("tfner", f"{table.name}:{line}"):
                groups.setdefault(int(row["record"].strip().removesuffix(".0")), []).append((line, row))
    records = ((f"{table.name}:{rows[0][0]}", rows) for _, rows in sorted(groups.items()))
    return to_records(parse_each(records, lambda rows, where: _annotation(rows, where, table.name)), source)


def _annotation(rows: list[tuple[int, dict[str, str]]], where: str, name: object) -> Annotation:
    first, texts = rows[0][1], {row["text"] for _, row in rows} - {""}
    if len(texts) > 1:
        raise UserError(f"{where}: the rows of record {first['record']} differ in their text. Make them the same.")
    spans = [_span(row, name, line) for line, row in rows if (row["start"] + row["label"]).strip()]
    note = first.get("note", first.get("error"))  # The second is the column's name in `to_frame`.
    labelled = None if note and not spans else spans
    return Annotation("".join(texts), labelled, where, first.get("id") or None)


def write(records: Iterable[Record], target: Target) -> None:
    file, delimiter = target.file, "\t" if target.path and suffix_of(target.path) == ".tsv" else ","
    file.write("\ufeff" if target.path else "")  # Without a byte-order mark, Excel reads UTF-8 as another encoding.
    rows = (list(map(_escaped, cells)) for _, cells in _rows(records))
    csv.writer(file, delimiter=delimiter).writerow(next(rows))
    csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)


def write_workbook(records: Iterable[Record], target: Target) -> None:
    with workbooks.writing_sheet(target.binary) as add_row:
        for where, cells in _rows(records):
            add_row(cells, where)


def _rows(records: Iterable[Record]) -> Iterator[tuple[str, list[Any]]]:
    """Yields the header and the rows, each after its record's place."""
    records = iter(records)
    ahead = list(itertools.islice(records, 1))
    ahead += itertools.islice(records, _LOOKAHEAD if ahead and ahead[0].extra is not None else 0)
    names = dict.fromkeys(name for record in ahead for name in kept_columns(record, COLUMNS))
    yield "the header", [*COLUMNS, *names]
    late: set[str] = set()
    for number, record in enumerate(itertools.chain(ahead, records), 1):
        note = record.error or ("unlabelled" if record.entities is None else "")
        kept = kept_columns(record, COLUMNS)
        late |= kept.keys() - names
        rows: list[list] = [
            [e.start, e.end, e.text, e.label, "" if e.score is None else round(e.score, 6)]
            for e in record.entities or ()
        ]
        for index, row in enumerate(rows or [[""] * 5]):
            text = "" if index and len(record.text) > _MAX_REPEATED_LENGTH else record.text
            name = "" if record.id is None else str(record.id)
            yield record.where, [number, name, *row, note, text, *map(kept.get, names)]
    if late:
        log.warning(f"Left out keys that the first {_LOOKAHEAD:,} records lack: {listed(late)}. Parquet keeps them.")


def _escaped(cell: Any) -> Any:
    """Puts an apostrophe before a cell that a spreadsheet would run as a formula."""
    if type(cell := as_plain(cell)) in (int, float):
        return cell
    return "'" + text if _FORMULA.match(text := as_text(cell)) else text


def _unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def _span(row: dict[str, Any], name: object, line: int) -> RawSpan:
    with expecting("tfner", f"{name}:{line}"):
        score = float(row["score"].replace(",", ".")) if row.get("score", "").strip() else None
    return RawSpan(row["start"], row["end"], row["label"], row.get("entity") or None, score, line)
