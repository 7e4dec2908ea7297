"""CoNLL-U, with entity tags in a column of their own or as a key of MISC."""

import re
from collections import Counter

from tfner.core.messages import UserError, log, quoted
from tfner.corpus import problems
from tfner.corpus.records import Record
from tfner.corpus.schemes import OUTSIDE
from tfner.formats.base import Source
from tfner.formats.tokens.layers import with_layers
from tfner.formats.tokens.to_records import Sentence, is_tag, to_records

_COLUMNS = "# global.columns ="
_ID = re.compile(r"[0-9]+([-.][0-9]+)?")
_IN_MISC = re.compile(r"(?:^|\|)(?:NER?=|(?:name|Entity|ent)=(?=O$|O\||[BIESLUM][-_]))([^|]+)", re.IGNORECASE)
_MISC = 9


def detect(source: Source) -> bool:
    rows = [line.split("\t") for line in source.start if not line.startswith("#")][:5]
    is_plain = all(len(row) > _MISC and _ID.fullmatch(row[0]) and re.fullmatch(r"[0-9]+|_", row[6]) for row in rows)
    return bool(rows) and (is_plain or source.start[0].startswith(f"{_COLUMNS} ID FORM"))


def read(source: Source, *, with_tags: bool = True) -> list[Record]:
    """Reads the syntactic words, skipping the rows of contractions (1-2) and of empty nodes (1.1)."""
    path, options = source.path, source.options
    blocks: list[list[tuple[int, list[str]]]] = [[]]
    others = []
    for number, line in enumerate(source.lines(), 1):
        cells = line.strip().split("\t")
        if cells[0].isdecimal():
            blocks[-1].append((number, cells))
        elif not cells[0]:
            blocks.append([])
        elif _ID.fullmatch(cells[0]):
            others.append((number, cells))
        elif not cells[0].startswith("#"):
            raise UserError(f"{path}:{number}: {quoted(line)} starts with no word's number. Separate columns by tabs.")
    rows = [row for block in blocks for row in block]
    width = max(Counter(len(cells) for _, cells in rows).most_common(1), default=(0,))[0]
    for number, cells in rows:
        if len(cells) != width or not all(cells[:2]):
            raise UserError(f"{path}:{number}: the row has {len(cells)} columns and others have {width}. Fill in _.")
    word = (options.word_column or 2) - 1
    columns = [options.tag_column - 1] if options.tag_column else _tag_columns([cells for _, cells in rows], width)
    column = columns[-1] if columns else None
    if word >= width or (with_tags and (column is None or column >= width)):
        raise UserError(
            f"{path}: found no entity tags. Add a column of them, or NER=B-PER in MISC, or set --tag_column."
        )

    def tag_of(cells: list[str]) -> str:
        return _tag(cells[column]) if with_tags and column is not None and column < len(cells) else OUTSIDE

    for number, cells in others:
        if tag_of(cells) != OUTSIDE:
            message = f"rejected the tag {quoted(tag_of(cells))} of a contraction. Only its parts' tags are read."
            problems.report("rejected", f"{path}:{number}", message)
    if with_tags:
        log.info(f"{path}: tags from column {(column or 0) + 1} (--tag_column).")
    sentences = [
        Sentence([row[word] for _, row in block], [tag_of(row) for _, row in block], [line for line, _ in block])
        for block in filter(None, blocks)
    ]
    further = {
        index: [[_tag(row[index]) for _, row in block] for block in filter(None, blocks)]
        for index in (columns[:-1] if with_tags else ())
    }
    return to_records(with_layers(sentences, column or 0, further, path, options.labels), path, options.labels)


def _tag_columns(rows: list[list[str]], width: int) -> list[int]:
    """Returns the last column that has entity tags, after any others from MISC on."""
    found: list[int] = []
    for index in reversed(range(2, width)):
        if found and index < _MISC:
            break
        cells = {row[index] for row in rows}
        tags = set(map(_tag, cells))
        is_named = any(map(_IN_MISC.search, cells)) or (index > _MISC and OUTSIDE in cells)
        if len(tags - {OUTSIDE}) and (is_named or 2 * sum(map(is_tag, tags)) > len(tags)):
            found.insert(0, index)
    return found


def _tag(cell: str) -> str:
    if match := _IN_MISC.search(cell):
        return match[1]
    return OUTSIDE if cell in ("_", "*") or "=" in cell else cell
