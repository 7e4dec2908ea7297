"""Cuts Parquet, Arrow and workbooks into rows, and writes such rows.

The output is a new file of the rows' values, so no statistics, comment, formula or other sheet of the input is in it.
"""

import contextlib
import functools
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tfner.core.messages import UserError, quoted
from tfner.core.outputs import open_output
from tfner.formats.base import binary_of
from tfner.formats.containers import arrow_files, workbooks
from tfner.formats.containers.arrow_writing import writing_table
from tfner.formats.containers.cells import as_json, as_plain, as_text
from tfner.formats.options import RewriteOptions
from tfner.formats.rewriting.other_fields import OtherFields, RedactedRow
from tfner.formats.rewriting.pieces import Piece, refused
from tfner.formats.unlabelled.typed_tables import find_columns, find_header

_KEPT_METADATA = (b"huggingface",)  # It has the names of the class labels.


def cut_arrow(path: Path, options: RewriteOptions, others: OtherFields) -> Iterator[Piece]:
    wanted = [("--text_field", field) for field in options.text_field]
    columns = find_columns(arrow_files.column_names(path), f"{path}:1", wanted, may_quote=False)
    yield Piece("", (), lambda _: None)  # So even a table without rows has a piece.
    for where, row in arrow_files.read_rows(path, as_scalars=True):
        if wrong := next((name for name in columns if not isinstance(as_plain(row.get(name, 0)), str | None)), None):
            yield refused(f"{where}: {quoted(wrong)} is not a string.")
        else:
            yield _piece(where, row, columns, others)


def cut_workbook(path: Path, options: RewriteOptions, others: OtherFields) -> Iterator[Piece]:
    """Every cell above the header is a text, since a title may name a person."""
    if not (rows := workbooks.read_sheet(path)):
        raise UserError(f"{path}: the workbook is empty.")
    above, names, columns = find_header(rows, path, [("--text_field", f) for f in options.text_field], may_quote=False)
    width = sum(cell is not None for cell in rows[above])
    for number, cells in enumerate(rows, 1):
        row = dict(zip(names, cells, strict=True))
        if number <= above and 1 < width <= sum(cell is not None for cell in cells):
            raise UserError(
                f"{path}:{above + 1}: this row has the name in --text_field, but row {number} is the header."
            )
        if number == above + 1:
            yield Piece("", (), lambda _, header=row: header)  # type: ignore[misc]
        else:
            yield _piece(f"{path}:{number}", row, names if number <= above else columns, others)


def _piece(where: str, row: Mapping[str, Any], columns: Sequence[str], others: OtherFields) -> Piece:
    texts = {name: text for name in columns if (text := as_text(row[name]))}

    def render(redacted: Sequence[str]) -> dict[str, Any]:
        changes = RedactedRow(list(texts.values()), redacted, others)
        values = {name: row[name] if new == texts[name] else new for name, new in zip(texts, redacted, strict=True)}
        return {
            name: values.get(name, cell) if name in columns else _other_cell(name, cell, changes)
            for name, cell in row.items()
        }

    return Piece(where, list(texts.values()), render, blank=dict.fromkeys(row))


def _other_cell(name: str, cell: Any, changes: RedactedRow) -> Any:
    """Returns a cell of another column, having shown each string in it to `changes`."""
    if (old := as_plain(cell)) is None:
        return cell
    if isinstance(old, list | dict) and changes.empties(name, json.dumps(old, default=as_json)):
        return None
    new = _with_strings(old, functools.partial(changes.other_value, name))
    return cell if new == old else new


def _with_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(_with_strings(item, change) for item in value)
    if isinstance(value, dict):
        return {key: _with_strings(item, change) for key, item in value.items()}
    if isinstance(value, str):
        return change(value)
    change("")  # So that its column is named as passed through.
    return value


@contextlib.contextmanager
def open_table(source: Path, output: Path | None) -> Iterator[Callable[[dict[str, Any] | None], None]]:
    """Yields a function that adds a row to `output`, which is of the same kind as `source`."""
    with open_output(output) as file:
        if workbooks.is_workbook(source):
            with workbooks.writing_sheet(binary_of(file)) as add_cells:
                yield lambda row: add_cells(list((row or {}).values()), str(source))
        else:
            schema = arrow_files.schema_of(source)
            metadata = {key: value for key, value in (schema.metadata or {}).items() if key in _KEPT_METADATA}
            types = {field.name: arrow_files.plain_type(field.type) for field in schema}
            with writing_table(binary_of(file), arrow_files.layout_of(source), types, output, metadata) as add_row:
                yield lambda row: None if row is None else add_row(row)
