"""The forward and backward algorithms in log space.

For each word and tag, a pass gives the log-sum of the scores of all paths before that word (forward) or after it
(backward). Each step subtracts its row's maximum, so the values stay small however long the text is.
"""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from tfner.chain.compiling import at, scan
from tfner.chain.tags import IMPOSSIBLE, TagSet, penalty

Propagate = Callable[[tf.Tensor], tf.Tensor]  # Carries a word's tag scores [batch, tags] over to the next word.


def constrain(tags: TagSet | None, logits: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    """Returns the logits with `IMPOSSIBLE` wherever `tags` forbids, and with 0 in the padding."""
    positions = tf.range(tf.shape(logits)[1])[None, :, None]  # [1, time, 1]
    last = lengths[:, None, None] - 1  # [batch, 1, 1]
    if tags is not None:
        illegal = (tf.equal(positions, 0) & ~tags.allowed_first) | (tf.equal(positions, last) & ~tags.allowed_last)
        logits = tf.where(illegal, IMPOSSIBLE, logits)
    return tf.where(positions <= last, tf.maximum(logits, IMPOSSIBLE), 0.0)


def constrain_transitions(tags: TagSet | None, transitions: tf.Tensor) -> tf.Tensor:
    return tf.where(True if tags is None else tags.allowed_transitions, tf.maximum(transitions, IMPOSSIBLE), IMPOSSIBLE)


def run_pass(logits: tf.Tensor, lengths: tf.Tensor, propagate: Propagate, *, reverse: bool = False) -> tf.Tensor:
    """Returns float32[batch, time, tags]: the score of the words before each word and tag, or after if `reverse`."""

    def step(incoming: tf.Tensor, position: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        continues = ((position > 0) & (position < lengths) if reverse else position + 1 < lengths)[:, None]
        scores = tf.where(continues, incoming + at(logits, position), 0.0)
        return tf.where(continues, propagate(scores - tf.reduce_max(scores, axis=1, keepdims=True)), 0.0), incoming

    return scan(step, tf.zeros_like(logits[:, 0]), logits, lengths, reverse=reverse)[1]


def crf_pass(logits: tf.Tensor, lengths: tf.Tensor, transitions: tf.Tensor, *, reverse: bool = False) -> tf.Tensor:
    """Runs a pass with a CRF's transitions. It is exact for any scores, but far slower than the scaled algorithm."""
    transitions = tf.transpose(transitions) if reverse else transitions

    def propagate(scores: tf.Tensor) -> tf.Tensor:
        return tf.reduce_logsumexp(scores[:, :, None] + transitions, axis=1)  # [batch, from, 1] + [from, to]

    return run_pass(logits, lengths, propagate, reverse=reverse)


def mask_pass(logits: tf.Tensor, lengths: tf.Tensor, tags: TagSet, *, reverse: bool = False) -> tf.Tensor:
    """Runs a pass with only the mask, in O(types) a word: a legal transition is between entities or within one."""
    leave = penalty(tags.allowed_last)
    enter = penalty(tags.allowed_first)
    stay_from = penalty(tags.with_prefix("BI"))
    stay_to = penalty(~tags.allowed_first)
    if reverse:
        leave, enter = enter, leave
        stay_from, stay_to = stay_to, stay_from
    type_ids = np.maximum(tags.type_ids, 0)

    def propagate(scores: tf.Tensor) -> tf.Tensor:
        between_entities = tf.reduce_logsumexp(scores + leave, axis=1, keepdims=True) + enter
        by_prefix = tf.reshape((scores + stay_from)[:, 1:], [-1, len(tags.prefixes), len(tags.types)])
        within_entity = tf.gather(tf.reduce_logsumexp(by_prefix, axis=1), type_ids, axis=1) + stay_to
        larger = tf.maximum(between_entities, within_entity)
        smaller = tf.minimum(between_entities, within_entity)
        return larger + tf.math.log(1 + tf.exp(smaller - larger))  # log1p is far slower.

    return run_pass(logits, lengths, propagate, reverse=reverse)
