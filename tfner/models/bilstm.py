"""The encoder of Lester et al. (2020): word vectors and a character CNN, read by a BiLSTM."""

import keras
import tensorflow as tf

from tfner.models.lstm import BidirectionalLstm
from tfner.models.options import ModelOptions
from tfner.text.vocabulary import PADDING_CHARACTER, UNKNOWN_WORD, Features, Vocabulary


class BiLstmEncoder(keras.layers.Layer):
    """Features to float32[batch, time, lstm_size].

    Word vectors are in two tables, which start at zero. `tuned_words` has the unknown word and the training words, and
    `frozen_words` has the rest of the pre-trained vocabulary, which no step or checkpoint then has to touch.

    Args:
        options: Sizes and dropout rates.
        vocabulary: Its training words come first.
        tuned: How many training words there are.
        seed: For the other initial weights.
    """

    def __init__(self, options: ModelOptions, vocabulary: Vocabulary, tuned: int, seed: int) -> None:
        super().__init__()
        self.options, self.vocabulary, self.size = options, vocabulary, options.lstm_size
        filters, frozen = options.char_filters, len(vocabulary.words) - tuned
        self.tuned_words = self.add_weight((1 + tuned, options.word_size), "zeros", name="tuned_words")
        self.frozen_words = self.add_weight((frozen, options.word_size), "zeros", name="frozen_words", trainable=False)

        bound = (3 / options.char_size) ** 0.5
        uniform = keras.initializers.RandomUniform(-bound, bound, seed)
        glorot = keras.initializers.GlorotUniform(seed + 1)
        self.characters = self.add_weight((2 + len(vocabulary.characters), options.char_size), uniform)
        self.char_kernel = self.add_weight((options.char_width, options.char_size, filters), glorot)
        self.char_bias = self.add_weight((filters,), "zeros")
        self.skip_kernel = self.add_weight((filters, filters), keras.initializers.GlorotUniform(seed + 2))
        self.skip_bias = self.add_weight((filters,), "zeros")

        inputs = [options.word_size + filters] + [options.lstm_size] * (options.lstm_layers - 1)
        self.lstms = [BidirectionalLstm(size, options.lstm_size, seed + 3 + 2 * i) for i, size in enumerate(inputs)]
        self.built = True

    @property
    def word_table(self) -> keras.Variable:
        return self.tuned_words

    def named_weights(self) -> dict[str, keras.Variable]:
        own = ("tuned_words", "frozen_words", "characters", "char_kernel", "char_bias", "skip_kernel", "skip_bias")
        return {name: getattr(self, name) for name in own} | {
            f"lstm_{index}/{name}": weight
            for index, lstm in enumerate(self.lstms)
            for name, weight in lstm.named_weights().items()
        }

    def call(self, features: Features, seed: tf.Tensor | None = None) -> tf.Tensor:
        """`seed` is int64[2] in training, where it alone decides what is dropped, and None in tagging."""
        options = self.options
        seeds = iter([] if seed is None else tf.unstack(tf.random.split(seed, 2 + options.lstm_layers)))

        def dropout(values: tf.Tensor, rate: float) -> tf.Tensor:
            return values if seed is None else tf.nn.experimental.stateless_dropout(values, rate, next(seeds))

        ids = features.word_ids
        if seed is not None:
            dropped = tf.random.stateless_uniform(tf.shape(ids), next(seeds)) < options.word_dropout
            ids = tf.where(dropped, UNKNOWN_WORD, ids)
        hidden = tf.concat([self._look_up(ids), tf.gather(self._spell(features.spellings), features.spelling_ids)], 2)
        for lstm in self.lstms:
            hidden = lstm(dropout(hidden, options.dropout), features.lengths)
        return dropout(hidden, options.output_dropout)

    def _look_up(self, ids: tf.Tensor) -> tf.Tensor:
        first_frozen = self.tuned_words.shape[0]
        tuned = tf.gather(self.tuned_words.value, tf.minimum(ids, first_frozen - 1))
        if not self.frozen_words.shape[0]:
            return tuned
        frozen = tf.gather(self.frozen_words.value, tf.maximum(ids - first_frozen, 0))
        return tf.where((ids < first_frozen)[:, :, None], tuned, frozen)

    def _spell(self, spellings: tf.Tensor) -> tf.Tensor:
        """float32[words, filters], whatever the padding's width."""
        is_character = (spellings != PADDING_CHARACTER)[:, :, None]
        vectors = tf.where(is_character, tf.gather(self.characters.value, spellings), 0.0)
        # A convolution, as one matrix product: that needs no kernel set-up for each new shape.
        width, length = self.options.char_width, tf.shape(spellings)[1]
        padded = tf.pad(vectors, [[0, 0], [width // 2, width // 2], [0, 0]])
        patches = tf.concat([padded[:, offset : offset + length] for offset in range(width)], axis=2)
        responses = tf.tensordot(patches, tf.reshape(self.char_kernel, [-1, self.options.char_filters]), 1)
        pooled = tf.tanh(tf.reduce_max(tf.where(is_character, responses, -1e4), axis=1) + self.char_bias)
        return pooled + tf.nn.relu(pooled @ self.skip_kernel + self.skip_bias)
