"""What the heads that give each word a tag have in common, and the linear one among them."""

import functools
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfner import chain
from tfner.chain.compiling import using_xla
from tfner.chain.viterbi import greedy_decode
from tfner.corpus.schemes import Span
from tfner.heads.base import EXCLUDED, Head
from tfner.heads.calibration import Calibration
from tfner.heads.kinds import HeadOptions

ABSENT = -1e4  # The logit of a tag that cannot be given. It is finite, so that no loss becomes NaN.
_MAX_PLAIN_CRF_TAGS = 64  # A CRF with more is worth compiling.


class TagTargets(NamedTuple):
    tags: Any  # int32[words]
    allowed: Any  # bool[words, tags]: the tags of the word's own corpus.


class TagHead(Head):
    """Its outputs are a logit for each tag, and it has all four decoders.

    A CRF has learned `transitions`, and a constrained decoder allows only the legal sequences of tags.
    """

    def __init__(self, options: HeadOptions, types: Sequence[str]) -> None:
        super().__init__(types)
        self.tags = chain.TagSet(types, options.scheme)
        self.width = len(self.tags)
        self.target_specs = TagTargets(tf.TensorSpec([None], tf.int32), tf.TensorSpec([None, self.width], tf.bool))
        self.transitions = self.add_weight((self.width, self.width), "zeros") if options.is_crf else None
        self.is_slow_without_xla = options.is_crf and self.width > _MAX_PLAIN_CRF_TAGS
        self._legal = self.tags if options.decoder in ("constrained", "crf") else None
        self._is_outside = self.tags.with_prefix("O")

    def targets(self, spans: Sequence[Span], length: int, types: frozenset[str]) -> TagTargets:
        allowed = np.broadcast_to(tags_of(self.tags, types), (length, self.width))
        return TagTargets(np.array(self.tags.encode(spans, length)), allowed)

    def loss(self, outputs: tf.Tensor, targets: TagTargets, lengths: tf.Tensor) -> tf.Tensor:
        """Returns the negative log-likelihood of the tags."""
        logits = tf.where(targets.allowed, outputs, ABSENT)
        if self.transitions is not None:
            likelihoods, _ = chain.crf_log_likelihood(logits, targets.tags, lengths, self.transitions, tags=self._legal)
            return -tf.reduce_sum(likelihoods)
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(targets.tags, logits)
        return tf.reduce_sum(tf.where(tf.sequence_mask(lengths, tf.shape(logits)[1]), losses, 0.0))

    def exclude(self, outputs: tf.Tensor, is_excluded: tf.Tensor, crossing_types: Collection[str] = ()) -> tf.Tensor:
        allowed = tags_of(self.tags, frozenset(crossing_types)) & self.tags.with_prefix("OI")
        return tf.where(~is_excluded[:, None] | allowed, outputs, EXCLUDED)

    def favour_entities(self, outputs: tf.Tensor, amounts: tf.Tensor) -> tf.Tensor:
        return outputs - amounts[:, None] * self._is_outside.astype(np.float32)

    def decode(
        self, outputs: tf.Tensor, lengths: tf.Tensor, calibration: Calibration, *, xla: bool
    ) -> tuple[tf.Tensor, tf.Tensor]:
        temperature, outside_bias = calibration
        biased = outputs + outside_bias * self._is_outside.astype(np.float32)
        with using_xla(xla):
            if self.transitions is not None:
                path, _ = chain.crf_decode(biased, self.transitions, lengths, tags=self._legal)
            elif self._legal is not None:
                path = chain.constrained_decode(biased, lengths, self._legal)
            else:
                path = greedy_decode(biased, lengths)
            spans = chain.decode_spans(path, lengths, self.tags)
            transitions = self._transitions_at(temperature)
            return spans, chain.span_probability(outputs / temperature, lengths, self.tags, spans, transitions)

    def probabilities(self, outputs: tf.Tensor, lengths: tf.Tensor, temperature: tf.Tensor) -> tf.Tensor:
        """Returns the marginals among the sequences that the decoder allows. They are a teacher's soft labels."""
        if self._legal is None and self.transitions is None:
            return tf.nn.softmax(outputs / temperature)
        return chain.marginals(outputs / temperature, lengths, self._legal, self._transitions_at(temperature))

    def _transitions_at(self, temperature: tf.Tensor) -> tf.Tensor | None:
        return None if self.transitions is None else self.transitions / temperature

    def soft_loss(self, outputs: tf.Tensor, soft_labels: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        """Returns the cross-entropy with float32[batch, time, tags], summed over the words."""
        is_word = tf.sequence_mask(lengths, tf.shape(outputs)[1])[:, :, None]
        return -tf.reduce_sum(tf.where(is_word, soft_labels, 0.0) * tf.nn.log_softmax(outputs))

    def as_soft_labels(self, spans: Sequence[Span], length: int) -> np.ndarray:
        """Returns the soft labels of a teacher that is sure of these spans."""
        return np.equal.outer(self.tags.encode(spans, length), np.arange(self.width)).astype(np.float16)

    def has_entity(self, soft_labels: np.ndarray) -> bool:
        return soft_labels.argmax(axis=1).any()


class LinearHead(TagHead):
    def __init__(self, options: HeadOptions, types: Sequence[str], size: int, initializer: Any) -> None:
        super().__init__(options, types)
        self.kernel = self.add_weight((size, self.width), initializer)
        self.bias = self.add_weight((self.width,), "zeros")

    def named_weights(self) -> dict[str, keras.Variable]:
        weights = {"head/kernel": self.kernel, "head/bias": self.bias}
        if self.transitions is not None:
            weights["decoder/transitions"] = self.transitions
        return weights

    def call(self, states: tf.Tensor) -> tf.Tensor:
        return tf.nn.bias_add(states @ self.kernel.value, self.bias.value)

    def assign(self, matrix: np.ndarray) -> None:
        """Takes float32[size + 1, tags], whose last row is the bias."""
        self.kernel.assign(matrix[:-1])
        self.bias.assign(matrix[-1])

    def matrix_for(self, wider: "LinearHead") -> np.ndarray:
        """Returns what `wider.assign` would take to give this head's types as its first ones, and no others."""
        matrix = np.zeros((self.kernel.shape[0] + 1, wider.width), np.float32)
        matrix[-1] = ABSENT
        matrix[:, wider.tags.type_ids < len(self.types)] = np.vstack([self.kernel, self.bias])
        return matrix

    def penalise_starts(self, penalty: float) -> None:
        self.bias.assign(self.bias.numpy() + start_scores(self.tags, penalty))


@functools.lru_cache(16)
def tags_of(tags: chain.TagSet, types: frozenset[str]) -> np.ndarray:
    """Returns bool[tags]: O, and the tags of these types."""
    return np.isin(tags.type_ids, [-1, *map(tags.types.index, types)])


def start_scores(tags: chain.TagSet, penalty: float) -> np.ndarray:
    """Returns float32[tags] to add to logits. They favour continuing an entity, which per-word scores underrate."""
    if tags.scheme == "io":  # No tag marks a start.
        return np.zeros(len(tags), np.float32)
    return (penalty * (tags.with_prefix("IE") / 3 - tags.with_prefix("BS"))).astype(np.float32)
