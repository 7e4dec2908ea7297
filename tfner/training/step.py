"""One training step: the loss, its clipped gradient and the update."""

import keras
import tensorflow as tf

from tfner.models.network import Network
from tfner.text.vocabulary import Features
from tfner.training.options import TrainOptions

_MOMENTUM = 0.9


class Step:
    """Word vectors have an optimizer of their own. Beside Adam it is plain SGD, which touches only a batch's rows."""

    def __init__(self, network: Network, options: TrainOptions) -> None:
        self._network, self._options = network, options
        table = network.encoder.tuned_words
        self._weights = [table, *(weight for weight in network.trainable_weights if weight is not table)]
        if options.optimizer == "adam":
            self._optimizers = keras.optimizers.SGD(), keras.optimizers.Adam()
        else:
            self._optimizers = keras.optimizers.SGD(momentum=_MOMENTUM), keras.optimizers.SGD(momentum=_MOMENTUM)
        self._optimizers[0].build(self._weights[:1])
        self._optimizers[1].build(self._weights[1:])

    @property
    def state(self) -> list[keras.Variable]:
        """Every variable that a step changes."""
        return [*self._weights, *(variable for optimizer in self._optimizers for variable in optimizer.variables)]

    def __call__(self, features: Features, gold: tf.Tensor, progress: tf.Tensor) -> tf.Tensor:
        """Returns the batch's summed loss. `progress` runs from 0 to 1 over the planned epochs."""
        network, options = self._network, self._options
        word_optimizer, optimizer = self._optimizers
        seed = tf.stack([tf.constant(options.seed, tf.int64), tf.cast(optimizer.iterations, tf.int64)])
        with tf.GradientTape() as tape:
            total = network.decoder.total_loss(network(features, seed=seed), gold, features.lengths)
            # The nominal size, not this batch's, so that a word weighs the same in every batch.
            loss = total / options.batch_size
        by_word, *others = tape.gradient(loss, self._weights)

        # A word's rows are summed first: the norm needs that, and the update then has one order.
        words, rows = tf.unique(by_word.indices)
        summed = tf.math.unsorted_segment_sum(by_word.values, rows, tf.size(words))
        (summed, *others), _ = tf.clip_by_global_norm([summed, *map(tf.convert_to_tensor, others)], options.clip_norm)

        scale = 1 - progress if options.schedule == "linear" else 1.0
        word_optimizer.learning_rate.assign(options.word_learning_rate * scale)
        optimizer.learning_rate.assign(options.learning_rate * scale)
        word_optimizer.apply([tf.IndexedSlices(summed, words, by_word.dense_shape)], self._weights[:1])
        optimizer.apply(others, self._weights[1:])
        return total
