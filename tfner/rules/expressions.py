"""Finds the matches of regular expressions in the visible text, in graph ops and in linear time.

RE2 finds one match in linear time, but it may read to the end of the text to choose it, as for `a*b|a`. Finding all
matches would then be quadratic. So it reads overlapping chunks, which limits a match to `MAX_MATCH` characters.
"""

from collections.abc import Sequence

import tensorflow as tf

from tfner.core.vectors import indices_of, row_ids, select
from tfner.rules.builtin_patterns import Pattern
from tfner.rules.checksums import CHECKSUMS
from tfner.text.documents.spans import Entities, concatenate
from tfner.text.documents.visible import visible_texts
from tfner.text.strings import Joined, characters

MAX_MATCH = 4096  # A chunk has a core of this size, in which its matches start, and as much again after it.
_CONTEXT = 256  # Before a core, so that a match is not begun in the middle of another.
_MARK = "\x01"  # Is put before and after each match.


class Chunks:
    """Texts prepared for `find`."""

    def __init__(self, texts: tf.Tensor) -> None:
        self._visible = visible_texts(texts)
        plain = tf.strings.regex_replace(tf.strings.regex_replace(self._visible.texts, r"\p{Zs}", " "), r"\x01", "\x02")
        self._joined = Joined.of(plain)
        cores = tf.ragged.range(self._joined.starts, self._joined.ends, MAX_MATCH, row_splits_dtype=tf.int32)
        self._texts, self._cores = row_ids(cores), cores.values
        self._starts = tf.maximum(self._cores - _CONTEXT, tf.gather(self._joined.starts, self._texts))
        ends = tf.minimum(self._cores + 2 * MAX_MATCH, tf.gather(self._joined.ends, self._texts))
        self._chunks = self._joined.cut(self._starts, ends)

    def find(self, patterns: Sequence[Pattern], types: Sequence[int]) -> Entities:
        """Returns the matches of each pattern, without white space at their ends, as entities of its type."""
        owners = [index for index, pattern in enumerate(patterns) for _ in pattern.expressions]
        which, chunks, starts, ends = self._matches(patterns)
        which, strings = tf.gather(owners, which), self._joined.cut(starts, ends)
        texts = tf.gather(self._texts, chunks)
        found = Entities(
            texts, *self._visible.to_original(texts, starts, ends), tf.gather(types, which), tf.ones(tf.shape(texts))
        )
        parts = [found.where(~tf.gather([pattern.is_checked for pattern in patterns], which))]
        for index, pattern in enumerate(patterns):
            if pattern.is_checked:
                own = indices_of(tf.equal(which, index))
                parts.append(found.take(select(own, _passes(pattern, tf.gather(strings, own)))))
        return concatenate(parts)

    def _matches(self, patterns: Sequence[Pattern]) -> tuple[tf.Tensor, ...]:
        """Returns each match's expression and chunk, and its start and end in the joined texts."""
        # Replacing sees the text before each match, which `\b` needs, and tensorflow-text's splitter does not.
        rewrites = {False: rf"{_MARK}\0{_MARK}", True: rf"\1{_MARK}\2{_MARK}\3"}
        pairs = ((each, rewrites[pattern.has_context]) for pattern in patterns for each in pattern.expressions)
        marked = tf.stack([tf.strings.regex_replace(self._chunks, *pair) for pair in pairs])
        places = tf.where(tf.strings.length(marked) > tf.strings.length(self._chunks))  # [changed chunks, 2]
        parts = tf.strings.split(tf.gather_nd(marked, places), _MARK).with_row_splits_dtype(tf.int32)
        rows, sizes = row_ids(parts), characters(parts.values)
        row_starts, offsets = tf.gather(parts.row_starts(), rows), tf.cumsum(sizes, exclusive=True)
        matches = indices_of(tf.equal((tf.range(tf.size(rows)) - row_starts) % 2, 1))
        which, chunks = tf.unstack(tf.cast(tf.gather(places, tf.gather(rows, matches)), tf.int32), 2, axis=1)
        starts = tf.gather(self._starts, chunks) + tf.gather(offsets - tf.gather(offsets, row_starts), matches)
        from_core, strings = starts - tf.gather(self._cores, chunks), tf.gather(parts.values, matches)
        ends = starts + characters(tf.strings.regex_replace(strings, r"\s+$", ""))
        starts += characters(strings) - characters(tf.strings.regex_replace(strings, r"^\s+", ""))
        kept = indices_of((from_core >= 0) & (from_core < MAX_MATCH) & (starts < ends))
        return tuple(tf.gather(column, kept) for column in (which, chunks, starts, ends))


def _passes(pattern: Pattern, matches: tf.Tensor) -> tf.Tensor:
    passes = CHECKSUMS[pattern.checksum](matches) if pattern.checksum else tf.ones_like(matches, tf.bool)
    if pattern.required:
        passes &= tf.strings.regex_full_match(matches, pattern.required)
    if pattern.excluded:
        passes &= ~tf.strings.regex_full_match(matches, pattern.excluded)
    return passes
