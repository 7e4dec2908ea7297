"""The encoder of Lester et al. (2020): word vectors and a character CNN, read by a BiLSTM."""

import dataclasses
from collections import Counter
from collections.abc import Sequence

import keras
import tensorflow as tf

from tfner.core.model_folder import ModelFiles
from tfner.core.settings import Settings
from tfner.core.vectors import select
from tfner.models.arithmetic.elementwise import dropout
from tfner.models.encoders.base import Encoder, EncoderFiles
from tfner.models.encoders.bilstm_vocabulary import build_vocabulary
from tfner.models.encoders.kinds import BiLstmOptions, DropoutOptions
from tfner.models.encoders.lstm import BidirectionalLstm
from tfner.pretrained.word_vectors import VectorFiles
from tfner.text.hash_buckets import HashBuckets
from tfner.text.word_ids import PADDING_CHARACTER, UNKNOWN_WORD, WordFeatures, WordFeaturizer

_WORD_BUCKETS = "slots/words"  # The names of these arrays in a model folder.
_CHARACTER_BUCKETS = "slots/characters"


class BiLstmEncoder(Encoder):
    """Keeps its word vectors in up to three tables.

    `tuned_words` has the unknown word and the `tuned` training words that the featurizer lists first. `frozen_words`
    has the rest of the pre-trained vocabulary, so that no step or checkpoint has to touch it. If the featurizer has
    buckets for words, it lists no training word, and each word's row of `hashed_words` is added to its vector.
    """

    featurizer: WordFeaturizer
    trains_words_by_sgd = True

    def __init__(self, settings: Settings, featurizer: WordFeaturizer, tuned: int, seed: int) -> None:
        super().__init__()
        options = BiLstmOptions.pick(settings)
        self.options = options
        self._tuned = tuned
        self.rates = DropoutOptions.pick(settings)
        self.featurizer = featurizer
        self.size = options.lstm_size
        filters = options.char_filters
        frozen = len(featurizer.words) - tuned
        self.tuned_words = self.add_weight((1 + tuned, options.word_size), "zeros", name="tuned_words")
        self.frozen_words = self.add_weight((frozen, options.word_size), "zeros", name="frozen_words", trainable=False)
        buckets = featurizer.word_buckets
        self.hashed_words = self.add_weight((buckets.row_count, options.word_size), "zeros") if buckets else None
        self.word_table = self.tuned_words if self.hashed_words is None else self.hashed_words

        bound = (3 / options.char_size) ** 0.5
        uniform = keras.initializers.RandomUniform(-bound, bound, seed)
        glorot = keras.initializers.GlorotUniform(seed + 1)
        self.characters = self.add_weight((featurizer.character_count, options.char_size), uniform)
        self.char_kernel = self.add_weight((options.char_width, options.char_size, filters), glorot)
        self.char_bias = self.add_weight((filters,), "zeros")
        self.skip_kernel = self.add_weight((filters, filters), keras.initializers.GlorotUniform(seed + 2))
        self.skip_bias = self.add_weight((filters,), "zeros")

        inputs = [options.word_size + filters] + [options.lstm_size] * (options.lstm_layers - 1)
        self.lstms = [BidirectionalLstm(size, options.lstm_size, seed + 3 + 2 * i) for i, size in enumerate(inputs)]
        self.built = True

    @classmethod
    def create(cls, source: VectorFiles, settings: Settings, word_counts: Counter[str]) -> "BiLstmEncoder":
        featurizer, tuned, listed, hashed, seed = build_vocabulary(source.take(), settings, word_counts)
        encoder = cls({**settings, "word_size": listed.shape[1]}, featurizer, tuned, seed + 1)
        encoder.tuned_words.assign(listed[: 1 + tuned])
        encoder.frozen_words.assign(listed[1 + tuned :])
        if hashed is not None:
            encoder.word_table.assign(hashed)
        encoder.head_initializer = keras.initializers.GlorotUniform(seed)
        return encoder

    @classmethod
    def restore(cls, files: ModelFiles, precision: str) -> "BiLstmEncoder":
        lists = files.vocabulary
        arrays = files.weights
        words = lists["tuned"] + lists["frozen"]
        if _WORD_BUCKETS in arrays:
            featurizer = WordFeaturizer(
                words, HashBuckets(arrays[_CHARACTER_BUCKETS]), HashBuckets(arrays[_WORD_BUCKETS])
            )
        else:
            featurizer = WordFeaturizer(words, lists["characters"])
        return cls(files.manifest["model"], featurizer, len(lists["tuned"]), seed=0).with_saved_weights(files)

    def to_files(self) -> EncoderFiles:
        settings = dataclasses.asdict(self.options) | dataclasses.asdict(self.rates)
        words = self.featurizer.words
        characters = self.featurizer.characters
        buckets = self.featurizer.word_buckets
        lists = {"tuned": list(words[: self._tuned]), "frozen": list(self.pretrained_words())}
        if buckets and isinstance(characters, HashBuckets):
            return EncoderFiles(settings, {}, lists, {_WORD_BUCKETS: buckets.rows, _CHARACTER_BUCKETS: characters.rows})
        return EncoderFiles(settings, {}, {**lists, "characters": characters}, {})

    def prepare_training(self, *, dtype: tf.DType, static_shapes: bool, save_memory: bool) -> None:
        for lstm in self.lstms:
            lstm.fused = not static_shapes

    def pretrained_words(self) -> Sequence[str]:
        return self.featurizer.words[self._tuned :]

    def named_weights(self) -> dict[str, keras.Variable]:
        tables = ("tuned_words", "frozen_words", "hashed_words", "characters")
        names = (*tables, "char_kernel", "char_bias", "skip_kernel", "skip_bias")
        weights = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        for index, lstm in enumerate(self.lstms):
            weights |= {f"lstm_{index}/{name}": weight for name, weight in lstm.named_weights().items()}
        return weights

    def call(self, features: WordFeatures, seed: tf.Tensor | None = None) -> tf.Tensor:
        if seed is None:
            return self._encode_for_tagging(features)
        word_seed, *layer_seeds, output_seed = tf.unstack(tf.random.split(seed, 2 + len(self.lstms)))
        spelled = tf.gather(self._character_cnn(features.spellings), features.places)
        hidden = tf.concat([self._training_vectors(features, word_seed), spelled], axis=2)
        for lstm, layer_seed in zip(self.lstms, layer_seeds, strict=True):
            hidden = lstm(dropout(hidden, self.rates.dropout, layer_seed), features.lengths)
        return dropout(hidden, self.rates.output_dropout, output_seed)

    def _training_vectors(self, features: WordFeatures, seed: tf.Tensor) -> tf.Tensor:
        """Returns the word vectors, float32[batch, time, word_size], with word dropout.

        In tagging, an unseen word gets some other word's hashed row (see `text.hash_buckets`). For the model to learn
        that, training gives a random row to a word without one, and half of the time to a word that occurs once.
        """
        ids = tf.gather(features.word_ids, features.places)
        is_dropped = tf.random.stateless_uniform(tf.shape(ids), seed) < self.options.word_dropout
        vectors = self._look_up(tf.where(is_dropped, UNKNOWN_WORD, ids))
        if self.hashed_words is None:
            return vectors
        coins = tf.random.stateless_uniform(tf.shape(ids), tf.random.fold_in(seed, 0), 0, 2, tf.int32)
        row_count = self.hashed_words.shape[0]
        decoys = tf.random.stateless_uniform(tf.shape(ids), tf.random.fold_in(seed, 1), 0, row_count, tf.int32)
        is_new = tf.gather(features.counts, features.places) <= coins  # Each coin is 0 or 1.
        rows = tf.where(is_new, decoys, tf.gather(features.hashed_rows, features.places))
        hashed = tf.gather(self.hashed_words.value, rows)
        hashed = tf.where(is_new[:, :, None], tf.stop_gradient(hashed), hashed)
        return vectors + tf.where(is_dropped[:, :, None], 0.0, hashed)

    def _encode_for_tagging(self, features: WordFeatures) -> tf.Tensor:
        """Computes the first layer's input once for each distinct word, which dropout would not allow."""
        vectors = self._look_up(features.word_ids)
        if self.hashed_words is not None:
            vectors += tf.gather(self.hashed_words.value, features.hashed_rows)
        table = tf.concat([vectors, self._character_cnn(features.spellings)], axis=1)
        hidden = self.lstms[0].look_up(table, features.places, features.lengths)
        for lstm in self.lstms[1:]:
            places = tf.reshape(tf.range(tf.size(features.places)), tf.shape(features.places))
            hidden = lstm.look_up(tf.reshape(hidden, [-1, self.size]), places, features.lengths)
        return hidden

    def _look_up(self, ids: tf.Tensor) -> tf.Tensor:
        first_frozen = 1 + self._tuned
        tuned = tf.gather(self.tuned_words.value, tf.minimum(ids, self._tuned))
        if not self.frozen_words.shape[0]:
            return tuned
        frozen = tf.gather(self.frozen_words.value, tf.maximum(ids - first_frozen, 0))
        return tf.where((ids < first_frozen)[..., None], tuned, frozen)

    def _character_cnn(self, spellings: tf.Tensor) -> tf.Tensor:
        """Returns float32[words, filters]. The result does not depend on how much padding `spellings` has."""
        width = self.options.char_width
        words, length = tf.unstack(tf.shape(spellings), 2)
        padded = tf.pad(spellings, [[0, 0], [width // 2, width // 2]])
        patches = tf.reshape(tf.stack([padded[:, at : at + length] for at in range(width)], axis=2), [-1, width])
        word_ids = tf.reshape(tf.where(spellings != PADDING_CHARACTER, tf.range(words)[:, None], -1), [-1])
        if not spellings.shape.is_fully_defined():  # Most of it is padding, which only static shapes must keep.
            patches = select(patches, word_ids >= 0)
            word_ids = select(word_ids, word_ids >= 0)
        # A convolution, as one matrix product: that needs no kernel set-up for each new shape.
        vectors = tf.gather(tf.pad(self.characters.value[1:], [[1, 0], [0, 0]]), patches)  # The padding's is zero.
        kernel = tf.reshape(self.char_kernel, [-1, self.options.char_filters])
        responses = tf.reshape(vectors, [-1, kernel.shape[0]]) @ kernel
        pooled = tf.tanh(tf.maximum(tf.math.unsorted_segment_max(responses, word_ids, words), -1e4) + self.char_bias)
        return pooled + tf.nn.relu(pooled @ self.skip_kernel + self.skip_bias)
