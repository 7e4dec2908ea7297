"""Parses CSV files with a header, as spreadsheets save them. Every cell is a string."""

import csv
import itertools
import re
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

from tfner.core.messages import UserError

HEADER_LINES = 10  # A title, or Excel's "sep=;", may come above the header.
HeaderTest = Callable[[list[str]], bool]


class Table(NamedTuple):
    """A table whose `header`, in lower case, is on line `line`. The `lines` below it can be read only once."""

    name: object
    header: list[str]
    delimiter: str
    line: int
    is_spaced: bool  # Whether a space follows each delimiter.
    lines: Iterator[str]

    def rows(self, min_cells: int = 0) -> Iterator[tuple[int, list[str]]]:
        """Yields each row's line and cells, padded to the header's width. Skips repeats of the header."""
        for lines, cells in self.parsed_rows(min_cells):
            if not self.is_header(cells):
                yield lines.start, cells[: len(self.header)] + [""] * (len(self.header) - len(cells))

    def is_header(self, cells: list[str]) -> bool:
        return len(self.header) > 1 and _folded(cells[:1]) == self.header[:1] and _folded(cells) == self.header

    def parsed_rows(self, min_cells: int) -> Iterator[tuple[range, list[str]]]:
        """Yields the numbers of each row's lines, and its cells as they are. Refuses too many cells, or too few."""
        csv.field_size_limit(sys.maxsize)
        reader = csv.reader(self.lines, delimiter=self.delimiter, skipinitialspace=self.is_spaced, strict=True)
        width = len(self.header)
        line = self.line + 1
        try:
            for cells in reader:
                if any(map(str.strip, cells[width:])) or (len(cells) < min_cells and any(map(str.strip, cells))):
                    raise UserError(
                        f"{self.name}:{line}: the row has {len(cells)} fields and the header has {width}. "
                        "Put quotes around a cell that holds the separator or a line break."
                    )
                first, line = line, self.line + reader.line_num + 1
                yield range(first, line), cells
        except csv.Error as error:
            raise UserError(f"{self.name}:{line}: not valid CSV ({error}). Double each quote mark in a cell.") from None


def find_table(lines: Iterator[str], name: object, fits: HeaderTest, delimiters: str = ",;|\t") -> Table | None:
    """Returns the table below the first header that `fits`, split by the delimiter that gives most columns."""
    for number, line in enumerate(itertools.islice(lines, HEADER_LINES), 1):
        if declared := re.fullmatch(r'"?sep=(.)"?\s*', line, re.IGNORECASE):
            delimiters = declared[1] * (declared[1] in delimiters) or delimiters
        elif len(line) < 100_000 and "\0" not in line:
            headers = {by: _folded(next(csv.reader([line], delimiter=by, skipinitialspace=True))) for by in delimiters}
            if fitting := [delimiter for delimiter, header in headers.items() if fits(header)]:
                delimiter = max(fitting, key=lambda delimiter: len(headers[delimiter]))
                return Table(name, headers[delimiter], delimiter, number, f"{delimiter} " in line, lines)
    return None


def require_table(lines: Iterator[str], name: object, fits: HeaderTest, columns: str) -> Table:
    if table := find_table(lines, name, fits):
        return table
    raise UserError(f"{name}:1: found no header with the columns {columns}. Add one, or change --format.")


def _folded(cells: list[str]) -> list[str]:
    return [cell.strip(" \t\xa0\ufeff").casefold() for cell in cells]
