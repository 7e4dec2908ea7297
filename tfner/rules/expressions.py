"""Finds the matches of regular expressions in the visible text, in graph ops and in linear time.

RE2 finds one match in linear time, but it may read to the end of the text to choose it, as for `a*b|a`. Finding all
matches then costs their number times the text's length. So a first pass counts each expression's matches in short
blocks. The second pass searches a text whole if it has few, and otherwise in overlapping chunks that each have few.
"""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from tfner.core.vectors import changes, following, indices_of, row_ids, select
from tfner.rules.builtin_patterns import Pattern
from tfner.rules.checksums import CHECKSUMS
from tfner.text.reading.spans import Entities, concatenate
from tfner.text.reading.visible import canonical_texts, visible_texts
from tfner.text.strings import Joined, characters

BLOCK_SIZE = 4096  # Characters.
CORE_MATCHES = 1024  # A chunk's core ends with the block that brings its matches to this number.
_CONTEXT = 256  # Characters before a core, so that a match is not begun in the middle of another.
_MARK = "\x01"  # Is put before and after each match.


class _Chunks(NamedTuple):
    """The stretches of the joined texts to search, sorted by expression. Each field is int32[chunks].

    A chunk's matches are those that start in its core. They may run on through the next core.
    """

    expressions: tf.Tensor
    texts: tf.Tensor
    starts: tf.Tensor
    core_starts: tf.Tensor
    core_ends: tf.Tensor
    ends: tf.Tensor


def find_matches(texts: tf.Tensor, patterns: Sequence[Pattern], types: Sequence[int]) -> Entities:
    """Returns the matches of each pattern, without white space at their ends, as entities of its type."""
    visible = visible_texts(texts)
    canonical = canonical_texts(visible.texts)
    spaced = tf.strings.regex_replace(canonical.texts, r"\p{Zs}", " ")
    joined = Joined.of(tf.strings.regex_replace(spaced, r"\x01", "\x02"))
    chunks = _plan_chunks(joined, [expression for pattern in patterns for expression in pattern.expressions])
    sources, starts, ends = _search(joined, chunks, patterns)
    strings = joined.cut(starts, ends)

    text_ids = tf.gather(chunks.texts, sources)
    shifts = tf.gather(canonical.text_starts, text_ids)
    starts, ends = canonical.to_original(text_ids, starts, ends)
    starts, ends = visible.to_original(text_ids, starts + shifts, ends + shifts)
    owners = [index for index, pattern in enumerate(patterns) for _ in pattern.expressions]
    pattern_ids = tf.gather(owners, tf.gather(chunks.expressions, sources))
    found = Entities(text_ids, starts, ends, tf.gather(types, pattern_ids), tf.ones(tf.shape(text_ids)))

    parts = [found.where(~tf.gather([pattern.is_checked for pattern in patterns], pattern_ids))]
    for index, pattern in enumerate(patterns):
        if pattern.is_checked:
            own = indices_of(tf.equal(pattern_ids, index))
            parts.append(found.take(select(own, _passes(pattern, tf.gather(strings, own)))))
    return concatenate(parts)


def _plan_chunks(joined: Joined, expressions: Sequence[str]) -> _Chunks:
    blocks = tf.ragged.range(joined.starts, joined.ends, BLOCK_SIZE, row_splits_dtype=tf.int32)
    block_texts = row_ids(blocks)
    block_starts = blocks.values
    # A text's last block starts no further core, so a short text needs no counting.
    is_last = block_starts + BLOCK_SIZE >= tf.gather(joined.ends, block_texts)
    counted = joined.cut(block_starts, tf.where(is_last, block_starts, block_starts + BLOCK_SIZE))
    marked = tf.stack([tf.strings.regex_replace(counted, expression, rf"\0{_MARK}") for expression in expressions])
    totals = tf.cumsum(tf.strings.length(marked) - tf.strings.length(counted), axis=1, exclusive=True)
    matches_before = totals - tf.gather(totals, tf.gather(blocks.row_starts(), block_texts), axis=1)

    # These are [expressions, blocks], flattened. A search is one expression in one text.
    searches = tf.reshape(tf.range(len(expressions))[:, None] * tf.size(joined.starts) + block_texts, [-1])
    firsts = indices_of(changes(searches) | changes(tf.reshape(matches_before // CORE_MATCHES, [-1])))

    searches = tf.gather(searches, firsts)
    texts = searches % tf.size(joined.starts)
    text_ends = tf.gather(joined.ends, texts)
    has_next = tf.equal(searches, following(searches, -1))
    core_starts = tf.gather(block_starts, firsts % tf.size(block_starts))
    core_ends = tf.where(has_next, following(core_starts, 0), text_ends)
    return _Chunks(
        expressions=searches // tf.size(joined.starts),
        texts=texts,
        starts=tf.maximum(core_starts - _CONTEXT, tf.gather(joined.starts, texts)),
        core_starts=core_starts,
        core_ends=core_ends,
        ends=tf.where(has_next, following(core_ends, 0), text_ends),
    )


def _search(joined: Joined, chunks: _Chunks, patterns: Sequence[Pattern]) -> tuple[tf.Tensor, ...]:
    """Returns each match's chunk, and its start and end in the joined texts."""
    # Replacing sees the text before each match, which `\b` needs, and tensorflow-text's splitter does not.
    replacements = [
        (expression, rf"\1{_MARK}\2{_MARK}\3" if pattern.has_context else rf"{_MARK}\0{_MARK}")
        for pattern in patterns
        for expression in pattern.expressions
    ]
    plain = joined.cut(chunks.starts, chunks.ends)
    by_expression = zip(tf.dynamic_partition(plain, chunks.expressions, len(replacements)), replacements, strict=True)
    marked = tf.concat([tf.strings.regex_replace(own, old, new) for own, (old, new) in by_expression], axis=0)
    changed = indices_of(tf.strings.length(marked) > tf.strings.length(plain))

    parts = tf.strings.split(tf.gather(marked, changed), _MARK).with_row_splits_dtype(tf.int32)
    rows = row_ids(parts)
    row_starts = tf.gather(parts.row_starts(), rows)
    offsets = tf.cumsum(characters(parts.values), exclusive=True)
    matches = indices_of(tf.equal((tf.range(tf.size(rows)) - row_starts) % 2, 1))
    sources = tf.gather(changed, tf.gather(rows, matches))
    starts = tf.gather(chunks.starts, sources) + tf.gather(offsets - tf.gather(offsets, row_starts), matches)
    is_in_core = (starts >= tf.gather(chunks.core_starts, sources)) & (starts < tf.gather(chunks.core_ends, sources))

    strings = tf.gather(parts.values, matches)
    ends = starts + characters(tf.strings.regex_replace(strings, r"\s+$", ""))
    starts += characters(strings) - characters(tf.strings.regex_replace(strings, r"^\s+", ""))
    kept = indices_of(is_in_core & (starts < ends))
    return tuple(tf.gather(column, kept) for column in (sources, starts, ends))


def _passes(pattern: Pattern, matches: tf.Tensor) -> tf.Tensor:
    passes = CHECKSUMS[pattern.checksum](matches) if pattern.checksum else tf.ones_like(matches, tf.bool)
    if pattern.required:
        passes &= tf.strings.regex_full_match(matches, pattern.required)
    if pattern.excluded:
        passes &= ~tf.strings.regex_full_match(matches, pattern.excluded)
    return passes
