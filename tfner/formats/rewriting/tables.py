"""Cuts a CSV or tab-separated file into rows. A cell that does not change is written as it was, quoting included."""

import csv
import dataclasses
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from tfner.core.messages import UserError
from tfner.formats.containers.csv_tables import Table
from tfner.formats.options import RewriteOptions
from tfner.formats.rewriting.other_fields import OtherFields, RedactedRow
from tfner.formats.rewriting.pieces import Piece, unchanged
from tfner.formats.unlabelled.text_tables import open_text_table


def cut_table(lines: Iterator[str], path: Path | None, options: RewriteOptions, others: OtherFields) -> Iterator[Piece]:
    """Yields a piece for each row. A row with too few cells is an error, as its text may be in another column."""
    lines, raw = itertools.tee(lines)
    wanted = [("--text_field", field) for field in options.text_field]
    table, above = open_text_table(lines, path, wanted, may_quote=False)
    if table is None:
        if any(map(str.strip, raw)):
            raise UserError(f"{path or 'standard input'}:1: found no header. Remove the blank lines above it.")
        return
    *_, header = itertools.islice(raw, table.line)
    rows = _Rows(table, others)
    yield from rows.above_header(above)
    yield unchanged(header)
    columns = sorted({table.header.index(field.casefold()) for field in options.text_field})
    for numbers, cells in table.parsed_rows(min_cells=len(table.header)):
        content = "".join(itertools.islice(raw, len(numbers)))
        if table.is_header(cells) or not any(map(str.strip, cells)):
            yield unchanged(content)
        else:
            yield rows.piece(numbers.start, content, cells, columns)


@dataclasses.dataclass
class _Rows:
    table: Table
    others: OtherFields

    def above_header(self, lines: Sequence[str]) -> list[Piece]:
        """Returns pieces in which every cell is a text, since a title may name a person."""
        pieces, table = [], self.table
        width = sum(map(bool, table.header))
        for number, line in enumerate(lines, 1):
            cells = next(csv.reader([line.rstrip("\r\n")], delimiter=table.delimiter, skipinitialspace=table.is_spaced))
            if re.fullmatch(r'"?sep=."?\s*', line, re.IGNORECASE):
                pieces.append(unchanged(line))
            elif 1 < width <= sum(map(bool, cells)):  # Then the "header" may be a row that has the field's name in it.
                raise UserError(
                    f"{table.name}:{table.line}: this line has the name that --text_field gives, but line {number} "
                    "looks like the header. Name one of its columns, or remove the lines above the header."
                )
            else:
                pieces.append(self.piece(number, line, cells, range(len(cells))))
        return pieces

    def piece(self, number: int, content: str, cells: Sequence[str], columns: Sequence[int]) -> Piece:
        """Returns the piece for a row that the file has as `content`, and whose texts are in `columns`."""
        delimiter, texts = self.table.delimiter, [cells[column] for column in columns]
        body = content.rstrip("\r\n")
        end = content[len(body) :]

        def render(redacted: Sequence[str]) -> str:
            row, values = RedactedRow(texts, redacted, self.others), dict(zip(columns, redacted, strict=True))
            for column, (name, cell) in enumerate(zip(self.table.names, cells, strict=False)):
                if column not in values and cell:
                    values[column] = row.other_value(name, cell)
            written = self._as_written(body, cells)
            for column, value in values.items():
                if value != cells[column]:
                    written[column] = self._respelled(written[column], cells[column], value)
            return delimiter.join(written) + end

        blank = (delimiter * (len(cells) - 1) or '""') + end
        return Piece(f"{self.table.name}:{number}", texts, render, blank)

    def _as_written(self, body: str, cells: Sequence[str]) -> list[str]:
        """Returns each cell with the quote marks and spaces that it has in the file.

        The csv module has parsed the row, and a cell spans one more of the parts between delimiters than it holds.
        """
        delimiter = self.table.delimiter
        parts = iter(body.split(delimiter))
        return [delimiter.join(itertools.islice(parts, cell.count(delimiter) + 1)) for cell in cells]

    def _respelled(self, written: str, old: str, new: str) -> str:
        """Returns `new`, spelled in the way that `old` was `written`."""
        bare = written.lstrip(" ") if self.table.is_spaced and written != old else written
        if bare != old or self.table.delimiter in new:
            new = '"' + new.replace('"', '""') + '"'
        return written[: len(written) - len(bare)] + new
