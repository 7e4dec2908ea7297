"""CoNLL-U, with entity tags in a column of their own or as a key of MISC."""

import re
import statistics

from tfner.core.messages import UserError, log, quoted
from tfner.corpus import problems
from tfner.corpus.records import Record
from tfner.corpus.schemes import OUTSIDE, is_tag
from tfner.formats.base import Source
from tfner.formats.tokens.layers import layered_records
from tfner.formats.tokens.to_records import Sentence

_COLUMNS = "# global.columns ="
_ID = re.compile(r"[0-9]+([-.][0-9]+)?")
_IN_MISC = re.compile(r"(?:^|\|)(?:NER?=|(?:name|Entity|ent)=(?=O$|O\||[BIESLUM][-_]))([^|]+)", re.IGNORECASE)
_MISC = 9
_Rows = dict[int, list[str]]  # The cells on each line.


def detect(source: Source) -> bool:
    rows = [line.split("\t") for line in source.start if not line.startswith("#")][:5]
    is_plain = all(len(row) > _MISC and _ID.fullmatch(row[0]) and re.fullmatch(r"[0-9]+|_", row[6]) for row in rows)
    return bool(rows) and (is_plain or source.first_line.startswith(f"{_COLUMNS} ID FORM"))


def read(source: Source) -> list[Record]:
    """Reads the syntactic words, skipping the rows of contractions (1-2) and of empty nodes (1.1)."""
    path = source.path
    options = source.options
    blocks, contractions = _split(source)
    rows = [row for block in blocks for row in block.values()]
    width = statistics.mode(map(len, rows)) if rows else 0
    for block in blocks:
        for number, cells in block.items():
            if len(cells) != width or not all(cells[:2]):
                raise UserError(
                    f"{path}:{number}: the row has {len(cells)} columns and others have {width}. Fill in _."
                )
    word = (options.word_column or 2) - 1
    columns = [options.tag_column - 1] if options.tag_column else _tag_columns(rows, width)
    if word >= width or not (source.texts_only or (columns and columns[0] < width)):
        raise UserError(
            f"{path}: found no entity tags. Add a column of them, or NER=B-PER in MISC, or set --tag_column."
        )
    if source.texts_only:
        columns = []
    else:
        chosen = columns[0]
        for number, cells in contractions.items():
            if chosen < len(cells) and (tag := _tag(cells[chosen])) != OUTSIDE:
                message = f"rejected the tag {quoted(tag)} of a contraction. Only its parts' tags are read."
                problems.report("rejected", f"{path}:{number}", message)
        log.info(f"{path}: tags from column {chosen + 1} (--tag_column).")
    sentences = [
        Sentence(
            [row[word] for row in block.values()],
            [[_tag(row[index]) for row in block.values()] for index in columns],
            list(block),
        )
        for block in blocks
    ]
    return layered_records(sentences, columns, path, options.labels)


def _split(source: Source) -> tuple[list[_Rows], _Rows]:
    """Returns the rows of each sentence's words, and all other rows."""
    blocks: list[_Rows] = [{}]
    others = {}
    for number, line in enumerate(source.lines(), 1):
        cells = line.strip().split("\t")
        if cells[0].isdecimal():
            blocks[-1][number] = cells
        elif not cells[0]:
            blocks.append({})
        elif _ID.fullmatch(cells[0]):
            others[number] = cells
        elif not cells[0].startswith("#"):
            message = f"{quoted(line)} starts with no word's number. Separate columns by tabs."
            raise UserError(f"{source.path}:{number}: {message}")
    return list(filter(None, blocks)), others


def _tag_columns(rows: list[list[str]], width: int) -> list[int]:
    """Returns the last column that has entity tags, and then any others from MISC on."""
    found: list[int] = []
    for index in reversed(range(2, width)):
        if found and index < _MISC:
            break
        cells = {row[index] for row in rows}
        tags = set(map(_tag, cells))
        is_named = any(map(_IN_MISC.search, cells)) or (index > _MISC and OUTSIDE in cells)
        if tags != {OUTSIDE} and (is_named or 2 * sum(map(is_tag, tags)) > len(tags)):
            found.append(index)
    return found


def _tag(cell: str) -> str:
    match = _IN_MISC.search(cell)
    if match:
        return match[1]
    return OUTSIDE if cell in ("_", "*") or "=" in cell else cell
