"""The lines of a column file as sentences of rows of cells."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tfner.corpus.tagged import is_tag

_DOCUMENT_START = re.compile(r'(?:^|[ \t,;])"?(?:(?i:-docstart-?|docstart-)|DOCSTART)"?(?:$|[ \t,;])')
_QUOTED = re.compile(r'"(?:[^"]|"")*"')


class Row(NamedTuple):
    """A line that is no boundary."""

    line: int
    text: str
    cells: list[str]


def is_boundary(line: str) -> bool:
    return not line.strip() or _DOCUMENT_START.search(line) is not None


def split_rows(lines: Iterable[str], first: int = 1) -> tuple[list[list[Row]], bool]:
    """Runs of rows between boundaries, and whether spaces separate their cells."""
    texts = {}
    for number, line in enumerate(lines, first):
        if line.startswith("\ufeff") and line[1:2].strip():  # Files were joined, each with its byte-order mark.
            line = line[1:]
        if not is_boundary(line):
            texts[number] = line
    voters = [text for text in texts.values() if not text.startswith("# ")]
    tabbed = 2 * sum("\t" in text.strip(" \t") for text in voters) >= len(voters)
    pairs = None if tabbed else _as_csv(texts.values())
    if tabbed:
        cells = [text.rstrip("\t ").split("\t") for text in texts.values()]
    else:
        cells = pairs or [re.split("[ \t]+", text.strip(" \t")) for text in texts.values()]

    rows = [Row(*line, [cell.strip() or cell for cell in row]) for line, row in zip(texts.items(), cells, strict=True)]
    _unquote(rows, surely=pairs is not None)
    blocks: list[list[Row]] = []
    for row in rows:
        if any(row.cells):
            if not blocks or blocks[-1][-1].line + 1 < row.line:
                blocks.append([])
            blocks[-1].append(row)
    return blocks, not (tabbed or pairs)


def _as_csv(texts: Iterable[str]) -> list[list[str]] | None:
    """The cells of lines that a spreadsheet saved as two columns of CSV, if it did."""
    for separator in ",;":
        cell = f'({_QUOTED.pattern}|[^"{separator}]*)'
        pair = re.compile(cell + separator + cell)
        if all(map(pair.fullmatch, texts)):
            return [list(match.groups()) for text in texts if (match := pair.fullmatch(text))]
    return None


def _unquote(rows: Sequence[Row], *, surely: bool) -> None:
    """Undoes a spreadsheet's quoting, which shows in quoted tags or in a quote mark written as four."""
    quoted = {cell for row in rows if '"' in row.text for cell in row.cells if '"' in cell}
    if all(map(_QUOTED.fullmatch, quoted)) and any(surely or cell == '""""' or is_tag(cell[1:-1]) for cell in quoted):
        for row in rows:
            row.cells[:] = [cell[1:-1].replace('""', '"') if cell in quoted else cell for cell in row.cells]
