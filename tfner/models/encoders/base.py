"""The interface between an encoder and the rest of tfner. `tests/models/minimal_encoder.py` is a short example."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import keras
import numpy as np
import tensorflow as tf

from tfner.core.model_folder import ModelFiles
from tfner.core.settings import Settings
from tfner.models.weights import load_weights
from tfner.text.batches import Featurizer


class EncoderFiles(NamedTuple):
    """What an encoder adds to a model folder, besides its `named_weights`."""

    settings: dict[str, Any]  # Joins the manifest's "model".
    manifest: dict[str, Any]  # Further entries of the manifest.
    vocabulary: dict[str, Any]
    arrays: dict[str, np.ndarray]  # Stored with the weights, under names that do not start with "encoder/".


class Encoder(keras.layers.Layer):
    """Turns a batch's features into float32[batch, time, size]: a vector for each word, which no padding affects."""

    size: int
    featurizer: Featurizer
    word_table: keras.Variable  # The trained embedding table. It has its own learning rate, and a sparse gradient.
    head_initializer: keras.initializers.Initializer | str = "zeros"  # For a new linear head. `create` seeds one.
    precision = "float32"  # What it tags in.
    pads_batches = True  # Whether padding costs time, so that training should batch sentences of similar length.
    trains_words_by_sgd = False  # Whether plain SGD trains `word_table` when Adam trains the other weights.
    min_epochs = 15  # Without --epochs, training runs for at least this many epochs and steps.
    min_steps = 300

    @classmethod
    def create(cls, source: Any, settings: Settings, word_counts: Counter[str]) -> "Encoder":
        """Makes an encoder to train, from the training words and its kind's source, which is None if it has none."""
        raise NotImplementedError

    @classmethod
    def restore(cls, files: ModelFiles, precision: str) -> "Encoder":
        """Rebuilds what `to_files` described, with its weights. It is float32 unless the kind `has_precisions`."""
        raise NotImplementedError

    def with_saved_weights(self, files: ModelFiles) -> Self:
        load_weights(files.weights_of("encoder"), self.named_weights())
        return self

    def to_files(self) -> EncoderFiles:
        raise NotImplementedError

    def named_weights(self) -> dict[str, keras.Variable]:
        """Returns every weight, under its name in a model folder."""
        raise NotImplementedError

    def call(self, features: Any, seed: tf.Tensor | None = None) -> tf.Tensor:
        """Encodes a batch. `seed` is None in tagging, and int64[2] in training, where it alone decides the dropout."""
        raise NotImplementedError

    def prepare_training(self, *, dtype: tf.DType, static_shapes: bool, save_memory: bool) -> None:
        """Is called before training is traced, with the precision, whether XLA compiles it, and if batches are huge."""

    def prepare_export(self) -> None:
        """Is called before an export is traced, which should not depend on the machine that makes it."""

    def split_batch(self, rows: Sequence[Sequence[str]], devices: int) -> list[int]:
        """Returns the indices at which to cut a training batch, so that each part fits in the devices' memory."""
        return []

    def pretrained_words(self) -> Sequence[str]:
        """Returns the words or subwords that it has vectors for before training. They show which scripts it reads."""
        return ()

    def check_coverage(self, words: Iterable[str], flag: str) -> None:
        """Warns or raises `UserError` if the encoder cannot represent the words of the text that `flag` named."""
