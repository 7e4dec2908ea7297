"""A model is an encoder, a head and a decoder."""

from collections.abc import Sequence

import keras
import tensorflow as tf

from tfner import chain
from tfner.models.bilstm import BiLstmEncoder
from tfner.models.decoder import Decoder
from tfner.models.options import ModelOptions
from tfner.text.vocabulary import Features, Vocabulary, pad_rows
from tfner.text.windows import over_windows


class Network(keras.Model):
    """Features to logits. The arguments are those of `BiLstmEncoder`, and the entity types."""

    def __init__(
        self, options: ModelOptions, types: Sequence[str], vocabulary: Vocabulary, tuned: int, seed: int = 0
    ) -> None:
        super().__init__()
        self.options, self.vocabulary, self.tuned = options, vocabulary, tuned
        self.tags = chain.TagSet(types, options.scheme)
        self.encoder = BiLstmEncoder(options, vocabulary, tuned, seed + 1)
        self.head = keras.layers.Dense(len(self.tags), kernel_initializer=keras.initializers.GlorotUniform(seed))
        self.head.build((None, options.lstm_size))
        self.decoder = Decoder(options.decoder, self.tags)
        self.built = True

    def named_weights(self) -> dict[str, keras.Variable]:
        """Every weight, under the name that it has in a model folder."""
        weights = {f"encoder/{name}": weight for name, weight in self.encoder.named_weights().items()}
        weights |= {"head/kernel": self.head.kernel, "head/bias": self.head.bias}
        if self.decoder.transitions is not None:
            weights["decoder/transitions"] = self.decoder.transitions
        return weights

    def call(self, features: Features, seed: tf.Tensor | None = None) -> tf.Tensor:
        hidden = self.encoder(features, seed=seed)
        # One matrix product, where a 3-D input would get one for each row.
        logits = self.head(tf.reshape(hidden, [-1, self.options.lstm_size]))
        return tf.reshape(logits, [tf.shape(hidden)[0], tf.shape(hidden)[1], len(self.tags)])

    def entities(self, words: tf.Tensor, lengths: tf.Tensor, temperature: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The spans and scores of texts given as string[words] end to end. Each text is decoded whole."""
        logits = over_windows(lambda *rows: self(self.vocabulary.encode(*rows)), words, lengths, len(self.tags))
        return self.decoder.entities(pad_rows(logits, lengths), lengths, temperature)
