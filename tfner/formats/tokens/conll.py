"""Column files: a word and its tag on each row, and a blank line between sentences."""

import itertools
import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from pathlib import Path

from tfner.core.files import suffix_of
from tfner.core.messages import UserError, counted, listed, log, quoted
from tfner.corpus import schemes
from tfner.corpus.alignment import SpanAccount, report_joins, word_spans
from tfner.corpus.records import Record
from tfner.corpus.schemes import OUTSIDE, is_bare, is_integer, is_tag
from tfner.corpus.splits import count_types
from tfner.corpus.words import word_texts, words_within_entities
from tfner.formats.base import Source, Target, warn_left_out
from tfner.formats.tokens import conll_layout
from tfner.formats.tokens.conll_layout import ColumnRow, Columns, RowBlock, is_boundary
from tfner.formats.tokens.layers import layered_records
from tfner.formats.tokens.to_records import Sentence

_SEPARATOR = re.compile("[\t\r\n]")
HEADER_WORD = re.compile(r"words?|tokens?|text|form", re.IGNORECASE)
HEADER_TAG = re.compile(r"(\w+[ _-])?(tags?|labels?|type|class)|ner?|bio|iob2?|entity", re.IGNORECASE)


def is_certain(source: Source) -> bool:
    is_named = suffix_of(source.path) in (".conll", ".bio")
    return is_named or any(map(is_boundary, source.start[:1])) or conll_layout.looks_like_columns(source.start)


def read(source: Source) -> Iterator[Record]:
    """Reads a column file, detecting its separator, columns and scheme. Later parts keep the first part's columns."""
    columns = None
    for first, lines in source.parts(source.lines(), is_boundary):
        blocks, spaced = conll_layout.split_rows(list(lines), first)
        if first == 1 and blocks and _is_header(blocks[0].rows[0]):
            log.info(f"{source.path}:{blocks[0].line}: read as a header.")
            blocks[0] = blocks[0].part(1)
        blocks = [block for block in blocks if block.rows]
        # Until the tag column is known, a leading "#" row could be a comment or a word, so it gets no vote.
        rows = Counter(itertools.chain.from_iterable(block.rows for block in blocks))
        voters = rows - Counter(row for block in blocks for row in itertools.takewhile(_has_hash, block.rows)) or rows
        if rows:
            columns = columns or conll_layout.find_columns(blocks, voters, source)
            known = {row.cells[columns.tag] for row in voters if len(row.cells) == columns.width}
            if spaced and columns.tag == columns.width - 1:
                _join_spaced_types(rows, columns, {tag[2:] for tag in known})
            if len(blocks) == 1 or rows.total() > 200 * len(blocks):
                blocks = [part for block in blocks for part in _cut_by_id(block, columns)]
            broken = {row for row in rows if not _fits(row, columns)}
            sentences = [
                _sentence(block, columns, broken, source.path)
                for block in _without_comments(blocks, columns, known, source.path)
            ]
            yield from layered_records(sentences, columns.layers, source.path, source.options.labels)


def _without_comments(blocks: list[RowBlock], columns: Columns, known: set[str], path: Path) -> Iterator[RowBlock]:
    """Removes the comments above each sentence. `known` has the tags of the rows that are surely words."""
    bare = is_bare(known)

    def is_word(row: ColumnRow, line: int) -> bool:
        if not _has_hash(row):
            return True
        is_hashtag = row.text[1:2].strip() != ""
        if len(row.cells) != columns.width:
            return is_hashtag and is_tag(row.text.split()[-1])
        tag = row.cells[columns.tag]
        if is_tag(tag) or tag in known or (bare and is_hashtag and not is_integer(tag)):
            return True
        if is_hashtag:
            log.warning(f"{path}:{line}: read {quoted(row.text)} as a comment, as {quoted(tag)} is not a tag.")
        return False

    for block in blocks:
        for index, row in enumerate(block.rows):
            if is_word(row, block.line + index):
                yield block.part(index)
                break


