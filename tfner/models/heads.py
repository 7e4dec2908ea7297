"""The two heads, from float32[words, size] to a logit for each tag."""

import keras
import tensorflow as tf

ABSENT = -1e4  # The logit of a tag that is out of the question. It is finite, so that no loss becomes NaN.


class LinearHead(keras.layers.Layer):
    def __init__(self, size: int, tags: int, initializer: keras.initializers.Initializer) -> None:
        super().__init__()
        self.kernel = self.add_weight((size, tags), initializer)
        self.bias = self.add_weight((tags,), "zeros")
        self.built = True

    def named_weights(self) -> dict[str, keras.Variable]:
        return {"kernel": self.kernel, "bias": self.bias}

    def call(self, hidden: tf.Tensor) -> tf.Tensor:
        return tf.nn.bias_add(hidden @ self.kernel.value, self.bias.value)


class PrototypeHead(keras.layers.Layer):
    """A tag's prototype is the mean state of its example words. Each group of examples has prototypes of its own.

    The head keeps sums and counts, so that more examples can be added without the earlier ones.
    """

    def __init__(self, size: int, tags: int, groups: int, distance: str) -> None:
        super().__init__()
        self.distance = distance
        self.sums = self.add_weight((groups, tags, size), "zeros", trainable=False)
        self.counts = self.add_weight((groups, tags), "zeros", trainable=False)
        self.built = True

    def named_weights(self) -> dict[str, keras.Variable]:
        return {"sums": self.sums, "counts": self.counts}

    def call(self, hidden: tf.Tensor) -> tf.Tensor:
        return self.log_probabilities(hidden, self.sums.value, self.counts.value)

    def log_probabilities(self, hidden: tf.Tensor, sums: tf.Tensor, counts: tf.Tensor) -> tf.Tensor:
        """The mean of the groups' softmax over negative distances. A group that lacks a tag borrows from all."""
        groups, tags, size = sums.shape
        sums = tf.where(counts[:, :, None] > 0, sums, tf.reduce_sum(sums, axis=0))
        counts = tf.where(counts > 0, counts, tf.reduce_sum(counts, axis=0))
        prototypes = tf.reshape(sums / tf.maximum(counts, 1.0)[:, :, None], [groups * tags, size])
        # States have a large common part. Taking it out changes no distance, and spares float32 most of the cancelling.
        centre = tf.stop_gradient(tf.reduce_sum(sums, axis=(0, 1)) / tf.maximum(tf.reduce_sum(counts), 1.0))
        hidden, prototypes = hidden - centre, prototypes - centre
        distances = (  # [words, 1] - [words, groups * tags] + [groups * tags]
            tf.reduce_sum(tf.square(hidden), axis=1, keepdims=True)
            - 2 * tf.matmul(hidden, prototypes, transpose_b=True)
            + tf.reduce_sum(tf.square(prototypes), axis=1)
        )
        if self.distance == "euclidean":
            distances = tf.sqrt(tf.maximum(distances, 1e-6))
        logits = -tf.reshape(distances, [-1, groups, tags])
        logits = tf.nn.log_softmax(tf.where(counts > 0, logits, tf.stop_gradient(tf.reduce_min(logits)) + ABSENT))
        logits = tf.reduce_logsumexp(logits, axis=1) - tf.math.log(float(groups))
        return tf.where(counts[0] > 0, logits, ABSENT)
