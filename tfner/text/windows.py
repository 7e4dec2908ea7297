"""Runs an encoder over texts of any length, in overlapping windows and in bounded memory.

Sizes count an encoder's inputs: one for each word of a BiLSTM, and a word's pieces for a transformer.
"""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

CONTEXT = 32  # What a window reads on each side of its core.
CORE = 4  # A window answers for so many times its context.


class Windows(NamedTuple):
    """Each is int32[windows]. The edges count the words of all texts end to end, and every word is in one core."""

    starts: tf.Tensor
    core_starts: tf.Tensor
    core_ends: tf.Tensor
    ends: tf.Tensor
    sizes: tf.Tensor

    def words(self) -> tf.RaggedTensor:
        """int32[windows, (words)]: the words that each window reads."""
        return tf.ragged.range(self.starts, self.ends, row_splits_dtype=tf.int32)

    def cores(self) -> tf.Tensor:
        """int32[words, 2]: the window that answers for each word, and the word's place in it."""
        places = tf.ragged.range(
            self.core_starts - self.starts, self.core_ends - self.starts, row_splits_dtype=tf.int32
        )
        return tf.stack([places.value_rowids(), places.values], axis=1)


def plan_windows(sizes: tf.Tensor, lengths: tf.Tensor, context: int, whole: int = 0) -> Windows:
    """The windows of some texts. A word belongs where it starts, so a window's last word may reach past its end.

    Args:
        sizes: int32[words], each from 1 to the size of a core.
        lengths: int32[texts].
        context: The size of the context on each side.
        whole: A text up to this size gets one window.
    """
    offsets = tf.concat([[0], tf.cumsum(sizes)], axis=0)  # Where each word starts, and the last ends.
    text_starts, text_ends = (tf.gather(offsets, tf.cumsum(lengths, exclusive=before)) for before in (True, False))
    strides = tf.where(text_ends - text_starts <= whole, max(whole, 1), CORE * context)
    cores = tf.ragged.range(text_starts, text_ends, strides)
    least, most, stride = (tf.gather(part, cores.value_rowids()) for part in (text_starts, text_ends, strides))
    edges = (cores.values - context, cores.values, cores.values + stride, cores.values + stride + context)
    starts, core_starts, core_ends, ends = (tf.searchsorted(offsets, tf.clip_by_value(e, least, most)) for e in edges)
    parts = (starts, core_starts, core_ends, ends, tf.gather(offsets, ends) - tf.gather(offsets, starts))
    return Windows(*(tf.boolean_mask(part, core_starts < core_ends) for part in parts))


def over_windows(
    function: Callable[[tf.Tensor, tf.Tensor], tf.Tensor],
    words: tf.Tensor,
    windows: Windows,
    width: int,
    at_once: int,
) -> tf.Tensor:
    """float32[words, width]: one output for each word.

    Args:
        function: From rows end to end and their lengths to float32[rows, time, width].
        words: string[words]: the texts end to end. There is at least one word.
        windows: The windows of those texts.
        width: The size of an output.
        at_once: About the summed size of the windows in one call. No window is larger.
    """
    totals = tf.cumsum(windows.sizes)
    groups = (totals[-1] + at_once - 1) // at_once
    splits = tf.searchsorted(totals, tf.range(groups + 1) * at_once, side="right")

    def run_group(index: tf.Tensor, results: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
        group = Windows(*(part[splits[index] : splits[index + 1]] for part in windows))
        outputs = function(tf.gather(words, group.words().values), group.ends - group.starts)
        return index + 1, results.write(index, tf.gather_nd(outputs, group.cores()))

    results = tf.TensorArray(tf.float32, groups, infer_shape=False, element_shape=[None, width])
    results = tf.while_loop(lambda index, _: index < groups, run_group, (0, results), parallel_iterations=1)[1]
    return tf.ensure_shape(results.concat(), [None, width])
