"""Parses CSV files with a header, as spreadsheets save them. Every cell is a string."""

import csv
import itertools
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from tfner.core.messages import UserError

TABLE_SUFFIXES = (".csv", ".tsv")
HEADER_LINES = 10  # A title, or Excel's "sep=;", may come above the header.
_DECLARATION = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_OPENING_QUOTE = re.compile(r'(?<![^\t\r\n])"')
_QUOTED_CELL = re.compile(_OPENING_QUOTE.pattern + r'([^"]*(?:""[^"]*)*)"(?![^\t\r\n])')
_LOOKAHEAD_LINES = 1000
HeaderTest = Callable[[list[str]], bool]


class Dialect(NamedTuple):
    delimiter: str
    is_spaced: bool = False  # Whether a space follows each delimiter.

    def split(self, line: str) -> list[str]:
        """Returns the cells of one line, whatever its quoting."""
        return _next_row(self._reader([line.rstrip("\r\n")], strict=False)) or []

    def parse(self, lines: Iterable[str], name: object, first: int) -> Iterator[tuple[range, list[str]]]:
        """Yields the numbers of each row's lines, which count from `first`, and its cells."""
        reader = self._reader(lines, strict=True)
        start = first
        try:
            while (cells := _next_row(reader)) is not None:
                end = first + reader.line_num
                yield range(start, end), cells
                start = end
        except csv.Error as error:
            raise UserError(f"{name}:{start}: not valid CSV ({error}). Double each quote mark in a cell.") from None

    def _reader(self, lines: Iterable[str], *, strict: bool) -> Any:
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=self.is_spaced, strict=strict)


def _next_row(reader: Iterator[list[str]]) -> list[str] | None:
    """Reads a row with cells of any size. The csv module's limit holds for the whole process, so it is put back."""
    limit = csv.field_size_limit(sys.maxsize)
    try:
        return next(reader, None)
    finally:
        csv.field_size_limit(limit)


def declared_delimiter(line: str) -> str | None:
    """Returns the delimiter that a line such as Excel's "sep=;" declares."""
    declaration = _DECLARATION.fullmatch(line)
    return declaration[1] if declaration else None


class Table(NamedTuple):
    """A table whose `header`, in lower case, is on line `line`. The `lines` below it can be read only once."""

    name: object
    header: list[str]
    delimiter: str
    line: int
    is_spaced: bool  # Whether a space follows each delimiter.
    lines: Iterator[str]
    names: Sequence[str] = ()  # The header as `column_names` gives it.

    def rows(self, min_cells: int = 0) -> Iterator[tuple[int, list[str]]]:
        """Yields each row's line and cells, padded to the header's width. Skips repeats of the header."""
        for lines, cells in self.parsed_rows(min_cells):
            if not self.is_header(cells):
                yield lines.start, cells[: len(self.header)] + [""] * (len(self.header) - len(cells))

    def is_header(self, cells: list[str]) -> bool:
        return len(self.header) > 1 and _folded(cells[:1]) == self.header[:1] and _folded(cells) == self.header

    def parsed_rows(self, min_cells: int) -> Iterator[tuple[range, list[str]]]:
        """Yields the numbers of each row's lines, and its cells as they are. Refuses too many cells, or too few."""
        reader = csv.reader(self.lines, delimiter=self.delimiter, skipinitialspace=self.is_spaced, strict=True)
        width = len(self.header)
        line = self.line + 1
        try:
            for cells in iter(lambda: _next_row(reader), None):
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
            whole = re.sub("[\r\n]", " ", line.rstrip("\r\n"))  # A workbook's row is one line, whatever its cells hold.
            headers = {by: next(csv.reader([whole], delimiter=by, skipinitialspace=True)) for by in delimiters}
            if fitting := [delimiter for delimiter, header in headers.items() if fits(_folded(header))]:
                delimiter = max(fitting, key=lambda delimiter: len(headers[delimiter]))
                header = headers[delimiter]
                return Table(
                    name, _folded(header), delimiter, number, f"{delimiter} " in line, lines, column_names(header)
                )
    return None


def require_table(lines: Iterator[str], name: object, fits: HeaderTest, columns: str) -> Table:
    if table := find_table(lines, name, fits):
        return table
    raise UserError(f"{name}:1: found no header with the columns {columns}. Add one, or change --format.")


def column_names(header: Sequence[str]) -> list[str]:
    """Returns a distinct name for each column: the header's own, or else one with the column's number."""
    names: dict[str, None] = {}
    for number, name in enumerate((cell.strip(" \t\xa0\ufeff") for cell in header), 1):
        while not name or name in names:
            name = f"{name or 'column'} {number}"
        names[name] = None
    return list(names)


def _folded(cells: list[str]) -> list[str]:
    return [cell.strip(" \t\xa0\ufeff").casefold() for cell in cells]


def with_csv_quoting(lines: Iterator[str], width: int) -> Iterator[str]:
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
    cells = _QUOTED_CELL.findall(text)
    rest = _QUOTED_CELL.sub("", text)
    if unclosed := _OPENING_QUOTE.search(rest):
        is_cut_off = len(lines) > _LOOKAHEAD_LINES and '"' not in rest[unclosed.end() :].replace('""', "")
        if not is_cut_off:
            return False
    if any("\n" in cell or "\r" in cell for cell in cells):  # Unless each line is a whole row by itself.
        return width == 1 or any(line.count("\t") != width - 1 for line in lines if line.strip())
    return any(re.search('[",\t]', cell) for cell in cells)  # A spreadsheet quotes no other cells.
