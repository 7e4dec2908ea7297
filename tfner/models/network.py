"""The whole network: an encoder, a head and a decoder."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfner.chain import TagSet
from tfner.core.messages import quoted
from tfner.core.model_folder import ModelFiles
from tfner.models.decoder import Decoder
from tfner.models.encoders.base import Encoder
from tfner.models.heads import LinearHead, PrototypeHead
from tfner.models.options import ModelOptions
from tfner.models.weights import load_weights
from tfner.text.windows import map_windows


class Network(keras.Model):
    """Turns features into logits, float32[batch, time, tags]. A prototype head has `groups` prototypes a tag."""

    def __init__(self, options: ModelOptions, types: Sequence[str], encoder: Encoder, groups: int = 1) -> None:
        super().__init__()
        self.options, self.encoder, self.tags = options, encoder, TagSet(types, options.scheme)
        if options.head == "prototype":
            self.head = PrototypeHead(encoder.size, self.tags, groups, options.distance)
        else:
            self.head = LinearHead(encoder.size, self.tags, encoder.head_initializer)
        self.decoder = Decoder(options, self.tags)
        self.built = True

    @classmethod
    def from_files(cls, files: ModelFiles, precision: str) -> "Network":
        """Rebuilds a saved network. Raises `ValueError`, `LookupError` or `TypeError` if the files do not fit."""
        options = ModelOptions.pick(files.manifest["model"])
        encoder = options.encoder_kind.load_class().restore(files, precision)
        network = cls(options, files.manifest["types"], encoder, groups=len(files.weights.get("head/counts", [0])))
        load_weights(files, "head", network.head.named_weights())
        load_weights(files, "decoder", network.decoder.named_weights())
        if unknown := files.weights.keys() - network.named_weights().keys() - encoder.to_files().arrays.keys():
            raise ValueError(f"the weights do not fit the model, which has no {quoted(min(unknown))}")
        return network

    def to_files(self, manifest: dict[str, Any], *, only_encoder: bool = False) -> ModelFiles:
        """Returns the contents of a model folder. The entries of `manifest` are added to the network's own."""
        encoder, prefix = self.encoder.to_files(), "encoder/" if only_encoder else ""
        model = dataclasses.asdict(self.options) | encoder.settings
        types = {} if only_encoder else {"types": self.tags.types}
        manifest = {**types, "model": model, **encoder.manifest, **manifest}
        tensors = {name: tf.convert_to_tensor(w) for name, w in self.named_weights().items() if name.startswith(prefix)}
        arrays = {name: np.asarray(memoryview(tensor)) for name, tensor in tensors.items()}  # Views, to save memory.
        return ModelFiles(model["encoder"], manifest, encoder.vocabulary, arrays | encoder.arrays)

    def named_weights(self) -> dict[str, keras.Variable]:
        """Returns every weight, under its name in a model folder."""
        parts: dict[str, Any] = {"encoder": self.encoder, "head": self.head, "decoder": self.decoder}
        return {f"{key}/{name}": weight for key, part in parts.items() for name, weight in part.named_weights().items()}

    def call(self, features: Any, seed: tf.Tensor | None = None) -> tf.Tensor:
        hidden = self.encoder(features, seed=seed)
        # Flattening makes this one matrix product, where a 3-D input would get one for each row.
        logits = self.head(tf.reshape(hidden, [-1, self.encoder.size]))
        return tf.reshape(logits, [tf.shape(hidden)[0], tf.shape(hidden)[1], len(self.tags)])

    def word_logits(self, words: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        """Returns float32[words, tags] for texts of any length, whose string[words] lie end to end."""
        return self._in_windows(self, words, lengths, len(self.tags))

    def word_states(self, words: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        """Like `word_logits`, but returns the encoder's output: float32[words, size]."""
        return self._in_windows(self.encoder, words, lengths, self.encoder.size)

    def _in_windows(self, layer: Callable, words: tf.Tensor, lengths: tf.Tensor, width: int) -> tf.Tensor:
        featurizer = self.encoder.featurizer
        windows, size = featurizer.windows(words, lengths), featurizer.max_call_size
        return map_windows(lambda *rows: layer(featurizer.encode(*rows)), words, windows, width, size)