def _fits(row: ColumnRow, columns: Columns) -> bool:
    if len(row.cells) != columns.width or not row.cells[columns.tag]:
        return False
    return bool(row.cells[columns.word]) or row.cells[columns.tag] == OUTSIDE


def _is_header(row: ColumnRow) -> bool:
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


def _cut_by_id(block: RowBlock, columns: Columns) -> list[RowBlock]:
    """Splits a block into sentences by its first column, for a file without blank lines."""
    cuts = [] if 0 in (columns.word, columns.tag) else sentence_starts([row.cells[0] for row in block.rows])
    return [block.part(start, end) for start, end in itertools.pairwise([0, *cuts, len(block.rows)])]


def _has_hash(row: ColumnRow) -> bool:
    return row.text.startswith("#")


def _join_spaced_types(rows: Iterable[ColumnRow], columns: Columns, plain_types: Container[str]) -> None:
    """Joins the cells of a type with a space, as in "B-Job Title", but not a known tag and a stray cell."""
    for row in (row for row in rows if len(row.cells) > columns.width):
        tag, *rest = row.cells[columns.tag :]
        is_stray = tag[2:] in plain_types and "-X-" not in row.cells  # Label Studio's rows have no strays.
        if len(tag) > 2 and is_tag(tag) and not (is_stray or rest[0][0] in "#0" or any(map(is_tag, rest))):
            row.cells[columns.tag :] = [" ".join([tag, *rest])]


def _sentence(block: RowBlock, columns: Columns, broken: set[ColumnRow], path: Path) -> Sentence:
    if broken and not broken.isdisjoint(block.rows):
        line, row = next(pair for pair in enumerate(block.rows, block.line) if pair[1] in broken)
        raise UserError(
            f"{path}:{line}: {quoted(row.text)} has {counted(sum(map(bool, row.cells)), 'column')} where other "
            f"rows have {columns.width}. Give each row a word and a tag. A # comment goes above its sentence."
        )
    words = [row.cells[columns.word] for row in block.rows]
    layers = [[row.cells[index] for row in block.rows] for index in columns.layers]
    return Sentence(words, layers, range(block.line, block.line + len(words)))


def write(records: Iterable[Record], target: Target) -> None:
    """Writes a word, a tab and a tag on each row, and warns of what the format or the scheme cannot hold."""
    records = list(records)
    if all(record.entities is None for record in records):
        raise UserError("--input has no labelled record, and a column file needs a tag for each word. Use --to=jsonl.")
    types = set(count_types(records))
    if target.options.scheme == "bare" and types and (OUTSIDE in types or not is_bare({OUTSIDE, *types})):
        raise UserError(f"--scheme=bare would not read back, as a type looks like a tag: {listed(types)}. Use io.")
    left_out = []
    for record, words, tags in tagged_words(records, target.options.tag_scheme):
        if record.entities is None or not words or (record.entities and set(tags) == {OUTSIDE}):
            left_out.append(record.where)
            continue
        if _SEPARATOR.search("".join(words + tags)):
            cell = next(filter(_SEPARATOR.search, words + tags))
            raise UserError(f"{record.where}: {quoted(cell)} holds a tab or a line break. Use --to=jsonl.")
        target.file.write("".join(map("{}\t{}\n".format, words, tags)) + "\n")
    warn_left_out(left_out, "unlabelled or empty record")


def tagged_words(records: Iterable[Record], scheme: str) -> Iterator[tuple[Record, list[str], list[str]]]:
    """Yields each record with its words and their tags, and then reports the spans that this has changed."""
    account = SpanAccount()
    neighbours = []
    for record in records:
        words = words_within_entities(record)
        spans = word_spans(record, words, account)
        if scheme in ("io", "bare"):
            neighbours.append(spans)
        yield record, word_texts(record, words), schemes.encode(spans, len(words), scheme)
    account.report("--input")
    report_joins(neighbours, scheme)
