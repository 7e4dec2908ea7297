"""The shortest encoder that keeps the contract: hashed word vectors, and a dense layer over three neighbouring words.

To start a new encoder, copy this file to tfner/models/encoders, and give `ENCODERS` a row like `KIND` below.
"""

from typing import NamedTuple

import keras
import tensorflow as tf

from tfner.models.encoders.base import Encoder, EncoderFiles
from tfner.models.encoders.kinds import DropoutOptions, EncoderKind
from tfner.text.batches import pad_rows
from tfner.text.windows import CONTEXT, plan_windows

KIND = EncoderKind("the minimal encoder", "tests.models.minimal_encoder:MinimalEncoder")
ROWS, SIZE = 4096, 16


class HashedFeatures(NamedTuple):
    ids: tf.Tensor  # int64[batch, time]
    lengths: tf.Tensor  # int32[batch]

    def paddable(self):
        """XLA needs static shapes, so it pads every field with zeros along every axis. That does no harm here."""
        return self


class HashedFeaturizer:
    tables = ()
    max_call_size = 8192  # Words, as each word has the size 1 in `windows`.

    def windows(self, words, lengths):
        return plan_windows(tf.ones_like(words, tf.int32), lengths, CONTEXT)

    def encode(self, words, lengths):
        return HashedFeatures(pad_rows(tf.strings.to_hash_bucket_fast(words, ROWS), lengths), lengths)


class MinimalEncoder(Encoder):
    def __init__(self, settings, seed):
        super().__init__()
        self.size, self.featurizer, self.rates = SIZE, HashedFeaturizer(), DropoutOptions.pick(settings)
        self.word_table = self.add_weight((ROWS, SIZE), keras.initializers.RandomUniform(-0.5, 0.5, seed))
        self.kernel = self.add_weight((3 * SIZE, SIZE), keras.initializers.GlorotUniform(seed + 1))
        self.built = True  # The weights exist, so Keras need not build the layer on its first call.

    @classmethod
    def create(cls, source, settings, word_counts):
        return cls(settings, settings["seed"])

    @classmethod
    def restore(cls, files, precision):
        return cls(files.manifest["model"], seed=0).with_saved_weights(files)

    def to_files(self):
        return EncoderFiles(settings=vars(self.rates), manifest={}, vocabulary={}, arrays={})

    def named_weights(self):
        return {"words": self.word_table, "kernel": self.kernel}

    def call(self, features, seed=None):
        time = tf.shape(features.ids)[1]
        is_word = tf.sequence_mask(features.lengths, time, tf.float32)[:, :, None]
        padded = tf.pad(tf.gather(self.word_table.value, features.ids) * is_word, [[0, 0], [1, 1], [0, 0]])
        hidden = tf.tanh(tf.concat([padded[:, at : at + time] for at in range(3)], axis=2) @ self.kernel.value)
        return hidden if seed is None else tf.nn.experimental.stateless_dropout(hidden, self.rates.output_dropout, seed)
