"""Runs an encoder over texts of any length, in overlapping windows and in bounded memory."""

from collections.abc import Callable

import tensorflow as tf

WINDOW = 128  # The words that a window answers for.
_CONTEXT = 32  # The words that it also reads on each side.
_WORDS_AT_ONCE = 8192


def over_windows(
    function: Callable[[tf.Tensor, tf.Tensor], tf.Tensor], words: tf.Tensor, lengths: tf.Tensor, width: int
) -> tf.Tensor:
    """float32[words, width]: one output for each word.

    Args:
        function: From rows end to end and their lengths to float32[rows, time, width].
        words: string[words]: the texts end to end. There is at least one word.
        lengths: int32[texts].
        width: The size of an output.
    """
    text_ends = tf.cumsum(lengths)
    text_starts = text_ends - lengths
    cores = tf.ragged.range(text_starts, text_ends, WINDOW)
    core_starts, texts = cores.values, cores.value_rowids()
    starts = tf.maximum(core_starts - _CONTEXT, tf.gather(text_starts, texts))
    ends = tf.minimum(core_starts + WINDOW + _CONTEXT, tf.gather(text_ends, texts))
    group_size = _WORDS_AT_ONCE // tf.reduce_max(ends - starts)

    def run_group(index: tf.Tensor, results: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
        start, end, core = (part[index * group_size :][:group_size] for part in (starts, ends, core_starts))
        outputs = function(tf.gather(words, tf.ragged.range(start, end).values), end - start)
        positions = start[:, None] + tf.range(tf.shape(outputs)[1])  # [windows, time]
        in_core = (positions >= core[:, None]) & (positions < tf.minimum(core + WINDOW, end)[:, None])
        return index + 1, results.write(index, tf.gather_nd(outputs, tf.where(in_core)))

    groups = (tf.size(starts) + group_size - 1) // group_size
    results = tf.TensorArray(tf.float32, groups, infer_shape=False, element_shape=[None, width])
    results = tf.while_loop(lambda index, _: index < groups, run_group, (0, results), parallel_iterations=1)[1]
    return tf.ensure_shape(results.concat(), [None, width])
