"""The head that reads the names of types, and its loss in pre-training.

For given names it folds into a linear head, so no tagger contains it.
"""

from collections.abc import Mapping

import keras
import numpy as np
import tensorflow as tf

from tfner.chain import TagSet
from tfner.heads.name_targets import NameTargets
from tfner.heads.tags import ABSENT

# The weights of the loss's other terms, beside that of the gold tags. They were chosen on dev sentences.
_CASE = 1.5
_STUDENT_CASE = 1.0
_TEACHER_LOGITS = 0.5
_TEACHER_STATES = 300.0
_TEMPERATURE = 2.0  # Softens the teacher's logits.


class NamesHead(keras.layers.Layer):
    """Projects a word's states into the space of the names' vectors, where a type's logit is a product.

    A small network corrects each name's vector, once for an entity's first word and once for its other words. O, B and
    I each add a term that does not depend on the name.
    """

    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        super().__init__()
        self._weights = {name: keras.Variable(weights[name], name=name) for name in sorted(weights)}
        self.built = True

    @classmethod
    def create(cls, size: int, name_size: int, seed: int) -> "NamesHead":
        """Makes an untrained head, for words' states of `size` and names' vectors of `name_size`."""
        random = np.random.default_rng(seed)
        inner = 2 * name_size
        weights = {
            "projection": random.normal(0, 0.01, (size, name_size)),
            "projection_bias": np.zeros(name_size),
            "prefixes": np.zeros((size, 3)),
            "prefixes_bias": np.array([4.0, 0.0, 0.0]),  # Most words are O.
            "up": random.normal(0, 1, (name_size, inner)),
            "up_bias": np.zeros(inner),
            "down": np.zeros((inner, 2 * name_size)),
        }
        return cls({name: array.astype(np.float32) for name, array in weights.items()})

    def named_weights(self) -> dict[str, keras.Variable]:
        return dict(self._weights)

    def call(self, states: tf.Tensor, vectors: tf.Tensor) -> tf.Tensor:
        """Returns the logits of BIO tags, for float32[words, size] and the names' float32[names, name size]."""
        matrix = self._fold(vectors)
        return states @ matrix[:-1] + matrix[-1]

    def _fold(self, vectors: tf.Tensor) -> tf.Tensor:
        """Returns a linear head with BIO tags: float32[size + 1, tags], whose last row is the bias."""
        weights = {name: tf.convert_to_tensor(weight.value) for name, weight in self._weights.items()}
        inner = tf.nn.relu(vectors @ weights["up"] + weights["up_bias"])
        corrections = tf.split(inner @ weights["down"] * inner.shape[1] ** -0.5, 2, axis=1)
        # One more row holds the biases: [size + 1, name size] and [size + 1, 3].
        projection, prefixes = (
            tf.concat([weights[name], weights[f"{name}_bias"][None]], axis=0) for name in ("projection", "prefixes")
        )
        outside, *terms = tf.split(prefixes, 3, axis=1)
        blocks = [
            tf.matmul(projection, vectors + correction, transpose_b=True) + term
            for correction, term in zip(corrections, terms, strict=True)
        ]
        return tf.concat([outside, *blocks], axis=1)

    def fold_for(self, vectors: np.ndarray, tags: TagSet) -> np.ndarray:
        """Like `_fold`, for any scheme. There is a vector for each of the tags' types."""
        matrix = self._fold(tf.constant(vectors)).numpy()
        first = 1 + tags.type_ids
        inner = np.where(first > 0, first + len(tags.types), 0)
        if tags.scheme == "io":
            return (matrix[:, first] + matrix[:, inner]) / 2
        return matrix[:, np.where(tags.allowed_first, first, inner)]


def names_losses(
    student: tuple[tf.Tensor, tf.Tensor], teacher: tuple[tf.Tensor, tf.Tensor] | None, targets: NameTargets
) -> tf.Tensor:
    """Returns the terms of the loss, each summed over the words, given the states and the logits of each model."""
    tags = targets.types + tf.where(targets.is_inner, tf.shape(targets.offered)[1], 0)
    allowed = tf.concat([tf.ones_like(targets.is_inner)[:, None], targets.offered, targets.offered], axis=1)
    states = _standardise(student[0])
    logits = tf.where(allowed, student[1], ABSENT)

    # A re-cased word is pulled to the states of the word that it copies, so that one probe serves both.
    distances = tf.square(states - tf.stop_gradient(tf.gather(states, targets.originals)))
    terms = [
        tf.reduce_sum(tf.nn.sparse_softmax_cross_entropy_with_logits(tags, logits)),
        (_CASE if teacher is None else _STUDENT_CASE) * tf.reduce_sum(distances),
    ]
    if teacher is not None:
        soft = tf.nn.log_softmax(tf.where(allowed, tf.stop_gradient(teacher[1]) / _TEMPERATURE, ABSENT))
        imitation = tf.reduce_sum(tf.exp(soft) * (soft - tf.nn.log_softmax(logits / _TEMPERATURE)))
        # A probe sees only the products of words' states, so the student learns the teacher's, whatever its own size.
        theirs = tf.stop_gradient(_standardise(teacher[0]))
        gaps = tf.matmul(states, states, transpose_b=True) - tf.matmul(theirs, theirs, transpose_b=True)
        terms.append(_TEACHER_LOGITS * _TEMPERATURE**2 * imitation)
        terms.append(_TEACHER_STATES * tf.reduce_sum(tf.reduce_mean(tf.square(gaps), axis=1)))
    return tf.stack(terms)


def _standardise(states: tf.Tensor) -> tf.Tensor:
    """Centres and scales each feature as the probe does, so that a word's states have a length of about 1."""
    centred = states - tf.reduce_mean(states, axis=0)
    return centred * tf.math.rsqrt((tf.reduce_mean(tf.square(centred), axis=0) + 1e-4) * states.shape[1])
