"""The encoder of BERT, RoBERTa and XLM-R, which differ only in their weights and their pieces."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfner.core.messages import UserError, log, quoted
from tfner.core.model_folder import ModelFiles
from tfner.core.settings import Settings
from tfner.models.encoders.base import Encoder, EncoderFiles
from tfner.models.encoders.kinds import DropoutOptions, TransformerOptions
from tfner.models.encoders.transformer_ops import activate, dropout, layer_norm
from tfner.pretrained.bert_family import Architecture
from tfner.pretrained.source import Pretrained, read_saved_transformer
from tfner.text.subword_ids import SubwordFeatures, SubwordFeaturizer

_MAX_PIECES_PER_PASS = 1024  # On one device. A larger training batch is split, and the parts' gradients are summed.
_LOST_WARNING, _LOST_ERROR = 0.1, 0.5  # Shares of a text's letters that the vocabulary cannot represent.


class TransformerEncoder(Encoder):
    """Gives each word the hidden states at its first piece, from the layers that the head reads.

    Only attention sees padding. The dense layers, which are nearly all of the work, run on real pieces alone, and
    only they change precision: weights, norms and softmax are always float32.
    """

    featurizer: SubwordFeaturizer
    pads_batches = False
    min_epochs, min_steps = 3, 100

    def __init__(
        self, settings: Settings, architecture: Architecture, vocabulary: Any, weights: Mapping[str, np.ndarray]
    ) -> None:
        super().__init__()
        self.source_name, self.architecture = settings["encoder"], architecture
        self.options, self.rates = TransformerOptions.pick(settings), DropoutOptions.pick(settings)
        self.featurizer = SubwordFeaturizer(vocabulary, architecture.positions, marks_case=architecture.cases > 0)
        self._output_layers = range(architecture.layers)[::-2][: self.options.head_layers]
        self.size = architecture.size * len(self._output_layers)
        self._training_dtype = self._tagging_dtype = tf.float32
        self._recomputes = False
        self._weights = {name: keras.Variable(weights[name], name=name.replace("/", "_")) for name in sorted(weights)}
        self.word_table = self._weights["pieces"]
        self.built = True

    @classmethod
    def create(cls, source: Pretrained, settings: Settings, word_counts: Counter[str]) -> "TransformerEncoder":
        settings = {**settings, "encoder": source.name}  # A saved model must not reveal a path on this machine.
        encoder = cls(settings, source.architecture, source.vocabulary, source.read_weights())
        encoder.head_initializer = keras.initializers.RandomNormal(0, 0.02, settings["seed"])
        if len(encoder._output_layers) < encoder.options.head_layers and not source.names_head:
            log.info(f"This encoder is too shallow for --head_layers, and gives {len(encoder._output_layers)}.")
        return encoder

    @classmethod
    def restore(cls, files: ModelFiles, dtype: tf.DType) -> "TransformerEncoder":
        architecture, weights = read_saved_transformer(files)
        encoder = cls(files.manifest["model"], architecture, files.vocabulary, weights)
        encoder._tagging_dtype = dtype
        return encoder

    def to_files(self) -> EncoderFiles:
        settings = {"encoder": self.source_name} | dataclasses.asdict(self.options) | dataclasses.asdict(self.rates)
        manifest = {"transformer": dataclasses.asdict(self.architecture)}
        return EncoderFiles(settings, manifest, dict(self.featurizer.saved), {})

    def named_weights(self) -> dict[str, keras.Variable]:
        return dict(self._weights)

    def prepare_training(self, *, dtype: tf.DType, static_shapes: bool, save_memory: bool) -> None:
        """To save memory, the backward pass computes each layer again in place of keeping its activations."""
        self._training_dtype, self._recomputes = dtype, save_memory

    def split_batch(self, rows: Sequence[Sequence[str]], devices: int) -> list[int]:
        cuts, total = [], 0
        for index, size in enumerate(self.featurizer.count(rows)):
            if total and total + size > _MAX_PIECES_PER_PASS * devices:
                cuts.append(index)
                total = 0
            total += size
        return cuts

    def check_coverage(self, words: Iterable[str], flag: str) -> None:
        letters = {word: count * sum(map(str.isalpha, word)) for word, count in Counter(words).most_common()}
        lost = self.featurizer.unrepresentable([word for word, count in letters.items() if count])
        if lost and (share := sum(map(letters.__getitem__, lost)) / sum(letters.values())) > _LOST_WARNING:
            is_multilingual = self.source_name == "multilingual" or "xlm-roberta" in self.source_name
            other = "bilstm, which learns any script" if is_multilingual else "multilingual, which knows 100 languages"
            message = (
                f"--encoder: the vocabulary of {self.source_name} cannot represent {share:.0%} of the text of {flag}, "
                f"such as {quoted(lost[0])}. Use --encoder={other}."
            )
            if share > _LOST_ERROR:
                raise UserError(message)
            log.warning(message)

    def call(self, features: SubwordFeatures, seed: tf.Tensor | None = None) -> tf.Tensor:
        dtype = self._tagging_dtype if seed is None else self._training_dtype
        layers = self.architecture.layers
        seeds = [None] * (layers + 2) if seed is None else tf.unstack(tf.random.split(seed, layers + 2))
        windows = features.window_ids  # A piece attends only within its window: [rows, 1, query, key].
        mask = tf.where(tf.equal(windows[:, None, :, None], windows[:, None, None, :]), 0.0, -1e9)

        hidden = tf.gather(self.word_table.value, features.ids)
        hidden += tf.gather(self._weights["positions"].value, features.positions)
        if self.architecture.cases:
            hidden += tf.one_hot(features.cases, self.architecture.cases) @ self._weights["cases"].value
        hidden = dropout(self._norm("norm", hidden, seed), self.rates.dropout, seeds[-2])
        if "projection/kernel" in self._weights:  # A small ELECTRA's embeddings are narrower than its layers.
            hidden = hidden @ self._weights["projection/kernel"].value + self._weights["projection/bias"].value
        states = []
        for index in range(layers):
            layer = functools.partial(self._layer, f"layer_{index}", features.places, mask, dtype, seeds[index])
            hidden = (tf.recompute_grad(layer) if self._recomputes and seed is not None else layer)(hidden)
            if index in self._output_layers:
                states.append(tf.gather_nd(hidden, features.firsts[:, :, None]))
        return dropout(tf.concat(states, axis=2), self.rates.output_dropout, seeds[-1])

    def _layer(
        self, name: str, places: tf.Tensor, mask: tf.Tensor, dtype: tf.DType, seed: tf.Tensor | None, hidden: tf.Tensor
    ) -> tf.Tensor:
        """Applies one layer to float32[pieces, size]."""
        rate = self.rates.dropout
        seeds = [None] * 3 if seed is None else tf.unstack(tf.random.split(seed, 3))

        def dense(part: str, inputs: tf.Tensor) -> tf.Tensor:
            kernel, bias = (tf.cast(self._weights[f"{name}/{part}/{role}"].value, dtype) for role in ("kernel", "bias"))
            # `ensure_shape` stops oneDNN from fusing the product with the bias, which takes up to twice as long.
            return tf.nn.bias_add(tf.ensure_shape(tf.cast(inputs, dtype) @ kernel, [None, kernel.shape[1]]), bias)

        attended = dense("output", self._attend(dense("attention", hidden), places, mask, seeds[0]))
        hidden = self._norm(
            f"{name}/attention_norm", hidden + dropout(tf.cast(attended, tf.float32), rate, seeds[1]), seed
        )
        fed = dense("down", activate(self.architecture.activation, dense("up", hidden), training=seed is not None))
        return self._norm(f"{name}/norm", hidden + dropout(tf.cast(fed, tf.float32), rate, seeds[2]), seed)

    def _attend(self, projected: tf.Tensor, places: tf.Tensor, mask: tf.Tensor, seed: tf.Tensor | None) -> tf.Tensor:
        """Applies self-attention to the queries, keys and values, [pieces, 3 * size]. Returns [pieces, size]."""
        heads, size = self.architecture.heads, self.architecture.size
        width = size // heads
        projected = tf.reshape(tf.cast(projected, tf.float32), [-1, 3, heads, width])
        padded = tf.scatter_nd(places, projected, [tf.shape(mask)[0], tf.shape(mask)[2], 3, heads, width])
        queries, keys, values = tf.unstack(tf.transpose(padded, [2, 0, 3, 1, 4]), 3)  # [rows, heads, time, width]
        weights = tf.nn.softmax(tf.matmul(queries * width**-0.5, keys, transpose_b=True) + mask)
        attended = dropout(weights, self.rates.dropout, seed) @ values
        return tf.reshape(tf.gather_nd(tf.transpose(attended, [0, 2, 1, 3]), places), [-1, size])

    def _norm(self, name: str, inputs: tf.Tensor, seed: tf.Tensor | None) -> tf.Tensor:
        scale, bias = (tf.convert_to_tensor(self._weights[f"{name}/{role}"].value) for role in ("scale", "bias"))
        return layer_norm(inputs, scale, bias, self.architecture.epsilon, training=seed is not None)
