"""Column files: a word and its tag on each row, and a blank line between sentences."""

import itertools
import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from operator import itemgetter
from pathlib import Path

from tfner.core.files import suffix_of
from tfner.core.messages import UserError, counted, listed, log, quoted
from tfner.corpus import schemes
from tfner.corpus.alignment import SpanAccount, report_joins, word_spans
from tfner.corpus.records import Record
from tfner.corpus.words import word_texts, words_within_entities
from tfner.formats.base import Source, Target
from tfner.formats.tokens import conll_layout
from tfner.formats.tokens.conll_layout import Block, Layout, Row, is_boundary
from tfner.formats.tokens.layers import with_layers
from tfner.formats.tokens.to_records import Sentence, is_bare, is_integer, is_tag, to_records

_SEPARATOR = re.compile("[\t\r\n]")
HEADER_WORD = re.compile(r"words?|tokens?|text|form", re.IGNORECASE)
HEADER_TAG = re.compile(r"(\w+[ _-])?(tags?|labels?|type|class)|ner?|bio|iob2?|entity", re.IGNORECASE)


def is_certain(source: Source) -> bool:
    is_named = suffix_of(source.path) in (".conll", ".bio")
    return is_named or any(map(is_boundary, source.start[:1])) or conll_layout.looks_like_columns(source.start)


def read(source: Source) -> Iterator[Record]:
    """Reads a column file, detecting its separator, columns and scheme. Later parts keep the first part's columns."""
    layout = None
    for first, lines in source.parts(source.lines(), len, is_boundary):
        records, layout = _read_part(list(lines), first, source, layout)
        yield from records


def _read_part(
    lines: Sequence[str], first: int, source: Source, layout: Layout | None
) -> tuple[list[Record], Layout | None]:
    """Reads whole sentences that start on line `first`. The layout is None until a part has had rows."""
    path = source.path
    blocks, spaced = conll_layout.split_rows(lines, first)
    if first == 1 and blocks and _is_header(blocks[0].rows[0]):
        log.info(f"{path}:{blocks[0].line}: read as a header.")
        blocks[0] = blocks[0].part(1)
    blocks = [block for block in blocks if block.rows]
    # Until the tag column is known, a leading "#" row could be a comment or a word, so it gets no vote.
    rows = Counter(itertools.chain.from_iterable(block.rows for block in blocks))
    voters = rows - Counter(row for block in blocks for row in block.rows[: _leading_hashes(block)]) or rows
    if not rows:
        return [], layout
    layout = layout or conll_layout.find_layout(blocks, voters, source)
    known = {row.cells[layout.tag] for row in voters if len(row.cells) == layout.width}
    bare = is_bare(known)
    if spaced and layout.tag == layout.width - 1:
        _join_spaced_types(rows, layout, {tag[2:] for tag in known})
    if len(blocks) == 1 or rows.total() > 200 * len(blocks):
        blocks = [part for block in blocks for part in _cut_by_id(block, layout)]
    broken = {row for row in rows if not _fits(row, layout)}

    def is_comment(row: Row, line: int) -> bool:
        is_hashtag = row.text[1:2].strip() != ""
        if len(row.cells) != layout.width:
            return not (is_hashtag and is_tag(row.text.split()[-1]))
        tag = row.cells[layout.tag]
        if is_tag(tag) or tag in known or (bare and is_hashtag and not is_integer(tag)):
            return False
        if is_hashtag:
            log.warning(f"{path}:{line}: read {quoted(row.text)} as a comment, as {quoted(tag)} is not a tag.")
        return True

    sentences = []
    others: dict[int, list[list[str]]] = {index: [] for index in layout.others}
    for block in blocks:
        if hashes := _leading_hashes(block):
            words = (index for index in range(hashes) if not is_comment(block.rows[index], block.line + index))
            block = block.part(next(words, hashes))
        if block.rows:
            sentences.append(_sentence(block, layout, broken, path))
            for index, column in others.items():
                column.append([row.cells[index] for row in block.rows])
    labels = source.options.labels
    return to_records(with_layers(sentences, layout.tag, others, path, labels), path, labels), layout


def _fits(row: Row, layout: Layout) -> bool:
    if len(row.cells) != layout.width or not row.cells[layout.tag]:
        return False
    return bool(row.cells[layout.word]) or row.cells[layout.tag] == schemes.OUTSIDE


