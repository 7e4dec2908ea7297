"""Column files: a word and its tag on each row, and a blank line between sentences."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from tfner.corpus.options import ReadOptions
from tfner.corpus.records import Record
from tfner.corpus.schemes import OUTSIDE
from tfner.corpus.tagged import Sentence, is_bare, is_integer, is_tag, to_records
from tfner.messages import UserError, counted, log, shown

_DOCUMENT_START = re.compile(r'(?:^|[ \t])"?(?:(?i:-docstart-?|docstart-)|DOCSTART)"?(?:$|[ \t])')
_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_HEADER_WORD = re.compile(r"(words?|tokens?|text|form)", re.IGNORECASE)
_HEADER_TAG = re.compile(r"((ner|ne|bio|iob|entity)[ _-]?)?(tags?|labels?)|ner?|bio|iob|entity", re.IGNORECASE)
_CHUNK_TAGS = {"B-NP", "I-NP", "B-VP", "I-VP"}


class _Row(NamedTuple):
    line: int
    text: str
    cells: list[str]


class _Layout(NamedTuple):
    width: int
    word: int
    tag: int
    spaced_types: bool  # Spaces separate the cells, yet the last one may be "B-Job Title".


def read_columns(lines: Iterable[str], path: Path, options: ReadOptions) -> list[Record]:
    """The records of a column file whose separator, columns and scheme are recognised from its content."""
    blocks, tabbed = _split(lines)
    # Until the tag column is known, a leading "#" row could be a comment or a word, so it gets no vote.
    certain = [rows for block in blocks if (rows := block[_leading_hashes(block) :])] or blocks
    if not certain:
        return []
    layout = _find_layout(certain, tabbed, path, options)
    known = {tag for block in certain for row in block if (tag := _tag(row, layout))}
    bare = is_bare(known)

    def has_valid_tag(row: _Row) -> bool:
        tag = _tag(row, layout)
        return tag is not None and (is_tag(tag) or tag in known or (bare and not row.text.startswith("# ")))

    sentences: list[Sentence] = []
    for block in blocks:
        hashes = _leading_hashes(block)
        rows = block[next((index for index in range(hashes) if has_valid_tag(block[index])), hashes) :]
        if rows and not sentences and _is_header(rows[0], layout):
            log.info(f"{path}:{rows[0].line}: read as a header.")
            rows = rows[1:]
        if rows:
            sentences.append(_sentence(rows, layout, path))
    return to_records(sentences, path, options.labels)


def has_tag_column(lines: Iterable[str]) -> bool:
    """Whether these lines look like the start of a column file."""
    rows = [row for block in _split(lines)[0] for row in block if not row.text.startswith("#")]
    columns = _count_columns(rows) if rows else []
    cells = (cell for index in _tag_columns(columns) for cell in columns[index]) if len(columns) > 1 else ()
    return any(cell == OUTSIDE or (is_tag(cell) and len(cell) > 1) for cell in cells)


def _split(lines: Iterable[str]) -> tuple[list[list[_Row]], bool]:
    """Runs of rows between boundaries, and whether tabs separate their cells."""
    runs: list[list[tuple[int, str]]] = [[]]
    for number, line in enumerate(lines, 1):
        if line.strip() and not _DOCUMENT_START.search(line):
            runs[-1].append((number, line))
        elif runs[-1]:
            runs.append([])
    voters = [line for run in runs for _, line in run if not line.startswith("# ")]
    tabbed = 2 * sum("\t" in line.strip(" \t") for line in voters) >= len(voters)

    def cells(line: str) -> list[str]:
        if tabbed:
            return [cell.strip() or cell for cell in line.rstrip("\t ").split("\t")]
        return re.split("[ \t]+", line.strip(" \t"))

    blocks = [[_Row(number, line, cells(line)) for number, line in run] for run in runs if run]
    _unquote([row for block in blocks for row in block])
    return blocks, tabbed


def _unquote(rows: Sequence[_Row]) -> None:
    """Undoes a spreadsheet's quoting, which shows in quoted tags or in a quote mark written as four."""
    quoted = {cell for row in rows if '"' in row.text for cell in row.cells if '"' in cell}
    if all(_QUOTED.fullmatch(cell) for cell in quoted) and any(c == '""""' or is_tag(c[1:-1]) for c in quoted):
        for row in rows:
            row.cells[:] = [cell[1:-1].replace('""', '"') if cell in quoted else cell for cell in row.cells]


def _leading_hashes(block: Sequence[_Row]) -> int:
    return next((index for index, row in enumerate(block) if not row.text.startswith("#")), len(block))


