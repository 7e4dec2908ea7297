"""The loss of pre-training with names. It has no op whose shape depends on values, so XLA can compile it."""

from typing import Any, NamedTuple

import tensorflow as tf

from tfner.models.encoders.base import Encoder
from tfner.models.heads import ABSENT
from tfner.models.names_head import NamesHead
from tfner.training.names.tasks import NameTargets

# The weights of the other terms, beside that of the gold tags. They were chosen on dev sentences.
_CASE, _STUDENT_CASE, _TEACHER_LOGITS, _TEACHER_STATES = 1.5, 1.0, 0.5, 300.0
_TEMPERATURE = 2.0  # Softens the teacher's logits.


class Reader(NamedTuple):
    """An encoder with its names' head."""

    encoder: Encoder
    head: NamesHead

    def __call__(self, features: Any, vectors: tf.Tensor, seed: tf.Tensor | None) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the states and the logits of BIO tags, for features that have all words in one row."""
        states = self.encoder(features, seed=seed)[0]
        kernel, bias = self.head.fold(vectors)
        return states, states @ kernel + bias


def names_losses(
    student: tuple[tf.Tensor, tf.Tensor], teacher: tuple[tf.Tensor, tf.Tensor] | None, targets: NameTargets
) -> tf.Tensor:
    """Returns the terms of the loss, each summed over the words, given what a `Reader` returns."""
    is_word = tf.cast(targets.rows > 0, tf.float32)
    tags = targets.types + tf.where(targets.is_inner, tf.size(targets.names), 0)
    offered = _gather(targets.offered, targets.rows)
    allowed = tf.concat([tf.ones_like(offered[:, :1]), offered, offered], axis=1)
    states, logits = _standardise(student[0], is_word), tf.where(allowed, student[1], ABSENT)
    gold = tf.one_hot(tags, tf.shape(logits)[1])

    # A re-cased word is pulled to the states of the word that it copies, so that one probe serves both.
    distances = tf.reduce_sum(tf.square(states - tf.stop_gradient(_gather(states, targets.originals))), axis=1)
    terms = [
        -tf.reduce_sum(is_word[:, None] * gold * tf.nn.log_softmax(logits)),
        (_CASE if teacher is None else _STUDENT_CASE) * tf.reduce_sum(tf.where(targets.originals > 0, distances, 0.0)),
    ]
    if teacher is not None:
        soft = tf.nn.log_softmax(tf.where(allowed, tf.stop_gradient(teacher[1]) / _TEMPERATURE, ABSENT))
        imitation = tf.reduce_sum(is_word[:, None] * tf.exp(soft) * (soft - tf.nn.log_softmax(logits / _TEMPERATURE)))
        # A probe sees only the products of words' states, so the student learns the teacher's, whatever its own size.
        theirs = tf.stop_gradient(_standardise(teacher[0], is_word))
        gaps = tf.matmul(states, states, transpose_b=True) - tf.matmul(theirs, theirs, transpose_b=True)
        terms.append(_TEACHER_LOGITS * _TEMPERATURE**2 * imitation)
        terms.append(_TEACHER_STATES * tf.reduce_sum(tf.square(gaps)) / tf.reduce_sum(is_word))
    return tf.stack(terms)


def _standardise(states: tf.Tensor, is_word: tf.Tensor) -> tf.Tensor:
    """Centres and scales each feature as the probe does, so that a word's states have a length of about 1."""
    share = is_word[:, None] / tf.reduce_sum(is_word)
    centred = (states - tf.reduce_sum(share * states, axis=0)) * is_word[:, None]
    return centred * tf.math.rsqrt((tf.reduce_sum(share * tf.square(centred), axis=0) + 1e-4) * states.shape[1])


def _gather(rows: tf.Tensor, numbers: tf.Tensor) -> tf.Tensor:
    """Returns the rows with these numbers, which count from 1. The number 0 gives a row of zeros."""
    found = tf.gather(rows, tf.maximum(numbers - 1, 0))
    return tf.where(numbers[..., None] > 0, found, tf.zeros_like(found))
