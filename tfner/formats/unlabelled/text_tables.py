"""Reads the texts in a column of a CSV or tab-separated file."""

import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tfner.core.files import NotTextError, read_lines, suffix_of
from tfner.core.messages import UserError, counted, listed, log, quoted
from tfner.corpus.records import Record
from tfner.formats.containers.csv_tables import HEADER_LINES, Table, find_table, with_csv_quoting
from tfner.formats.options import FieldOptions, TextOptions

Fields = Sequence[tuple[str, str]]  # Pairs of a flag and the field that it names. The first is a text field.


def read_text_table(path: Path | None, options: TextOptions) -> Iterator[Record]:
    """Streams a record for each row below the header, which is the first line that names the text's column."""
    text_field = options.text_field.casefold()
    table, above = open_text_table(read_lines(path, options.encoding, keep_ends=True), path, fields_wanted(options))
    if table is None:
        return
    if any(line.strip() and not line.lower().startswith("sep=") for line in above):
        log.info(f"{table.name}:{table.line}: read as the header, leaving out {counted(len(above), 'line')} above it.")
    text_name, id_name = table.names[table.header.index(text_field)], id_column(table.names, options)
    for line, row in table.rows(min_cells=table.header.index(text_field) + 1):
        if any(map(str.strip, row)) or len(row) == 1:
            cells = dict(zip(table.names, row, strict=True))
            extra = other_fields(cells, text_name, id_name, options)
            yield Record(cells[text_name], id=cells.get(id_name), where=f"{table.name}:{line}", extra=extra)


def other_fields(row: dict[str, Any], text_name: str, id_name: str, options: TextOptions) -> dict[str, Any] | None:
    """Returns what --keep_columns keeps of a row: all but its text, and its id unless that has a name of its own."""
    if not options.keep_columns:
        return None
    written = (text_name, id_name) if id_name.casefold() == "id" else (text_name,)
    return {name: value for name, value in row.items() if name not in written}


def id_column(names: Sequence[str], options: TextOptions) -> str:
    """Returns the name of a table's column of ids, whether or not it has one."""
    return next((name for name in names if name.casefold() == (options.id_field or "id").casefold()), "id")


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
        table = table._replace(lines=with_csv_quoting(table.lines, len(table.header)))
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


def record_of(
    row: dict[str, Any], fields: FieldOptions, where: str = "", extra: dict[str, Any] | None = None
) -> Record:
    """Returns an object's text and id, or an error if it has no text."""
    text, identifier = row.get(fields.text_field), row.get(fields.id_field or "id")
    if isinstance(text, str):
        return Record(text, id=identifier, where=where, extra=extra)
    error = f"{quoted(fields.text_field)} is {quoted(text) if fields.text_field in row else 'missing'}, not text."
    return Record("", id=identifier, error=error, where=where, extra=extra)
