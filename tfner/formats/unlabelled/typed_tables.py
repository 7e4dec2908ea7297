"""Reads the texts in a column of a table whose cells have types: Parquet, Arrow, a saved dataset or a workbook."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tfner.core.messages import counted, log, quoted
from tfner.corpus.records import Record
from tfner.formats.containers import arrow_files, workbooks
from tfner.formats.containers.cells import as_json, as_plain, as_text, finite
from tfner.formats.containers.csv_tables import HEADER_LINES, column_names
from tfner.formats.options import TextOptions
from tfner.formats.unlabelled.text_tables import Fields, check_fields, fields_wanted, id_column, other_fields


def read_arrow_texts(path: Path, options: TextOptions) -> Iterator[Record]:
    """Streams a record for each row. Only the columns that are needed are read."""
    text_name, *_ = names = find_columns(arrow_files.column_names(path), f"{path}:1", fields_wanted(options))
    id_name = id_column(arrow_files.column_names(path), options)
    wanted = None if options.keep_columns else [*names, id_name]
    for where, row in arrow_files.read_rows(path, wanted, as_scalars=options.keep_columns):
        text, name = as_plain(row.get(text_name)), _as_id(row.get(id_name))
        error = None if isinstance(text, str) else f"{quoted(text_name)} is {quoted(text)}, not text."
        yield Record(
            "" if error else text,
            id=name,
            error=error,
            where=where,
            extra=other_fields(row, text_name, id_name, options),
        )


def read_sheet_texts(path: Path, options: TextOptions) -> Iterator[Record]:
    rows = workbooks.read_sheet(path)
    if not rows:
        return
    above, names, (text_name, *_) = find_header(rows, path, fields_wanted(options))
    if any(cell is not None for row in rows[:above] for cell in row):
        log.info(f"{path}:{above + 1}: read as the header, leaving out {counted(above, 'row')} above it.")
    id_name = id_column(names, options)
    for number, cells in enumerate(rows[above + 1 :], above + 2):
        if any(cell is not None for cell in cells) or len(cells) == 1:
            row = dict(zip(names, cells, strict=True))
            name, extra = _as_id(row.get(id_name)), other_fields(row, text_name, id_name, options)
            yield Record(as_text(row[text_name]), id=name, where=f"{path}:{number}", extra=extra)


def find_header(
    rows: Sequence[Sequence[Any]], path: Path, wanted: Fields, *, may_quote: bool = True
) -> tuple[int, list[str], list[str]]:
    """Returns the number of rows above a sheet's header, the names in it, and those of the `wanted` columns."""
    top = [[as_text(cell).strip() for cell in row] for row in rows[:HEADER_LINES]]
    text_field = wanted[0][1].casefold()
    above = max(range(len(top)), key=lambda n: (text_field in map(str.casefold, top[n]), sum(map(bool, top[n])) > 1))
    found = find_columns(top[above], f"{path}:{above + 1}", wanted, may_quote=may_quote)
    return above, column_names(top[above]), found


def find_columns(names: Sequence[str], where: str, wanted: Fields, *, may_quote: bool = True) -> list[str]:
    """Returns the `wanted` columns as the table spells them. Case does not matter, as in CSV."""
    folded = [name.casefold() for name in names]
    check_fields(folded, where, wanted, fold=True, may_quote=may_quote)
    return [names[folded.index(field.casefold())] for _, field in wanted]


def _as_id(value: Any) -> Any:
    """Returns an id that every writer can write, so a date or a decimal becomes text."""
    value = as_plain(value)
    return finite(value) if isinstance(value, str | int | float | None) else as_json(value)
