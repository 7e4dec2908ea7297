"""Small operations on vectors of strings, each in time linear in the text."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfner.core.private_apis import regex_split
from tfner.core.vectors import indices_of, sum_by


class Joined(NamedTuple):
    """Texts laid end to end, to be cut at offsets in code points. `tf.strings.substr` would count from each start."""

    data: tf.Tensor  # string[]
    bytes_before: tf.Tensor  # int32[characters + 1]
    starts: tf.Tensor  # int32[texts]: where each text starts, in code points.
    ends: tf.Tensor

    @classmethod
    def of(cls, texts: tf.Tensor) -> "Joined":
        data = tf.strings.reduce_join(texts)
        sizes = characters(texts)
        ends = tf.cumsum(sizes)
        values = tf.cast(tf.io.decode_raw(data + " ", tf.uint8), tf.int32)
        return cls(data, indices_of(tf.not_equal(values // 64, 2)), ends - sizes, ends)

    def cut(self, starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
        """Returns the strings between offsets into all of the data."""
        first = tf.gather(self.bytes_before, starts)
        last = tf.gather(self.bytes_before, ends)
        return substrings(self.data, first, last - first)


class Substitutions:
    """A table of strings to replace. It is made of constants, so an export has no resource to track or initialise."""

    def __init__(self, old: Iterable[str | bytes], new: Iterable[str | bytes]) -> None:
        pairs = np.array(list(zip(old, new, strict=True)), object)
        with tf.init_scope():
            hashes = fingerprints(pairs[:, 0]).numpy()
        order = np.argsort(hashes)
        self._hashes = hashes[order]
        self._old, self._new = pairs[order].T

    def apply(self, strings: tf.Tensor) -> tf.Tensor:
        """Returns string[strings], with each one that is in the table replaced."""
        rows = tf.searchsorted(self._hashes[:-1], fingerprints(strings))
        return tf.where(tf.equal(tf.gather(self._old, rows), strings), tf.gather(self._new, rows), strings)


def fingerprints(strings: tf.Tensor) -> tf.Tensor:
    """Returns the strings' int64 FarmHash values. Model folders depend on them, so they must never change."""
    return tf.strings.to_hash_bucket_fast(strings, 2**62)


def characters(strings: tf.Tensor) -> tf.Tensor:
    return tf.strings.length(strings, "UTF8_CHAR")


def substrings(data: tf.Tensor, starts: tf.Tensor, sizes: tf.Tensor) -> tf.Tensor:
    """Cuts string[] at int32[parts] offsets in bytes."""
    return tf.reshape(tf.strings.substr(data, starts, sizes), [-1])


def join_rows(parts: tf.Tensor, rows: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """Returns string[count]: the `parts` of each row, joined. `rows` is sorted, and has each part's row."""
    return _cut_anew(parts, sum_by(tf.strings.length(parts), rows, count))


def _cut_anew(strings: tf.Tensor, sizes: tf.Tensor) -> tf.Tensor:
    """Joins the strings, and cuts the result into parts of these sizes in bytes."""
    return substrings(tf.strings.reduce_join(strings), tf.cumsum(sizes, exclusive=True), sizes)


def contains(strings: tf.Tensor, pattern: str) -> tf.Tensor:
    return tf.strings.regex_full_match(strings, rf"\C*(?:{pattern})\C*")


def replace_all(strings: tf.Tensor, rewrites: Iterable[tuple[str, str]]) -> tf.Tensor:
    """Applies each pair of a regular expression and its replacement in turn."""
    for pattern, replacement in rewrites:
        strings = tf.strings.regex_replace(strings, pattern, replacement)
    return strings


def split_at(texts: tf.Tensor, pattern: str) -> tf.RaggedTensor:
    """Returns string[texts, (parts)]: the matches and the gaps between them. `pattern` must treat NUL like U+0001."""
    # The splitter stops at a NUL, so it sees a stand-in, and the parts are then cut from the real bytes.
    parts = regex_split(tf.strings.regex_replace(texts, r"\x00", "\x01"), f"({pattern})", "(?s).+")
    values = _cut_anew(texts, tf.strings.length(parts.values))
    return tf.RaggedTensor.from_row_splits(values, parts.row_splits, validate=False)


def digit_values(strings: tf.Tensor) -> tf.RaggedTensor:
    """Returns int32[strings, (characters)] for ASCII digits and letters, where "a" and "A" are 10 and "z" is 35."""
    sizes = tf.strings.length(strings)
    data = tf.strings.lower(tf.strings.reduce_join(strings))
    codes = tf.cast(tf.io.decode_raw(data, tf.uint8), tf.int32)
    zero_codes = tf.where(codes < ord("a"), ord("0"), ord("a") - 10)
    return tf.RaggedTensor.from_row_lengths(codes - zero_codes, sizes, validate=False)


def is_utf8(texts: tf.Tensor) -> tf.Tensor:
    return tf.equal(tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8"), texts)
