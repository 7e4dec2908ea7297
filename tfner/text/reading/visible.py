"""Finds the visible text in graph ops. `corpus.visible` defines it, and does the same in Python."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfner.core.vectors import as_vectors, edges_of, indices_of, row_ids
from tfner.corpus import visible as rules
from tfner.text.strings import Substitutions, characters, contains, digit_values, join_rows, replace_all, split_at
from tfner.text.unicode import normalise

_REPLACEMENT_CHARACTER = 0xFFFD
# A line end, a character with the marks or Hangul vowels and finals that follow it, or any character beyond ASCII.
_CLUSTER = r"\r\n?|[^\n][\pM\x{1160}-\x{11ff}]+|[^\x00-\x7f]"


class VisibleTexts(NamedTuple):
    """Visible texts, and their parts. Offsets count code points, through all of the texts."""

    texts: tf.Tensor  # string[texts]
    text_starts: tf.Tensor  # int32[texts], in the untouched texts.
    edges: tf.Tensor  # int32[parts + 1], in the visible texts.
    original_edges: tf.Tensor  # int32[parts + 1], in the untouched texts.
    is_replaced: tf.Tensor  # bool[parts]

    def to_original(self, texts: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Turns spans through all visible texts into offsets within the untouched text that each has the index of."""
        inside = tf.concat([starts, ends - 1], axis=0)  # Each span's first and last character.
        parts = tf.searchsorted(self.edges[1:], inside, side="right")
        begins = tf.gather(self.original_edges, parts)
        is_replaced = tf.gather(self.is_replaced, parts)
        kept = begins + inside - tf.gather(self.edges, parts)
        count = tf.size(starts)
        starts = tf.where(is_replaced, begins, kept)[:count]
        ends = tf.where(is_replaced, tf.gather(self.original_edges, parts + 1), kept + 1)[count:]
        text_starts = tf.gather(self.text_starts, texts)
        return starts - text_starts, ends - text_starts


def unchanged(texts: tf.Tensor) -> VisibleTexts:
    """Returns what `visible_texts` does for texts in which everything is visible."""
    edges = _edges(texts)
    return VisibleTexts(texts, edges[:-1], edges, edges, tf.zeros_like(texts, tf.bool))


def visible_texts(texts: tf.Tensor) -> VisibleTexts:
    """Takes string[texts], which must be valid UTF-8."""

    def replace() -> VisibleTexts:
        return _replace_matches(replace_all(texts, rules.REWRITES), rules.SPECIAL, _replacements)

    return _replace_if(contains(texts, rules.MAY_DIFFER), replace, texts)


def canonical_texts(texts: tf.Tensor) -> VisibleTexts:
    """Returns string[texts] in NFC and with LF for each line end, and the way back to their offsets."""

    def canonical(strings: tf.Tensor) -> tf.Tensor:
        return tf.strings.regex_replace(normalise(strings, "NFC"), r"\r\n?", "\n")

    differs = tf.not_equal(canonical(texts), texts)
    return _replace_if(differs, lambda: _replace_matches(texts, _CLUSTER, canonical), texts)


def _replace_if(may_differ: tf.Tensor, replace: Callable[[], VisibleTexts], texts: tf.Tensor) -> VisibleTexts:
    return as_vectors(tf.cond(tf.reduce_any(may_differ), replace, lambda: unchanged(texts)))


def _replace_matches(texts: tf.Tensor, pattern: str, replacements: Callable[[tf.Tensor], tf.Tensor]) -> VisibleTexts:
    parts = split_at(texts, pattern)
    matches = indices_of(tf.strings.regex_full_match(parts.values, pattern))
    new = _put(parts.values, matches, replacements(tf.gather(parts.values, matches)))
    joined = join_rows(new, row_ids(parts), tf.size(texts))
    return VisibleTexts(joined, _edges(texts)[:-1], _edges(new), _edges(parts.values), tf.not_equal(new, parts.values))


def _edges(strings: tf.Tensor) -> tf.Tensor:
    return edges_of(characters(strings))


def _put(values: tf.Tensor, indices: tf.Tensor, new: tf.Tensor) -> tf.Tensor:
    """Returns `values` with `new` at the `indices`."""
    return tf.reshape(tf.dynamic_stitch([tf.range(tf.size(values)), indices], [values, new]), [-1])


@functools.cache
def _tables() -> list[Substitutions]:
    return [Substitutions(table.keys(), table.values()) for table in (rules.NAMED_REFERENCES, rules.SPELLED_OUT)]


def _replacements(parts: tf.Tensor) -> tf.Tensor:
    named_references, ligatures = _tables()
    parts = named_references.apply(parts)
    numeric = indices_of(tf.strings.regex_full_match(parts, rules.NUMERIC_REFERENCE))
    parts = ligatures.apply(_put(parts, numeric, _decode_numbers(tf.gather(parts, numeric))))
    return replace_all(parts, rules.REPLACEMENTS)


def _decode_numbers(references: tf.Tensor) -> tf.Tensor:
    is_decimal = tf.strings.regex_full_match(references, "&#[0-9]+;")
    digits = replace_all(references, [(r"&#[xX]?|\\u", "0000000"), (r".*(\w{7});?", r"\1")])
    exponents = np.arange(6, -1, -1, dtype=np.int32)
    powers = tf.where(is_decimal[:, None], 10**exponents, 16**exponents)
    numbers = tf.reduce_sum(tf.reshape(digit_values(digits).values, [-1, 7]) * powers, axis=1)
    is_valid = ((numbers > 0) & (numbers < 0xD800)) | ((numbers >= 0xE000) & (numbers <= 0x10FFFD))
    return tf.raw_ops.UnicodeEncode(
        input_values=tf.where(is_valid, numbers, _REPLACEMENT_CHARACTER),
        input_splits=tf.range(tf.size(numbers) + 1),
        output_encoding="UTF-8",
    )
