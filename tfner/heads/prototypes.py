"""The head of prototypes, and its loss in an episode."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfner.corpus.schemes import Span
from tfner.heads.kinds import HeadOptions
from tfner.heads.tags import ABSENT, TagHead, TagTargets, start_scores

_PRIOR_WORDS = 10  # Each feature's variance is smoothed with this many words' worth of the typical variance.
# These apply to the scaled distance.
_SHARPNESS = 20.0  # Its inverse temperature.
_OUTSIDE_SCORE = 1.5  # A bonus for O, whose words vary the most.
_START_PENALTY = 2.0


class PrototypeHead(TagHead):
    """Scores each tag by the distance to its prototype, which is the mean vector of the tag's example words.

    Each group of examples has its own prototypes. The head keeps sums and counts, so that examples can be added without
    the earlier ones. The scaled distance divides each feature by its standard deviation, and so needs summed squares.
    """

    def __init__(
        self, options: HeadOptions, types: Sequence[str], size: int, initializer: Any, groups: int = 1
    ) -> None:
        super().__init__(options, types)
        self.distance = options.distance
        self.groups = groups
        self.sums = self.add_weight((groups, self.width, size), "zeros", trainable=False)
        self.counts = self.add_weight((groups, self.width), "zeros", trainable=False)
        self.squares = None
        self._offsets = np.zeros(self.width, np.float32)
        if self.distance == "scaled":
            self.squares = self.add_weight((size,), "zeros", trainable=False)
            self._offsets += start_scores(self.tags, _START_PENALTY) + _OUTSIDE_SCORE * self._is_outside

    @classmethod
    def sizes_in(cls, weights: Mapping[str, np.ndarray]) -> dict[str, int]:
        return {"groups": len(weights["head/counts"])}

    def named_weights(self) -> dict[str, keras.Variable]:
        weights = {"head/sums": self.sums, "head/counts": self.counts}
        if self.squares is not None:
            weights["head/squares"] = self.squares
        return weights

    def set_examples(self, examples: Iterable[tuple[int, Sequence[Span], np.ndarray]]) -> None:
        """Makes the prototypes anew, from each example's group, spans and float32[words, size]."""
        sums = np.zeros(self.sums.shape)
        counts = np.zeros(self.counts.shape)
        squares = np.zeros(sums.shape[2])
        for group, spans, states in examples:
            gold = self.tags.encode(spans, len(states))
            np.add.at(sums[group], gold, states)
            np.add.at(counts[group], gold, 1)
            squares += np.square(states).sum(axis=0)
        self.sums.assign(sums)
        self.counts.assign(counts)
        if self.squares is not None:
            self.squares.assign(squares)

    def add_examples_of(self, earlier: "PrototypeHead") -> None:
        """Adds another head's sums and counts, group by group. This one must have all of its types and groups."""
        columns = list(map(self.tags.names.index, earlier.tags.names))
        for weight, added in ((self.sums, earlier.sums), (self.counts, earlier.counts)):
            values = weight.numpy()
            values[: earlier.groups, columns] += added.numpy()
            weight.assign(values)
        if self.squares is not None:
            self.squares.assign_add(earlier.squares)

    def episode_loss(
        self, states: tf.Tensor, targets: TagTargets, is_support: tf.Tensor, is_query: tf.Tensor, total: Callable
    ) -> tf.Tensor:
        """Returns the query words' loss under the prototypes of the support words.

        `states` is float32[batch * time, size], and the masks are bool[batch * time]. `total` sums over the devices.
        """
        gold = tf.reshape(targets.tags, [-1])
        members = tf.one_hot(tf.where(is_support, gold, -1), self.width)  # [words, tags]
        sums = total(tf.matmul(members, states, transpose_a=True))
        counts = total(tf.reduce_sum(members, axis=0))
        log_probabilities = self._log_probabilities(states, sums[None], counts[None])
        is_scored = is_query & (tf.gather(counts, gold) > 0)  # A tag with no prototype is not learned.
        return -tf.reduce_sum(tf.one_hot(tf.where(is_scored, gold, -1), self.width) * log_probabilities)

    def call(self, states: tf.Tensor) -> tf.Tensor:
        sums = self.sums.value
        counts = self.counts.value
        if self.squares is None:
            return self._log_probabilities(states, sums, counts)
        words = tf.reduce_sum(counts)
        variance = tf.maximum(self.squares.value / words - tf.square(tf.reduce_sum(sums, (0, 1)) / words), 1e-4)
        typical = tf.exp(tf.reduce_mean(tf.math.log(variance)))
        variance = (words * variance + _PRIOR_WORDS * typical) / (words + _PRIOR_WORDS)
        scale = tf.math.rsqrt(variance * (sums.shape[2] / _SHARPNESS))
        return self._log_probabilities(states * scale, sums * scale, counts)

    def _log_probabilities(self, states: tf.Tensor, sums: tf.Tensor, counts: tf.Tensor) -> tf.Tensor:
        """Averages the groups' softmax over negative distances. A group that lacks a tag uses its overall mean."""
        groups, tags, size = sums.shape
        sums = tf.where(counts[:, :, None] > 0, sums, tf.reduce_sum(sums, axis=0))
        counts = tf.where(counts > 0, counts, tf.reduce_sum(counts, axis=0))
        prototypes = tf.reshape(sums / tf.maximum(counts, 1.0)[:, :, None], [groups * tags, size])
        # The vectors have a large mean. Subtracting it changes no distance, and avoids cancellation in float32.
        centre = tf.stop_gradient(tf.reduce_sum(sums, axis=(0, 1)) / tf.maximum(tf.reduce_sum(counts), 1.0))
        states -= centre
        prototypes -= centre
        distances = (  # [words, 1] - [words, groups * tags] + [groups * tags]
            tf.reduce_sum(tf.square(states), axis=1, keepdims=True)
            - 2 * tf.matmul(states, prototypes, transpose_b=True)
            + tf.reduce_sum(tf.square(prototypes), axis=1)
        )
        if self.distance == "euclidean":
            distances = tf.sqrt(tf.maximum(distances, 1e-6))
        logits = self._offsets - tf.reshape(distances, [-1, groups, tags])
        logits = tf.nn.log_softmax(tf.where(counts > 0, logits, tf.stop_gradient(tf.reduce_min(logits)) + ABSENT))
        logits = tf.reduce_logsumexp(logits, axis=1) - tf.math.log(float(groups))
        return tf.where(counts[0] > 0, logits, ABSENT)
