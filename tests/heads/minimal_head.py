"""The shortest head that keeps the contract. It has no tags: each word scores the short spans that start at it.

To start a new head, copy this file to tfner/heads, and give `HEADS` a row like `KIND` below.
"""

import numpy as np
import tensorflow as tf

from tfner.heads.base import EXCLUDED, Head
from tfner.heads.kinds import HeadKind

KIND = HeadKind("tests.heads.minimal_head:SpanHead")
MAX_WORDS = 4


class SpanHead(Head):
    """Output 0 says that no entity starts at the word. Each of the others stands for a type and a number of words."""

    target_specs = tf.TensorSpec([None], tf.int32)

    def __init__(self, options, types, size, initializer):
        super().__init__(types)
        self.width = 1 + MAX_WORDS * len(types)
        self.kernel = self.add_weight((size, self.width), initializer)
        self.bias = self.add_weight((self.width,), "zeros")
        self._sizes = np.int32([0, *np.tile(np.arange(1, MAX_WORDS + 1), len(types))])
        self._type_ids = np.int32([-1, *np.repeat(np.arange(len(types)), MAX_WORDS)])
        self._is_none = np.float32(self._sizes == 0)

    def named_weights(self):
        return {"head/kernel": self.kernel, "head/bias": self.bias}

    def call(self, states):
        return states @ self.kernel.value + self.bias.value

    def targets(self, spans, length, types):
        answers = np.zeros(length, np.int32)
        for start, end, label in spans:
            if end - start <= MAX_WORDS:
                answers[start] = MAX_WORDS * self.types.index(label) + end - start
        return answers

    def loss(self, outputs, targets, lengths):
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(targets, outputs)
        return tf.reduce_sum(tf.where(tf.sequence_mask(lengths, tf.shape(targets)[1]), losses, 0.0))

    def exclude(self, outputs, is_excluded, crossing_types=()):
        before = tf.cumsum(tf.pad(tf.cast(is_excluded, tf.int32), [[0, MAX_WORDS]]), exclusive=True)
        starts = tf.range(tf.size(is_excluded))[:, None]
        has_excluded = tf.gather(before, starts + self._sizes) > tf.gather(before, starts)  # [words, width]
        may_cross = np.isin(self._type_ids, [self.types.index(name) for name in crossing_types])
        return tf.where(has_excluded & (is_excluded[:, None] | ~may_cross), EXCLUDED, outputs)

    def favour_entities(self, outputs, amounts):
        return outputs - amounts[:, None] * self._is_none

    def decode(self, outputs, lengths, calibration, *, xla):
        """The spans may overlap. The pipeline keeps one of those that do."""
        chosen = self._within_rows(outputs + calibration.outside_bias * self._is_none, lengths)
        answers = tf.argmax(chosen, axis=2, output_type=tf.int32)
        places = tf.cast(tf.where(answers > 0), tf.int32)  # [entities, 2]: the row and the first word.
        answers = tf.gather_nd(answers, places)
        ends = places[:, 1] + tf.gather(self._sizes, answers)
        spans = tf.concat([places, ends[:, None], tf.gather(self._type_ids, answers)[:, None]], axis=1)
        probabilities = self.probabilities(outputs, lengths, calibration.temperature)
        return spans, tf.gather_nd(probabilities, tf.concat([places, answers[:, None]], axis=1))

    def probabilities(self, outputs, lengths, temperature):
        return tf.nn.softmax(self._within_rows(outputs, lengths) / temperature)

    def _within_rows(self, outputs, lengths):
        ends = tf.range(tf.shape(outputs)[1])[:, None] + self._sizes  # [time, width]
        return tf.where((ends <= lengths[:, None, None]) | (self._sizes == 0), outputs, EXCLUDED)
