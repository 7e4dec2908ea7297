"""CSV files with a header, as spreadsheets save them. Every cell is a string."""

import csv
import dataclasses
import itertools
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from tfner.files import read_lines
from tfner.messages import UserError

_HEADER_LINES = 10  # A title, or Excel's "sep=;", may stand above the header.


@dataclasses.dataclass(frozen=True)
class Table:
    """`header` is in lower case, and `line` is where it stands."""

    name: Path
    encoding: str
    header: list[str]
    delimiter: str
    line: int
    is_spaced: bool  # Whether a space follows each delimiter.

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row's first line and its cells, as many as the header has. Repeats of the header are passed over."""
        lines = itertools.islice(read_lines(self.name, self.encoding, keep_ends=True), self.line, None)
        csv.field_size_limit(sys.maxsize)
        reader, width = (
            csv.reader(lines, delimiter=self.delimiter, skipinitialspace=self.is_spaced, strict=True),
            len(self.header),
        )
        line = self.line + 1
        try:
            for cells in reader:
                if any(map(str.strip, cells[width:])):
                    raise UserError(
                        f"{self.name}:{line}: the row has {len(cells)} fields and the header has {width}. "
                        "Put quotes around a cell that holds the separator."
                    )
                if _folded(cells[:1]) != self.header[:1] or _folded(cells) != self.header:
                    yield line, cells[:width] + [""] * (width - len(cells))
                line = self.line + reader.line_num + 1
        except csv.Error as error:
            raise UserError(f"{self.name}:{line}: not valid CSV ({error}). Double each quote mark in a cell.") from None


def find_table(path: Path, encoding: str, fits: Callable[[list[str]], bool], delimiters: str = ",;|\t") -> Table | None:
    """The table whose header `fits`, if one of the first lines is such a header."""
    for number, line in enumerate(itertools.islice(read_lines(path, encoding), _HEADER_LINES), 1):
        for delimiter in delimiters if len(line) < 10_000 and "\0" not in line else ():
            header = _folded(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []))
            if fits(header):
                return Table(path, encoding, header, delimiter, number, f"{delimiter} " in line)
    return None


def _folded(cells: list[str]) -> list[str]:
    return [cell.strip(" \t\xa0\ufeff").casefold() for cell in cells]
