"""Parses CSV files with a header, as spreadsheets save them. Every cell is a string."""

import csv
import itertools
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from tfner.core.messages import UserError

TABLE_SUFFIXES = (".csv", ".tsv")
_DECLARATION = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_OPENING_QUOTE = re.compile(r'(?<![^\t\r\n])"')
_QUOTED_CELL = re.compile(_OPENING_QUOTE.pattern + r'([^"]*(?:""[^"]*)*)"(?![^\t\r\n])')
_LOOKAHEAD_LINES = 1000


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
