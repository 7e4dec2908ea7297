"""Hashed vocabularies, which give every word or character an embedding row without listing those seen in training.

A key (a word's hash or a character's code point) selects a hash bucket, which points to a row. A bucket with a training
key has a row to itself. Every other bucket is a decoy that points to one of those same rows at random. So any key gets
a trained row, and the buckets do not reveal which keys were in the training data.
"""

import dataclasses
import unicodedata
from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from tfner.text.strings import fingerprints

_MIN_BUCKETS_PER_WORD = 32  # With this many, at most 3% of the training words share their row with another.
_MIN_BUCKETS = 4096
_CHARACTER_BUCKETS = 0x20000  # Unicode's first two planes. The rare characters above them share their buckets.


@dataclasses.dataclass(frozen=True)
class HashBuckets:
    """A table from keys to rows."""

    rows: np.ndarray  # int32[buckets]. A model folder holds these.
    counts: np.ndarray | None = (
        None  # int32[buckets]: how often training sees each bucket's keys. They are never saved.
    )

    def __post_init__(self) -> None:
        if self.rows.dtype != np.int32 or self.rows.ndim != 1 or self.rows.min() < 0 or self.row_count > len(self):
            raise ValueError("its hash buckets do not point to valid rows")

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def row_count(self) -> int:
        return int(self.rows.max()) + 1

    @classmethod
    def for_words(cls, counts: Mapping[str, int], random: np.random.Generator) -> "HashBuckets":
        """Creates buckets for these training words. Anyone who can repeat the draws of `random` can find the decoys."""
        size = max(_MIN_BUCKETS, 1 << (_MIN_BUCKETS_PER_WORD * len(counts)).bit_length())
        keys = fingerprints(tf.constant(list(counts), tf.string)).numpy()
        bucket_counts = np.bincount(keys % size, list(counts.values()), size).astype(np.int32)
        return cls(_draw_rows(keys, np.zeros(size), random), bucket_counts)

    @classmethod
    def for_characters(cls, characters: str, random: np.random.Generator) -> "HashBuckets":
        """Creates buckets for characters. A decoy keeps its Unicode category, so an emoji is not read as a capital."""
        categories = np.array([unicodedata.category(chr(point)) for point in range(_CHARACTER_BUCKETS)])
        return cls(_draw_rows(np.array(list(map(ord, characters)), np.int64), categories, random))

    def look_up(self, keys: tf.Tensor) -> tf.Tensor:
        """Returns int32[keys]: the row of each key."""
        return tf.gather(self.rows, keys % len(self))

    def counts_of(self, keys: tf.Tensor) -> tf.Tensor:
        """Returns int32[keys]: how often each key occurs in training. For a loaded model, all counts are 0."""
        return tf.zeros_like(keys, tf.int32) if self.counts is None else tf.gather(self.counts, keys % len(self))

    def row_counts(self) -> np.ndarray:
        """Returns float[rows]: how often the keys of each row occur in training."""
        return np.bincount(self.rows, self.counts)


def _draw_rows(keys: np.ndarray, kinds: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Returns each bucket's row. A decoy gets a row of the same kind, and all kinds without a key share one more."""
    used = np.unique(keys % len(kinds))
    rows = np.full(len(kinds), len(used), np.int32)
    shuffled = random.permutation(len(used))
    for kind in np.unique(kinds[used]):
        rows[kinds == kind] = random.choice(shuffled[kinds[used] == kind], np.sum(kinds == kind))
    rows[used] = shuffled
    return rows
