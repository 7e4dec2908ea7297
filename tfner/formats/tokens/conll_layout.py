"""Splits a column file into rows of cells, and finds the columns of the words and the tags."""

import dataclasses
import itertools
import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from tfner.core.messages import UserError, counted, log, quoted
from tfner.corpus.schemes import OUTSIDE, is_bare, is_integer, is_tag
from tfner.formats.base import Source
from tfner.formats.tokens.layers import CHUNK_TAGS

_DOCUMENT_START = re.compile(r'(?:^|[ \t,;])"?(?:(?i:-docstart-?|docstart-)|DOCSTART)"?(?:$|[ \t,;])')
_SPACES = re.compile("[ \t]+")
_QUOTED = re.compile(r'"(?:[^"]|"")*"')
IDENTIFIER = re.compile(r".*[0-9]|")  # 7, 1-12, s3, or a cell left empty below one of them.


@dataclasses.dataclass(eq=False, slots=True)
class ColumnRow:
    """A line that is not a sentence boundary. Equal lines share one `ColumnRow`, so each is parsed only once."""

    text: str
    cells: list[str]


class RowBlock(NamedTuple):
    """The rows between two sentence boundaries. The first is on line `line`."""

    line: int
    rows: list[ColumnRow]

    def part(self, start: int, end: int | None = None) -> "RowBlock":
        return RowBlock(self.line + start, self.rows[start:end])


def is_boundary(line: str) -> bool:
    return not line.strip() or _DOCUMENT_START.search(line) is not None


def split_rows(lines: Sequence[str], first: int = 1) -> tuple[list[RowBlock], bool]:
    """Splits lines into blocks of rows. Also returns whether spaces separate the cells."""
    counts = Counter(lines)
    # Concatenated files each bring a byte-order mark.
    texts = {line: line[1:] if line.startswith("\ufeff") and line[1:2].strip() else line for line in counts}
    texts = {line: text for line, text in texts.items() if not is_boundary(text)}
    votes = ((counts[line], "\t" in text.strip(" \t")) for line, text in texts.items() if not text.startswith("# "))
    is_tabbed = sum(count if has_tab else -count for count, has_tab in votes) >= 0
    pairs = [] if is_tabbed else _as_csv(texts.values())
    cells: Sequence[Sequence[str]]
    if is_tabbed:
        cells = [text.rstrip("\t ").split("\t") for text in texts.values()]
    else:
        cells = pairs or [_SPACES.split(text.strip(" \t")) for text in texts.values()]
    rows = [
        ColumnRow(text, [cell.strip() or cell for cell in row]) for text, row in zip(texts.values(), cells, strict=True)
    ]
    _unquote(rows, is_csv=bool(pairs))
    by_line = {line: row for line, row in zip(texts, rows, strict=True) if any(row.cells)}
    blocks = []
    for is_row, run in itertools.groupby(map(by_line.get, lines), bool):
        run_rows: list = list(run)
        if is_row:
            blocks.append(RowBlock(first, run_rows))
        first += len(run_rows)
    return blocks, not (is_tabbed or pairs)


def _as_csv(texts: Collection[str]) -> list[Sequence[str]]:
    """Returns the cells of each text if all are two cells of CSV, or else nothing."""
    for separator in ",;":
        cell = f'({_QUOTED.pattern}|[^"{separator}]*)'
        pair = re.compile(f"^{cell}{separator}{cell}$")
        if all(map(pair.match, texts)):
            return [pair.findall(text)[0] for text in texts]
    return []


def _unquote(rows: Sequence[ColumnRow], *, is_csv: bool) -> None:
    """Undoes a spreadsheet's quoting, which shows in quoted tags or in a quote mark written as four."""
    quoted = {cell for row in rows if '"' in row.text for cell in row.cells if '"' in cell}
    if all(map(_QUOTED.fullmatch, quoted)) and any(is_csv or cell == '""""' or is_tag(cell[1:-1]) for cell in quoted):
        for row in rows:
            row.cells[:] = [cell[1:-1].replace('""', '"') if cell in quoted else cell for cell in row.cells]


class Columns(NamedTuple):
    """The number of columns, and the indices of the word column and the tag column."""

    width: int
    word: int
    tag: int
    layers: Sequence[int]  # The tag column, and then any further ones of entity tags, unless --tag_column has chosen.


