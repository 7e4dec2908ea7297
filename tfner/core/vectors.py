"""Small operations on vectors, in few graph ops.

`tf.boolean_mask`, `tf.repeat` and `value_rowids` take any shape, and so add up to 70 ops each. A graph's size decides
how soon a model starts, and how long it takes for one sentence.
"""

import functools
from collections.abc import Iterable
from typing import TypeVar

import tensorflow as tf

_Fields = TypeVar("_Fields")
ranges = functools.partial(tf.ragged.range, row_splits_dtype=tf.int32)


def indices_of(mask: tf.Tensor) -> tf.Tensor:
    """Returns int32[true values]: where bool[size] is true."""
    return tf.cast(tf.reshape(tf.where(mask), [-1]), tf.int32)


def previous(values: tf.Tensor, first: object) -> tf.Tensor:
    """Returns the value before each one."""
    return tf.concat([[first], values], axis=0)[:-1]


def following(values: tf.Tensor, last: object) -> tf.Tensor:
    return tf.concat([values, [last]], axis=0)[1:]


def changes(ids: tf.Tensor) -> tf.Tensor:
    """Returns whether each int32 id differs from the one before it, which the first does."""
    return tf.not_equal(ids, previous(ids, tf.int32.min))


def edges_of(sizes: tf.Tensor) -> tf.Tensor:
    """Returns int32[parts + 1]: where each of some parts that lie end to end starts, and where the last ends."""
    return tf.pad(tf.cumsum(sizes), [[1, 0]])


def numbered(starts: tf.Tensor) -> tf.Tensor:
    """Returns the number of each value's group, from 1, given bool[values] for those that start a group."""
    return tf.cumsum(tf.cast(starts, tf.int32))


def sum_by(values: tf.Tensor, groups: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """Returns int32[count]: the sum of each group's integers, or how many of its booleans are true."""
    return tf.math.unsorted_segment_sum(tf.cast(values, tf.int32), groups, count)


def as_vectors(fields: _Fields) -> _Fields:
    """Gives the tensors of a named tuple back their rank of 1, which `tf.cond` may lose."""
    return tf.nest.map_structure(lambda field: tf.ensure_shape(field, [None]), fields)


def take(fields: Iterable[tf.Tensor], indices: tf.Tensor) -> list[tf.Tensor]:
    """Gathers the same indices from each of several vectors."""
    return [tf.gather(field, indices) for field in fields]


def select(values: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """Returns the rows of `values` at which `mask` is true. The mask has the shape of their leading axes."""
    return tf.gather_nd(values, tf.where(mask))


def row_ids(rows: tf.RaggedTensor) -> tf.Tensor:
    """Returns int32[values]: the row of each value."""
    return _owners(tf.cast(rows.row_splits, tf.int32), tf.size(rows.values)) - 1


def repeated_ids(lengths: tf.Tensor) -> tf.Tensor:
    """Returns each index into int32[rows], as many times as `lengths` says there."""
    return _owners(tf.cumsum(lengths), tf.reduce_sum(lengths))


def _owners(edges: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """Counts the sorted `edges` at or below each number from 0 up to `count`."""
    found = tf.raw_ops.UpperBound(sorted_inputs=tf.expand_dims(edges, 0), values=tf.expand_dims(tf.range(count), 0))
    return tf.squeeze(found, 0)
