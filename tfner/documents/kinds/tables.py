"""Tables: CSV and TSV, workbooks, Parquet and Arrow. Each row is a block, and each cell a part under its header.

A cell of CSV that does not change is written as it was, quoting included. The others are written as a new file of the
rows' values, so that no statistics, comment, formula or other sheet of the input is in it.
"""

import contextlib
import functools
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tfner.core.files import suffix_of
from tfner.core.messages import UserError, counted, log, quoted
from tfner.core.outputs import open_output
from tfner.documents.base import Block, Document, Edit, TextDocument, Write, unchanged
from tfner.documents.fields import NO_CONTEXT, Fields
from tfner.documents.kinds.labelled import has_labelled_header, spreads_texts_over_rows
from tfner.formats.base import binary_of
from tfner.formats.containers import arrow_files, tables, workbooks
from tfner.formats.containers.arrow_writing import writing_table
from tfner.formats.containers.cells import as_text
from tfner.formats.containers.csv_tables import TABLE_SUFFIXES, Dialect
from tfner.formats.options import TextOptions

_KEPT_METADATA = (b"huggingface",)  # It has the names of the class labels.


class _TableDocument(Document):
    def is_header(self, header: list[str]) -> bool:
        return self.options.text_field.casefold() in header

    def may_be_labelled(self) -> bool:
        """It may be, unless it has a column of texts, with one in each row."""
        assert self.path
        if self.options.text_field != TextOptions.text_field and not isinstance(self, TextDocument):
            return False
        with contextlib.suppress(UserError):
            if table := tables.find_table(self.path, self.is_header, self.options.encoding):
                first = next(table.objects(), ("", {}))[1]
                has_words = any(isinstance(first[name], list) for name in first if self.is_header([name.casefold()]))
                return has_words or spreads_texts_over_rows(self.path, self.options)
        return True

    def rows(self, table: tables.Spreadsheet) -> Iterator[tuple[range, list[Any], Block]]:
        """Yields the numbers of each row's lines, its cells, and a block whose content is a list of cells."""
        fields = self.find_fields(table.names, f"{self.name}:{table.line}", table.header)
        self._check_above(table)
        # A short row may have its text in another column, which would then pass unredacted.
        table.min_cells = len(table.names) if self.rewritten else table.names.index(fields.texts[0]) + 1
        for numbers, cells in table.all_rows():
            where = f"{table.name}:{numbers.start}"
            is_gap = len(table.names) > 1 and tables.is_blank(cells)  # In a lone column, an empty cell is a text.
            if numbers.start < table.line and cells:
                block = _row(where, [NO_CONTEXT] * len(cells), cells, Fields())._replace(is_title=True)
            elif numbers.start <= table.line or is_gap or table.is_header(cells):
                block = unchanged(cells)
            else:
                block = _row(where, table.names, cells, fields)
            yield numbers, cells, block

    def _check_above(self, table: tables.Spreadsheet) -> None:
        widths = list(map(tables.count_filled, table.above))
        place = f"{self.name}:{table.line}"
        if not self.rewritten and any(widths):
            log.info(f"{place}: read as the header, leaving out {counted(len(widths), 'row')} above it.")
        for number, width in enumerate(widths, 1):
            if self.rewritten and 1 < tables.count_filled(table.header) <= width:
                raise UserError(
                    f"{place}: this line has the name that --text_field gives, but line {number} looks like the "
                    "header. Name one of its columns, or remove the lines above the header."
                )


def _row(where: str, names: list[str], cells: list[Any], fields: Fields) -> Block:
    """In a column of texts, a number or an empty cell counts as text. It keeps its type unless it is edited."""
    parts = [
        (name, as_text(cell) if name in fields.texts else cell)
        for name, cell in itertools.zip_longest(names, cells[: len(names)], fillvalue="")
    ]

    def render(edit: Edit) -> list[Any]:
        edited = list(cells)
        for column, (name, old) in enumerate(parts):
            new = edit(name, old)
            if new != old:
                edited[column] = new
        return edited

    return Block(where, parts, render, [], fields)