def find_columns(blocks: Sequence[RowBlock], rows: Counter[ColumnRow], source: Source) -> Columns:
    """Chooses the columns from `rows`, which hold no comments. Logs them if there was a choice."""
    path = source.path
    options = source.options
    columns = _count_columns(rows)
    width = len(columns)
    check_column_flags(source, width)
    candidates = [index for index in _tag_columns(columns) if index + 1 != options.word_column]
    if width < 2 or not (candidates or options.tag_column):
        line, row = next(pair for block in blocks for pair in enumerate(block.rows, block.line) if pair[1] in rows)
        raise UserError(
            f"{path}:{line}: found no column of tags in rows such as {quoted(row.text)}. "
            "Write a word and its tag (O, B-PER, ...) on each row, separated by a tab or spaces, where types without "
            "a prefix need an O too. Or type an example a line, as in [Mira](PER) visits [Oslo](LOC)."
        )
    tag = options.tag_column - 1 if options.tag_column else candidates[0]
    if options.word_column == tag + 1:
        raise UserError(f"--word_column and --tag_column are both {tag + 1}. Name two different columns.")

    def is_metadata(index: int) -> bool:
        """Returns whether a column numbers the words, names the sentence or is a filler."""
        values = ({row.cells[index] for row in run if row in rows and len(row.cells) >= width} for _, run in blocks)
        constant = all(len(distinct) < 2 for distinct in values)
        return all(map(IDENTIFIER.fullmatch, columns[index])) or (constant and rows.total() > len(blocks))

    others = [index for index in range(width) if index != tag]
    word = next((index for index in others if index not in candidates and not is_metadata(index)), others[0])
    if options.word_column:
        word = options.word_column - 1
    unchosen = () if options.tag_column else sorted(set(candidates) - {word, tag})
    further = [index for index in unchosen if _tag_count(columns[index]) and CHUNK_TAGS.isdisjoint(columns[index])]
    if (width > 2 or len(candidates) > 1) and not (options.tag_column and options.word_column):
        log.info(f"{path}: words from column {word + 1}, tags from column {tag + 1} (--word_column, --tag_column).")
    return Columns(width, word, tag, [tag, *further])


def check_column_flags(source: Source, width: int) -> None:
    for flag, value in (("--tag_column", source.options.tag_column), ("--word_column", source.options.word_column)):
        if value and value > width:
            raise UserError(f"{flag} is {value}, but {source.path} has {counted(width, 'column')}, counted from 1.")


def looks_like_columns(lines: Sequence[str]) -> bool:
    """Returns whether the lines clearly start a column file, and are not prose with the odd "O"."""
    blocks, spaced = split_rows(lines)
    rows = Counter(row for block in blocks for row in block.rows if not row.text.startswith("#"))
    columns = _count_columns(rows)
    if len(columns) < 2 or sum(len(row.cells) == len(columns) for row in rows.elements()) < 0.8 * rows.total():
        return False
    return any(
        (_tag_count(column) >= 0.8 * rows.total() and (_has_types(column) or column[OUTSIDE] >= 20))
        or (not spaced and is_bare(column))
        for column in map(columns.__getitem__, _tag_columns(columns))
    )


def _count_columns(rows: Counter[ColumnRow]) -> list[Counter[str]]:
    # A type with a space widens its row, so the rows tagged O show the width best.
    reliable = [row for row in rows if OUTSIDE in row.cells[1:]] or [row for row in rows if len(row.cells) > 1] or rows
    widths: Counter[int] = Counter()
    for row in reliable:
        widths[len(row.cells)] += rows[row]
    width = max(sorted(widths), key=widths.__getitem__, default=0)
    columns: list[Counter[str]] = [Counter() for _ in range(width)]
    for row, count in rows.items():
        if len(row.cells) >= width:
            for column, cell in zip(columns, row.cells, strict=False):
                column[cell] = column.get(cell, 0) + count
    return columns


def _tag_columns(columns: Sequence[Counter[str]]) -> list[int]:
    """Returns the possible tag columns, best first: the last, unless it holds chunks or sparse nested entities."""
    sizes = [len(column) for column in columns]

    def holds_tags(column: Counter[str]) -> bool:
        if 2 * _tag_count(column) >= column.total():
            return True
        # Words include the odd "O" too, but rarely, and they vary more than types do.
        varies_most = len(column) == max(sizes) and sizes.count(len(column)) == 1
        return is_bare(column) and not varies_most and 20 * column[OUTSIDE] >= column.total()

    found = {index: column for index, column in enumerate(columns) if holds_tags(column)}
    named = {index: column.total() - column[OUTSIDE] for index, column in found.items()}
    most = max((named[index] for index, column in found.items() if CHUNK_TAGS.isdisjoint(column)), default=0)

    def rank(index: int) -> tuple[bool, bool, bool, bool, int]:
        column = columns[index]
        typed = is_bare(column) or _has_types(column)
        return CHUNK_TAGS.isdisjoint(column), typed or OUTSIDE in column, typed, 4 * named[index] >= most, index

    numbered = [index for index, column in enumerate(columns) if all(map(is_integer, column))]
    return sorted(found, key=rank, reverse=True) or numbered[::-1]


def _tag_count(column: Counter[str]) -> int:
    return sum(count for cell, count in column.items() if is_tag(cell))


def _has_types(column: Counter[str]) -> bool:
    return any(len(cell) > 1 and is_tag(cell) for cell in column)
