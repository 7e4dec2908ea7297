"""Reads the texts in a column of a CSV or tab-separated file."""

import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from tfner.core.files import NotTextError, read_lines, suffix_of
from tfner.core.messages import UserError, counted, listed, log, quoted
from tfner.corpus.records import Record
from tfner.formats.containers.csv_tables import HEADER_LINES, Table, find_table
from tfner.formats.options import FieldOptions, TextOptions

_OPENING_QUOTE = re.compile(r'(?<![^\t\r\n])"')
_QUOTED_CELL = re.compile(_OPENING_QUOTE.pattern + r'([^"]*(?:""[^"]*)*)"(?![^\t\r\n])')
_LOOKAHEAD_LINES = 1000
Fields = Sequence[tuple[str, str]]  # Pairs of a flag and the field that it names. The first is a text field.


def read_text_table(path: Path | None, options: TextOptions) -> Iterator[Record]:
    """Streams a record for each row below the header, which is the first line that names the text's column."""
    text_field = options.text_field.casefold()
    table, above = open_text_table(read_lines(path, options.encoding, keep_ends=True), path, fields_wanted(options))
    if table is None:
        return
    if any(line.strip() and not line.lower().startswith("sep=") for line in above):
        log.info(f"{table.name}:{table.line}: read as the header, leaving out {counted(len(above), 'line')} above it.")
    for line, row in table.rows(min_cells=table.header.index(text_field) + 1):
        if any(map(str.strip, row)) or len(row) == 1:
            cells = dict(zip(table.header, row, strict=True))
            identifier = cells.get((options.id_field or "id").casefold())
            yield Record(cells[text_field], id=identifier, where=f"{table.name}:{line}")


def open_text_table(
    lines: Iterator[str], path: Path | None, wanted: Fields, *, may_quote: bool = True
) -> tuple[Table | None, list[str]]:
    """Returns the table whose header has the `wanted` fields, and the lines above it. A blank file has no table."""
    name, text_field = path or "standard input", wanted[0][1].casefold()
    lines, start = itertools.tee(lines)
    delimiters = "\t,;|" if path and suffix_of(path) == ".tsv" else ",;|\t"
    table = find_table(lines, name, lambda header: text_field in header, delimiters)
    if table is None:
        rows = (re.split("[,;\t]", line) for line in itertools.islice(start, HEADER_LINES) if line.strip())
        if header := max(rows, key=lambda cells: sum(map(bool, map(str.strip, cells))), default=None):
            names = [cell.strip('" \r\n').casefold() for cell in header]
            check_fields(names, f"{name}:1", wanted, fold=True, may_quote=may_quote)
            raise UserError(f"{name}:1: cannot read the header. Separate its names by commas, semicolons or tabs.")
        return None, []
    *above, header_line = itertools.islice(start, table.line)
    check_fields(table.header, f"{name}:{table.line}", wanted, fold=True, may_quote=may_quote)
    if table.delimiter == "\t" and '"' not in header_line:
        table = table._replace(lines=_with_csv_quoting(table.lines, len(table.header)))
    return table, above


def fields_wanted(options: FieldOptions) -> Fields:
    """Returns the text field, and the id field if one was asked for."""
    fields = [("--text_field", options.text_field), ("--id_field", options.id_field)]
    return [(flag, field) for flag, field in fields if field is not None]


def check_fields(present: list[str], where: str, wanted: Fields, *, fold: bool = False, may_quote: bool = True) -> None:
    """Refuses a header or a JSON object that lacks a `wanted` field.

    The message lists what is `present` only if it `may_quote`, because a file without a header has data in that place.
    """
    for flag, field in wanted:
        if (count := present.count(field.casefold() if fold else field)) != 1:
            found = quoted(listed(present)) if may_quote else f"{count or 'none'} of that name"
            raise (NotTextError if flag == "--text_field" and not count else UserError)(
                f"{where}: expected one field {quoted(field)}, and found {found}. Name the right one with {flag}."
            )


def _with_csv_quoting(lines: Iterator[str], width: int) -> Iterator[str]:
    """Yields tab-separated lines with the quoting that a CSV reader expects.

    A spreadsheet quotes cells. A database dump leaves quote marks as they are, and an unclosed one would swallow the
    rows after it. The lines from the first cell that starts with a quote mark show which kind of file this is.
    """
    for line in lines:
        if _OPENING_QUOTE.search(line):
            break
        yield line
    else:
        return
    ahead = [line, *itertools.islice(lines, _LOOKAHEAD_LINES)]
    rest = itertools.chain(ahead, lines)
    if _is_quoted(ahead, width):
        yield from rest
    else:
        for cells in (line.rstrip("\r\n").split("\t") for line in rest):
            yield "\t".join(cell and '"' + cell.replace('"', '""') + '"' for cell in cells) + "\n"


def _is_quoted(lines: Sequence[str], width: int) -> bool:
    text = "".join(lines)
    cells, rest = _QUOTED_CELL.findall(text), _QUOTED_CELL.sub("", text)
    if unclosed := _OPENING_QUOTE.search(rest):
        is_cut_off = len(lines) > _LOOKAHEAD_LINES and '"' not in rest[unclosed.end() :].replace('""', "")
        if not is_cut_off:
            return False
    if any("\n" in cell or "\r" in cell for cell in cells):  # Unless each line is a whole row by itself.
        return width == 1 or any(line.count("\t") != width - 1 for line in lines if line.strip())
    return any(re.search('[",\t]', cell) for cell in cells)  # A spreadsheet quotes no other cells.
