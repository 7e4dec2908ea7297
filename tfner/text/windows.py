"""Runs an encoder over texts of any length, in overlapping windows and in bounded memory.

A window has a *centre*, whose outputs are kept, and *context* on both sides. Sizes count words, or a transformer's
subwords.
"""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from tfner.core.vectors import edges_of, indices_of, ranges, row_ids

CONTEXT = 32  # The size of the context on each side of a centre.
CENTRE_TO_CONTEXT = 4  # A centre is usually this many times as large as the context.


class Windows(NamedTuple):
    """Word indices into the concatenated texts, and sizes, each int32[windows]. Every word is in exactly one centre."""

    starts: tf.Tensor
    centre_starts: tf.Tensor
    centre_ends: tf.Tensor
    ends: tf.Tensor
    sizes: tf.Tensor

    def centres(self) -> tf.Tensor:
        """Returns int32[words, 2]: the window whose centre holds each word, and the word's position in that window."""
        positions = ranges(self.centre_starts - self.starts, self.centre_ends - self.starts)
        return tf.stack([row_ids(positions), positions.values], axis=1)


def plan_windows(
    sizes: tf.Tensor, lengths: tf.Tensor, context: int, max_unsplit_size: int = 0, centre: int = 0
) -> Windows:
    """Cuts texts into windows. A word goes by its first subword, so a window may run over by part of its last word.

    `sizes` is int32[words], each from 1 to the size of a centre, and `lengths` is int32[texts], counted in words.
    A window has `context` on each side, and a text of up to `max_unsplit_size` gets only one.
    """
    centre = centre or CENTRE_TO_CONTEXT * context
    offsets = edges_of(sizes)
    text_starts = tf.gather(offsets, tf.cumsum(lengths, exclusive=True))
    text_ends = tf.gather(offsets, tf.cumsum(lengths))
    strides = tf.where(text_ends - text_starts <= max_unsplit_size, max(max_unsplit_size, 1), centre)
    centres = tf.ragged.range(text_starts, text_ends, strides)
    low, high, stride = tf.unstack(tf.gather([text_starts, text_ends, strides], row_ids(centres), axis=1), 3)
    edges = tf.clip_by_value(
        centres.values + [[-context], [0], [0], [context]] + stride * [[0], [0], [1], [1]], low, high
    )
    edges = tf.reshape(tf.searchsorted(offsets, tf.reshape(edges, [-1])), [4, -1])  # The first four fields.
    starts, centre_starts, centre_ends, ends = tf.unstack(tf.gather(edges, indices_of(edges[1] < edges[2]), axis=1), 4)
    return Windows(starts, centre_starts, centre_ends, ends, tf.gather(offsets, ends) - tf.gather(offsets, starts))


def map_windows(
    function: Callable[[tf.Tensor, tf.Tensor], tf.Tensor],  # Maps (words, lengths) to float32[rows, time, width].
    words: tf.Tensor,  # string[words]: the concatenated texts. There must be at least one word.
    windows: Windows,
    width: int,
    max_call_size: int,  # The approximate total size of the windows in one call. No single window may be larger.
) -> tf.Tensor:
    """Applies `function` to the windows, a group at a time, and returns each word's output as float32[words, width]."""
    fields = tf.stack(windows)
    totals = tf.cumsum(windows.sizes)
    groups = (totals[-1] + max_call_size - 1) // max_call_size
    splits = tf.searchsorted(totals, tf.range(groups + 1) * max_call_size, side="right")

    def run_group(index: tf.Tensor, results: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
        group = Windows(*tf.unstack(fields[:, splits[index] : splits[index + 1]]))
        outputs = function(tf.gather(words, ranges(group.starts, group.ends).values), group.ends - group.starts)
        return index + 1, results.write(index, tf.gather_nd(outputs, group.centres()))

    results = tf.TensorArray(tf.float32, groups, infer_shape=False, element_shape=[None, width])
    # Two groups at once keep the CPU busy while one of them is at a step that a single thread does.
    results = tf.while_loop(lambda index, _: index < groups, run_group, (0, results), parallel_iterations=2)[1]
    return tf.ensure_shape(results.concat(), [None, width])
