"""Entities as tensors, and the ways to settle their overlaps. Each takes time in proportion to a sort."""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from tfner.core.vectors import following, indices_of, previous, select, take

_OFFSETS = 1 << 21  # More than a text has characters.


class Entities(NamedTuple):
    """The entities of several texts. Each field is [entities]."""

    texts: tf.Tensor  # The index of the entity's text.
    starts: tf.Tensor
    ends: tf.Tensor
    types: tf.Tensor  # An index into the model's types, which the labels of its rules follow.
    scores: tf.Tensor

    def take(self, indices: tf.Tensor) -> "Entities":
        return Entities(*take(self, indices))

    def where(self, mask: tf.Tensor) -> "Entities":
        return self.take(indices_of(mask))

    def edges(self) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the starts and the ends as `positions`."""
        return positions(self.texts, self.starts), positions(self.texts, self.ends)

    def sorted(self) -> "Entities":
        """Sorts by text and start, and then the longest first. Equal spans keep their order."""
        return self.take(tf.argsort(self.edges()[0] * _OFFSETS - tf.cast(self.ends, tf.int64), stable=True))


ENTITY_SPECS = Entities(*(tf.TensorSpec([None], dtype) for dtype in (tf.int32,) * 4 + (tf.float32,)))


def positions(texts: tf.Tensor, offsets: tf.Tensor) -> tf.Tensor:
    """Returns int64 numbers that order offsets through all of the texts."""
    return tf.cast(texts, tf.int64) * _OFFSETS + tf.cast(offsets, tf.int64)


def concatenate(parts: Sequence[Entities]) -> Entities:
    return Entities(*(tf.concat(fields, axis=0) for fields in zip(*parts, strict=True)))


def without_overlaps(entities: Entities) -> Entities:
    """Sorts the entities. Of two that overlap it keeps the earlier, or else the longer, or else the first given."""
    entities = entities.sorted()
    starts, ends = entities.edges()
    count = tf.size(starts)

    def walk() -> tf.Tensor:
        """Goes from each kept entity to the first that starts after it, and doubles the stride in each round."""
        successors = tf.concat([tf.searchsorted(starts, ends), [count]], axis=0)
        path, _ = tf.while_loop(
            lambda path, _: path[-1] < count,
            lambda path, jumps: (tf.concat([path, tf.gather(jumps, path)], axis=0), tf.gather(jumps, jumps)),
            (tf.zeros([1], tf.int32), successors),
            (tf.TensorShape([None]), tf.TensorShape([None])),
        )
        return select(path, path < count)

    return entities.take(tf.cond(tf.reduce_any(starts[1:] < ends[:-1]), walk, lambda: tf.range(count)))


def first_overlaps(entities: Entities, others: Entities) -> tf.Tensor:
    """Returns int32[entities]: the first of `others` that each overlaps, or -1. Those must be sorted and disjoint."""
    starts, ends = entities.edges()
    other_starts, other_ends = others.edges()
    indices = tf.searchsorted(other_ends, starts, side="right")
    return tf.where(tf.gather(tf.concat([other_starts, [tf.int64.max]], axis=0), indices) < ends, indices, -1)


def union(entities: Entities) -> Entities:
    """Merges entities that overlap, and sorts them. Each has the type of its longest part, or else of the first."""
    starts, ends = entities.edges()
    # With starts and ends each sorted, a gap lies wherever the n-th end comes before the (n + 1)-th start.
    by_start = tf.argsort(starts)
    by_end = tf.argsort(ends)
    firsts = indices_of(tf.gather(starts, by_start) >= previous(tf.gather(ends, by_end), tf.constant(0, tf.int64)))
    lasts = following(firsts, tf.size(starts)) - 1
    first_parts = tf.gather(by_start, firsts)
    last_parts = tf.gather(by_end, lasts)
    groups = tf.searchsorted(tf.gather(starts, first_parts), starts, side="right") - 1
    by_group = tf.argsort(positions(groups, entities.starts - entities.ends), stable=True)
    merged = entities.take(tf.gather(by_group, firsts))
    return merged._replace(starts=tf.gather(entities.starts, first_parts), ends=tf.gather(entities.ends, last_parts))