class Csv(_TableDocument, TextDocument):
    kind = "csv"
    suffixes = TABLE_SUFFIXES

    @classmethod
    def recognises(cls, path: Path, options: TextOptions) -> bool:
        return super().recognises(path, options) or has_labelled_header(path, options)

    def split(self, lines: Iterator[str]) -> Iterator[Block]:
        lines, raw = itertools.tee(lines)
        delimiters = "\t,;|" if self.path and suffix_of(self.path) == ".tsv" else tables.DELIMITERS
        table = tables.open_csv(lines, self.name, self.is_header, delimiters)
        if table is None:
            if any(map(str.strip, raw)):
                raise UserError(f"{self.name}:1: found no header. Remove the blank lines above it.")
            return
        for numbers, cells, block in self.rows(table):
            written = "".join(itertools.islice(raw, len(numbers)))
            yield _as_csv(block, cells, written, table.dialect) if self.rewritten else block


def _as_csv(block: Block, cells: list[str], written: str, dialect: Dialect) -> Block:
    """Returns a row's block with text for its content, given the row as it is `written` in the file."""
    delimiter = dialect.delimiter
    body = written.rstrip("\r\n")
    end = written[len(body) :]

    def render(edit: Edit) -> str:
        edited = block.render(edit)
        if edited == cells:
            return written
        items = iter(body.split(delimiter))  # A cell that contains n delimiters takes n + 1 of them.
        spellings = (delimiter.join(itertools.islice(items, cell.count(delimiter) + 1)) for cell in cells)
        return delimiter.join(map(respelled, spellings, cells, edited)) + end

    def respelled(spelling: str, old: str, new: str) -> str:
        if new == old:
            return spelling
        bare = spelling.lstrip(" ") if dialect.is_spaced and spelling != old else spelling
        if bare != old or delimiter in new:
            new = '"' + new.replace('"', '""') + '"'
        return spelling.removesuffix(bare) + new

    return block._replace(render=render, blank=(delimiter * (len(cells) - 1) or '""') + end)


class Workbook(_TableDocument):
    kind = "workbook"
    suffixes = (".xlsx",)
    path: Path

    @classmethod
    def recognises(cls, path: Path, options: TextOptions) -> bool:
        return workbooks.is_workbook(path)

    def blocks(self) -> Iterator[Block]:
        if sheet := workbooks.read_sheet(self.path):
            yield from (block for _, _, block in self.rows(tables.SheetTable(self.path, sheet, self.is_header)))
        elif self.rewritten:
            raise UserError(f"{self.path}: the workbook is empty.")

    @contextlib.contextmanager
    def open_output(self, output: Path | None) -> Iterator[Write]:
        with open_output(output) as file, workbooks.writing_sheet(binary_of(file)) as add_row:
            yield lambda cells: add_row(cells, self.name)


class Arrow(_TableDocument):
    """Parquet, Arrow or a saved dataset. The cells that are to be written stay Arrow's scalars, to keep their types."""

    kind = "arrow"
    suffixes = arrow_files.SUFFIXES
    path: Path

    @classmethod
    def recognises(cls, path: Path, options: TextOptions) -> bool:
        return arrow_files.holds_table(path)

    def blocks(self) -> Iterator[Block]:
        table = tables.ArrowTable(self.path)
        fields = self.find_fields(table.names, f"{self.path}:1", table.header)
        for name in fields.texts if self.rewritten else ():
            if not str(self._types()[name]).endswith(("string", "string_view", "null")):
                raise UserError(f"{self.path}:1: {quoted(name)} is not a string.")
        yield unchanged(None)  # So that a table without rows is written too.
        if self.rewritten or self.options.keep_columns:
            rows = table.rows(as_scalars=True)
        else:
            rows = table.rows([*fields.texts, fields.id])
        for where, row in rows:
            yield Block(where, row.items(), functools.partial(_edited_row, row), {}, fields)

    def _types(self) -> dict[str, Any]:
        return {field.name: arrow_files.plain_type(field.type) for field in arrow_files.schema_of(self.path)}

    @contextlib.contextmanager
    def open_output(self, output: Path | None) -> Iterator[Write]:
        metadata = arrow_files.schema_of(self.path).metadata or {}
        kept = {key: metadata[key] for key in _KEPT_METADATA if key in metadata}
        layout = arrow_files.layout_of(self.path)
        with (
            open_output(output) as file,
            writing_table(binary_of(file), layout, self._types(), output, kept) as add_row,
        ):
            yield add_row


def _edited_row(row: dict[str, Any], edit: Edit) -> dict[str, Any]:
    return {name: edit(name, cell) for name, cell in row.items()}