def _find_layout(blocks: Sequence[list[_Row]], tabbed: bool, path: Path, options: ReadOptions) -> _Layout:
    rows = [row for block in blocks for row in block]
    columns = _count_columns(rows)
    width = len(columns)
    for flag, value in (("--tag_column", options.tag_column), ("--word_column", options.word_column)):
        if value and value > width:
            raise UserError(f"{flag} is {value}, but {path} has {counted(width, 'column')}, counted from 1.")

    candidates = [index for index in _tag_columns(columns) if index + 1 != options.word_column]
    if width < 2 or not (candidates or options.tag_column):
        raise UserError(
            f"{path}:{rows[0].line}: found no column of tags in rows such as {shown(rows[0].text)}. Write a word and "
            "its tag (O, B-PER, ...) on each row, separated by a tab or spaces. Types without a prefix need an O too."
        )
    tag = options.tag_column - 1 if options.tag_column else candidates[0]
    if options.word_column == tag + 1:
        raise UserError(f"--word_column and --tag_column are both {tag + 1}. Name two different columns.")

    def is_bookkeeping(index: int) -> bool:
        """Whether a column numbers the words, names the sentence or is a filler."""
        constant = all(len({row.cells[index] for row in block if len(row.cells) >= width}) < 2 for block in blocks)
        return all(map(is_integer, columns[index])) or (constant and len(rows) > len(blocks))

    others = [index for index in range(width) if index != tag]
    word = next((index for index in others if index not in candidates and not is_bookkeeping(index)), others[0])
    word = options.word_column - 1 if options.word_column else word
    if not options.tag_column and (len(candidates) > 1 or (width > 2 and word > 0 and not options.word_column)):
        log.info(f"{path}: words from column {word + 1}, tags from column {tag + 1} (--word_column, --tag_column).")
    return _Layout(width, word, tag, spaced_types=not tabbed and tag == width - 1)


def _count_columns(rows: Sequence[_Row]) -> list[Counter[str]]:
    """How often each column holds each value."""
    # A type with a space widens its row, so the rows tagged O know the width best.
    sure = [row for row in rows if OUTSIDE in row.cells[1:]] or [row for row in rows if len(row.cells) > 1] or rows
    widths = Counter(len(row.cells) for row in sure)
    width = max(sorted(widths), key=widths.__getitem__)
    return [Counter(row.cells[index] for row in rows if len(row.cells) >= width) for index in range(width)]


def _tag_columns(columns: Sequence[Counter[str]]) -> list[int]:
    """The columns that could hold the tags, the most conventional first: the last that is not syntactic chunks."""
    most_distinct = max(map(len, columns))

    def holds_tags(column: Counter[str]) -> bool:
        if 2 * sum(count for cell, count in column.items() if is_tag(cell)) >= column.total():
            return True
        # Words include the odd "O" too, but rarely, and they vary more than types do.
        distinct = sum(len(other) == most_distinct for other in columns) > 1 or len(column) < most_distinct
        return is_bare(column) and distinct and 20 * column[OUTSIDE] >= column.total()

    def rank(index: int) -> tuple[bool, bool, bool, int]:
        column = columns[index]
        prefixed = is_bare(column) or any(len(cell) > 1 for cell in column if is_tag(cell))
        return _CHUNK_TAGS.isdisjoint(column), OUTSIDE in column or prefixed, prefixed, index

    found = [index for index, column in enumerate(columns) if holds_tags(column)]
    numbered = [index for index, column in enumerate(columns) if all(map(is_integer, column))]
    return sorted(found, key=rank, reverse=True) or numbered[::-1]


def _tag(row: _Row, layout: _Layout) -> str | None:
    """The row's tag as written, or None if the row does not fit the layout."""
    if len(row.cells) == layout.width:
        return row.cells[layout.tag]
    tail = row.cells[layout.tag :]
    if layout.spaced_types and tail and len(tail[0]) > 2 and is_tag(tail[0]) and not any(map(is_tag, tail[1:])):
        return " ".join(tail)
    return None


def _is_header(row: _Row, layout: _Layout) -> bool:
    return bool(_HEADER_TAG.fullmatch(_tag(row, layout) or "") and _HEADER_WORD.fullmatch(row.cells[layout.word]))


def _sentence(rows: Sequence[_Row], layout: _Layout, path: Path) -> Sentence:
    sentence = Sentence([], [], [])
    for row in rows:
        tag = _tag(row, layout)
        if not tag or not row.cells[layout.word]:
            filled = sum(map(bool, row.cells))
            raise UserError(
                f"{path}:{row.line}: {shown(row.text)} has {counted(filled, 'column')} where other rows have "
                f"{layout.width}. Give each row a word and a tag, and start a comment with # above a sentence."
            )
        sentence.words.append(row.cells[layout.word])
        sentence.tags.append(tag)
        sentence.lines.append(row.line)
    return sentence
