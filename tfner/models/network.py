"""The whole network: an encoder and a head."""

import dataclasses
import pkgutil
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfner.core.model_folder import ModelFiles
from tfner.heads.calibration import Calibration
from tfner.models.encoders.base import Encoder
from tfner.models.options import ModelOptions
from tfner.models.weights import load_weights
from tfner.text.windows import map_windows


class Network(keras.Model):
    """Turns features into the head's outputs, float32[batch, time, width]. `sizes` go to the head's constructor."""

    def __init__(self, options: ModelOptions, types: Sequence[str], encoder: Encoder, **sizes: int) -> None:
        super().__init__()
        self.options = options
        self.encoder = encoder
        self.head = _head_class(options)(options, types, encoder.size, encoder.head_initializer, **sizes)
        self.built = True

    @classmethod
    def from_files(cls, files: ModelFiles, precision: str) -> "Network":
        """Rebuilds a saved network. Raises `ValueError`, `LookupError` or `TypeError` if the files do not fit."""
        options = ModelOptions.pick(files.manifest["model"])
        encoder = options.encoder_kind.load_class().restore(files, precision)
        network = cls(options, files.manifest["types"], encoder, **_head_class(options).sizes_in(files.weights))
        others = files.weights.keys() - network._encoder_weights() - encoder.to_files().arrays.keys()
        load_weights({name: files.weights[name] for name in others}, network.head.named_weights())
        network.head.calibration = Calibration.from_manifest(files.manifest)
        return network

    def to_files(self, manifest: dict[str, Any], *, only_encoder: bool = False) -> ModelFiles:
        """Returns the contents of a model folder. The entries of `manifest` are added to the network's own."""
        encoder = self.encoder.to_files()
        model = dataclasses.asdict(self.options) | encoder.settings
        manifest = {"model": model, **encoder.manifest, **manifest}
        weights = self._encoder_weights()
        if not only_encoder:
            manifest = {"types": self.head.types, **self.head.calibration._asdict(), **manifest}
            weights |= self.head.named_weights()
        # These are views, to save memory.
        arrays = {name: np.asarray(memoryview(tf.convert_to_tensor(weight))) for name, weight in weights.items()}
        return ModelFiles(model["encoder"], manifest, encoder.vocabulary, arrays | encoder.arrays)

    def named_weights(self) -> dict[str, keras.Variable]:
        """Returns every weight, under its name in a model folder."""
        return self._encoder_weights() | self.head.named_weights()

    def _encoder_weights(self) -> dict[str, keras.Variable]:
        return {f"encoder/{name}": weight for name, weight in self.encoder.named_weights().items()}

    def call(self, features: Any, seed: tf.Tensor | None = None) -> tf.Tensor:
        return self._apply(self.head, self.encoder(features, seed=seed))

    def _apply(self, head: Callable, states: tf.Tensor) -> tf.Tensor:
        # Flattening makes this one matrix product, where a 3-D input would get one for each row.
        outputs = head(tf.reshape(states, [-1, self.encoder.size]))
        return tf.reshape(outputs, [tf.shape(states)[0], tf.shape(states)[1], self.head.width])

    def word_outputs(self, words: tf.Tensor, lengths: tf.Tensor, head: Callable | None = None) -> tf.Tensor:
        """Returns float32[words, width] for texts of any length, whose string[words] lie end to end.

        `head` is a function that stands in for the network's own, and has its width.
        """

        def outputs_of(features: Any) -> tf.Tensor:
            return self._apply(head or self.head, self.encoder(features))

        return self._in_windows(outputs_of, words, lengths, self.head.width)

    def word_states(self, words: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        """Like `word_outputs`, but returns the encoder's output: float32[words, size]."""
        return self._in_windows(self.encoder, words, lengths, self.encoder.size)

    def _in_windows(self, layer: Callable, words: tf.Tensor, lengths: tf.Tensor, width: int) -> tf.Tensor:
        featurizer = self.encoder.featurizer
        windows = featurizer.windows(words, lengths)
        return map_windows(
            lambda *rows: layer(featurizer.encode(*rows)), words, windows, width, featurizer.max_call_size
        )


def _head_class(options: ModelOptions) -> Any:
    return pkgutil.resolve_name(options.head_kind.class_name)
