"""Column files: a word and its tag on each row, and a blank line between sentences."""

import itertools
import re
from collections.abc import Container, Iterable, Sequence
from pathlib import Path

from tfner.corpus.layout import IDENTIFIER, Layout, find_layout
from tfner.corpus.options import ReadOptions
from tfner.corpus.records import Record
from tfner.corpus.rows import Row, split_rows
from tfner.corpus.tagged import Sentence, is_bare, is_integer, is_tag, to_records
from tfner.messages import UserError, counted, log, shown

HEADER_WORD = re.compile(r"words?|tokens?|text|form", re.IGNORECASE)
HEADER_TAG = re.compile(r"(\w+[ _-])?(tags?|labels?|type|class)|ner?|bio|iob2?|entity", re.IGNORECASE)


def read_columns(lines: Iterable[str], path: Path, options: ReadOptions) -> list[Record]:
    """The records of a column file whose separator, columns and scheme are recognised from its content."""
    return read_part(lines, path, options)[0]


def read_part(
    lines: Iterable[str], path: Path, options: ReadOptions, first: int = 1
) -> tuple[list[Record], Layout | None]:
    """The records of whole sentences from line `first` on, and their layout if there are any."""
    blocks, spaced = split_rows(lines, first)
    if first == 1 and blocks and _is_header(blocks[0][0]):
        log.info(f"{path}:{blocks[0].pop(0).line}: read as a header.")
    # Until the tag column is known, a leading "#" row could be a comment or a word, so it gets no vote.
    certain = [rows for block in blocks if (rows := block[_leading_hashes(block) :])] or list(filter(None, blocks))
    if not certain:
        return [], None
    layout = find_layout(certain, path, options)
    if len(blocks) == 1 or sum(map(len, blocks)) > 200 * len(blocks):
        blocks = [part for block in blocks for part in _cut_by_id(block, layout)]
    known = {row.cells[layout.tag] for block in certain for row in block if len(row.cells) == layout.width}
    bare = is_bare(known)
    if spaced and layout.tag == layout.width - 1:
        _join_spaced_types(blocks, layout, {tag[2:] for tag in known})

    def is_comment(row: Row) -> bool:
        is_hashtag = row.text[1:2].strip() != ""
        if len(row.cells) != layout.width:
            return not (is_hashtag and is_tag(row.text.split()[-1]))
        tag = row.cells[layout.tag]
        if is_tag(tag) or tag in known or (bare and is_hashtag and not is_integer(tag)):
            return False
        if is_hashtag:
            log.warning(f"{path}:{row.line}: read {shown(row.text)} as a comment, as {shown(tag)} is not a tag.")
        return True

    sentences = []
    for block in blocks:
        hashes = _leading_hashes(block)
        if rows := block[next((index for index in range(hashes) if not is_comment(block[index])), hashes) :]:
            sentences.append(_sentence(rows, layout, path))
    return to_records(sentences, path, options.labels), layout


def _is_header(row: Row) -> bool:
    names = any(map(HEADER_WORD.fullmatch, row.cells)) and any(map(HEADER_TAG.fullmatch, row.cells))
    return names and not any(map(is_tag, row.cells))


def _cut_by_id(block: list[Row], layout: Layout) -> list[list[Row]]:
    """Where blank lines are missing, a first column that names the sentences, or numbers their words, parts them."""
    ids = [row.cells[0] for row in block]
    if 0 in (layout.word, layout.tag) or not all(map(IDENTIFIER.fullmatch, ids)):
        return [block]
    if all(map(is_integer, ids)) and len(set(ids)) < len([*itertools.groupby(ids)]):
        cuts = [index for index in range(1, len(ids)) if ids[index] == ids[0] != ids[index - 1]]
    elif len(set(ids)) < len(ids):
        named = [(index, name) for index, name in enumerate(ids) if name]
        cuts = [index for (_, earlier), (index, name) in itertools.pairwise(named) if name != earlier]
    else:
        cuts = []
    return [block[start:end] for start, end in itertools.pairwise([0, *cuts, len(block)])]


def _leading_hashes(block: Sequence[Row]) -> int:
    return next((index for index, row in enumerate(block) if not row.text.startswith("#")), len(block))


def _join_spaced_types(blocks: Sequence[list[Row]], layout: Layout, plain_types: Container[str]) -> None:
    """Makes one cell of "B-Job Title", but not of a known tag and something that strayed in after it."""
    for row in (row for block in blocks for row in block if len(row.cells) > layout.width):
        tag, *rest = row.cells[layout.tag :]
        is_stray = tag[2:] in plain_types and "-X-" not in row.cells  # Label Studio's rows have no strays.
        if len(tag) > 2 and is_tag(tag) and not (is_stray or rest[0][0] in "#0" or any(map(is_tag, rest))):
            row.cells[layout.tag :] = [" ".join([tag, *rest])]


def _sentence(rows: Sequence[Row], layout: Layout, path: Path) -> Sentence:
    for row in rows:
        if len(row.cells) != layout.width or not (row.cells[layout.word] and row.cells[layout.tag]):
            raise UserError(
                f"{path}:{row.line}: {shown(row.text)} has {counted(sum(map(bool, row.cells)), 'column')} where other "
                f"rows have {layout.width}. Give each row a word and a tag. A # comment goes above its sentence."
            )
    words, tags = ([row.cells[index] for row in rows] for index in (layout.word, layout.tag))
    return Sentence(words, tags, [row.line for row in rows])
