"""Turns raw text into the passages of words that an encoder reads, in graph ops that training and tagging share."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import re2
import tensorflow as tf

from tfner.core.tracing import traced
from tfner.core.vectors import (
    as_vectors,
    changes,
    following,
    indices_of,
    numbered,
    previous,
    ranges,
    repeated_ids,
    row_ids,
    take,
)
from tfner.corpus.visible import MAY_DIFFER
from tfner.corpus.words import HYPHENATION, SPACE
from tfner.text.batches import ROW_SPECS
from tfner.text.reading.layout import ANY_GAP, Tokens, read_layout
from tfner.text.reading.markup import ASIDE, PROSE_FIELD, field_edges, read_asides
from tfner.text.reading.visible import unchanged, visible_texts
from tfner.text.strings import characters, contains, split_at

BREAK_WORD = ","  # What an encoder reads in place of a break. Every encoder knows it as a separator.
_ANY_LAYOUT = f"{ANY_GAP}|{ASIDE}|{PROSE_FIELD}"
_NOT_PLAIN = re2.compile(f"{MAY_DIFFER}|{_ANY_LAYOUT}".encode())


class Words(NamedTuple):
    """The words of some texts, passage by passage. A text's asides follow its other passages.

    A line or column break within a passage is a placeholder word. It starts where the next word does, and ends where
    the one before does: its start and end are swapped on purpose, so that no entity includes the gap.
    """

    values: tf.Tensor  # string[words], as a reader sees them.
    starts: tf.Tensor  # int32[words], as offsets into the word's untouched text.
    ends: tf.Tensor  # int32[words]
    is_break: tf.Tensor  # bool[words]
    follows_wall: tf.Tensor  # bool[words]: whether the word starts a text, a paragraph or a column.
    lengths: tf.Tensor  # int32[passages]
    texts: tf.Tensor  # int32[passages]: the index of the passage's text.

    def text_ids(self) -> tf.Tensor:
        """Returns int32[words]: the index of each word's text."""
        return tf.gather(self.texts, repeated_ids(self.lengths))


WORD_SPECS = Words(
    *(tf.TensorSpec([None], dtype) for dtype in (tf.string, tf.int32, tf.int32, tf.bool, tf.bool, tf.int32, tf.int32))
)


@functools.cache
def text_reader(pattern: str) -> Callable[[tf.Tensor, tf.Tensor], Words]:
    """Returns a function of string[texts], in valid UTF-8, and bool[] for whether passages may end within a text.

    Where they may not, a break takes the place of each end, and so an entity of a multi-line type can cross it.
    """
    signature = (ROW_SPECS[0], tf.TensorSpec([], tf.bool))
    general = traced(lambda texts, cuts: _read_texts(pattern, texts, cuts, is_plain=False), *signature)
    plain = traced(lambda texts, cuts: _read_texts(pattern, texts, cuts, is_plain=True), *signature)

    def read(texts: tf.Tensor | np.ndarray, cuts_passages: tf.Tensor) -> Words:
        """Spares plain sentences the second that it takes to trace the steps for markup and layout."""
        is_plain = isinstance(texts, np.ndarray) and not _NOT_PLAIN.search("a".join(texts).encode())
        return (plain if is_plain else general)(texts, cuts_passages)

    return read


def _read_tokens(tokens: tf.Tensor, lengths: tf.Tensor) -> Words:
    """Takes the tokens of some texts end to end. Each text is one passage, and offsets count tokens."""
    visible = visible_texts(tokens).texts
    values = tf.where(tf.strings.regex_full_match(visible, f"[{SPACE}]*"), tokens, visible)
    starts = tf.ragged.range(lengths).values
    return Words(values, starts, starts + 1, starts < 0, tf.equal(starts, 0), lengths, tf.range(tf.size(lengths)))


read_tokens = traced(_read_tokens, *ROW_SPECS)


def _read_texts(pattern: str, texts: tf.Tensor, cuts_passages: tf.Tensor, *, is_plain: bool) -> Words:
    visible = unchanged(texts) if is_plain else visible_texts(texts)
    parts = split_at(visible.texts, pattern)  # Words, and the white space between them.
    is_space = tf.strings.regex_full_match(parts.values, f"[{SPACE}]+")
    sizes = characters(parts.values)
    kept = indices_of(~is_space)
    values, text_ids, ends, sizes = take([parts.values, row_ids(parts), tf.cumsum(sizes), sizes], kept)
    starts = ends - sizes
    offsets = visible.to_original(text_ids, starts, ends)
    is_first = changes(text_ids)

    def plain() -> Words:
        return _words(values, *offsets, tf.zeros_like(is_first), is_first, is_first, text_ids)

    def laid_out() -> Words:
        gaps = tf.gather(previous(tf.where(is_space, parts.values, ""), ""), kept)
        byte_starts = tf.gather(tf.cumsum(tf.strings.length(parts.values), exclusive=True), kept)
        asides, gaps = read_asides(visible.texts, starts, gaps)
        tokens = Tokens(values, gaps, starts, ends, byte_starts, is_first, asides > 0)
        layout = read_layout(tokens, tf.strings.reduce_join(visible.texts))

        # Numbering the passages and the breaks lets them survive the move of the asides.
        order = tf.argsort(2 * text_ids + tf.minimum(asides, 1), stable=True)
        cuts = (layout.passage_start | field_edges(visible.texts, starts)) & cuts_passages
        passages = tf.where(asides > 0, -asides, numbered(is_first | cuts))
        starts_passage = changes(tf.gather(passages, order))
        follows_break = changes(tf.gather(numbered(layout.hard_break), order)) & ~starts_passage
        places = ranges(1 + tf.cast(follows_break, tf.int32))
        rows = row_ids(places)  # A word after a break occurs twice, and the first stands for the break.
        is_break = tf.gather(follows_break, rows) & tf.equal(places.values, 0)
        sources = tf.gather(order, rows)
        new_starts, new_ends = take(offsets, sources)
        return _words(
            tf.where(is_break, BREAK_WORD, tf.strings.regex_replace(tf.gather(values, sources), HYPHENATION, "")),
            new_starts,
            tf.where(is_break, previous(new_ends, 0), new_ends),
            is_break,
            tf.gather(layout.wall, sources),
            tf.gather(starts_passage, rows),
            tf.gather(text_ids, sources),
        )

    if is_plain:
        return plain()
    has_layout = tf.reduce_any(contains(visible.texts, _ANY_LAYOUT)) & (tf.size(kept) > 0)
    return as_vectors(tf.cond(has_layout, laid_out, plain))


def _words(*columns: tf.Tensor) -> Words:
    """Takes the fields of `Words` that go by word, then whether each word starts a passage, and then its text."""
    *fields, starts_passage, text_ids = columns
    firsts = indices_of(starts_passage)
    lengths = following(firsts, tf.size(text_ids)) - firsts
    return Words._make([*fields, lengths, tf.gather(text_ids, firsts)])