def _is_header(row: Row) -> bool:
    names = any(map(HEADER_WORD.fullmatch, row.cells)) and any(map(HEADER_TAG.fullmatch, row.cells))
    return names and not any(map(is_tag, row.cells))


def sentence_starts(ids: Sequence[str]) -> list[int]:
    """Returns where later sentences start, if the column names the sentences or numbers their words."""
    if not all(map(conll_layout.IDENTIFIER.fullmatch, ids)) or len(set(ids)) == len(ids):
        return []
    if all(map(is_integer, ids)) and len(set(ids)) < len([*itertools.groupby(ids)]):
        return [index for index in range(1, len(ids)) if ids[index] == ids[0] != ids[index - 1]]
    named = [(index, name) for index, name in enumerate(ids) if name]
    return [index for (_, earlier), (index, name) in itertools.pairwise(named) if name != earlier]


def _cut_by_id(block: Block, layout: Layout) -> list[Block]:
    """Splits a block into sentences by its first column, for a file without blank lines."""
    cuts = [] if 0 in (layout.word, layout.tag) else sentence_starts([row.cells[0] for row in block.rows])
    return [block.part(start, end) for start, end in itertools.pairwise([0, *cuts, len(block.rows)])]


def _leading_hashes(block: Block) -> int:
    return next((index for index, row in enumerate(block.rows) if not row.text.startswith("#")), len(block.rows))


def _join_spaced_types(rows: Iterable[Row], layout: Layout, plain_types: Container[str]) -> None:
    """Joins the cells of a type with a space, as in "B-Job Title", but not a known tag and a stray cell."""
    for row in (row for row in rows if len(row.cells) > layout.width):
        tag, *rest = row.cells[layout.tag :]
        is_stray = tag[2:] in plain_types and "-X-" not in row.cells  # Label Studio's rows have no strays.
        if len(tag) > 2 and is_tag(tag) and not (is_stray or rest[0][0] in "#0" or any(map(is_tag, rest))):
            row.cells[layout.tag :] = [" ".join([tag, *rest])]


def _sentence(block: Block, layout: Layout, broken: set[Row], path: Path) -> Sentence:
    if broken and not broken.isdisjoint(block.rows):
        line, row = next(pair for pair in enumerate(block.rows, block.line) if pair[1] in broken)
        raise UserError(
            f"{path}:{line}: {quoted(row.text)} has {counted(sum(map(bool, row.cells)), 'column')} where other "
            f"rows have {layout.width}. Give each row a word and a tag. A # comment goes above its sentence."
        )
    cells = [row.cells for row in block.rows]
    words, tags = list(map(itemgetter(layout.word), cells)), list(map(itemgetter(layout.tag), cells))
    return Sentence(words, tags, range(block.line, block.line + len(words)))


def write(records: Iterable[Record], target: Target) -> None:
    """Writes a word, a tab and a tag on each row, and warns of what the format or the scheme cannot hold."""
    records, scheme = list(records), "bio" if target.options.scheme == "auto" else target.options.scheme
    if all(record.entities is None for record in records):
        raise UserError("--input has no labelled record, and a column file needs a tag for each word. Use --to=jsonl.")
    types = {entity.label for record in records for entity in record.entities or ()}
    if scheme == "bare" and types and (schemes.OUTSIDE in types or not is_bare({schemes.OUTSIDE, *types})):
        raise UserError(f"--scheme=bare would not read back, as a type looks like a tag: {listed(types)}. Use io.")
    account = SpanAccount()
    written, left_out = [], []
    for record in records:
        words = words_within_entities(record)
        spans = word_spans(record, words, account)
        if record.entities is None or not words or (record.entities and not spans):
            left_out.append(record.where)
            continue
        written.append(spans)
        cells = word_texts(record, words)
        values = [*cells, *(span.label for span in spans)]
        if _SEPARATOR.search("".join(values)):
            cell = next(filter(_SEPARATOR.search, values))
            raise UserError(f"{record.where}: {quoted(cell)} holds a tab or a line break. Use --to=jsonl.")
        target.file.write("".join(map("{}\t{}\n".format, cells, schemes.encode(spans, len(words), scheme))) + "\n")
    account.report("--input")
    report_joins(written, scheme)
    if left_out:
        log.warning(f"Left out {counted(len(left_out), 'unlabelled or empty record')}, first {left_out[0]}.")
