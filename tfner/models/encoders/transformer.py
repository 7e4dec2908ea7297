"""The encoder of BERT, RoBERTa and their kin, which differ only in their weights and their subwords."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfner.core.messages import UserError, counted, log, quoted
from tfner.core.model_folder import ModelFiles
from tfner.core.settings import Settings
from tfner.models.arithmetic.attention import Attention
from tfner.models.arithmetic.elementwise import dropout
from tfner.models.arithmetic.floats import Arithmetic, FrozenArithmetic
from tfner.models.arithmetic.int8 import Int8Arithmetic, quantise
from tfner.models.arithmetic.onednn import ROW_BLOCK
from tfner.models.encoders.base import Encoder, EncoderFiles
from tfner.models.encoders.kinds import DropoutOptions, TransformerOptions
from tfner.models.weights import as_variable
from tfner.pretrained.bert_family import Architecture
from tfner.pretrained.quantisation import is_quantised
from tfner.pretrained.source import Pretrained, read_saved_transformer
from tfner.pretrained.vocabularies import subwords_of
from tfner.text.subword_ids import SubwordFeatures, SubwordFeaturizer

_MAX_SUBWORDS_PER_PASS = 1024  # On one device. A larger training batch is split, and the parts' gradients are summed.
_DEEP_LAYERS = 12  # An encoder with this many reads longer windows.
_LOST_WARNING = 0.1  # This and the next are shares of a text's letters that the vocabulary cannot represent.
_LOST_ERROR = 0.5


class TransformerEncoder(Encoder):
    """Gives each word the hidden states at its first subword, from the layers that the head reads.

    Only attention sees padding. The dense layers, which are nearly all of the work, run on real subwords alone, and
    only they change precision: norms and attention are always float32.
    """

    featurizer: SubwordFeaturizer
    pads_batches = False
    min_epochs = 3
    min_steps = 100

    def __init__(
        self, settings: Settings, architecture: Architecture, vocabulary: Any, weights: Mapping[str, np.ndarray]
    ) -> None:
        super().__init__()
        self.source_name = settings["encoder"]
        self.architecture = architecture
        self.options = TransformerOptions.pick(settings)
        self.rates = DropoutOptions.pick(settings)
        self.featurizer = SubwordFeaturizer(
            vocabulary,
            architecture.positions,
            marks_case=architecture.cases > 0,
            is_deep=architecture.layers >= _DEEP_LAYERS,
        )
        self._output_layers = range(architecture.layers)[::-2][: self.options.head_layers]
        self.size = architecture.size * len(self._output_layers)
        self._recomputes = False
        self._weights = {name: as_variable(weights[name], name.replace("/", "_")) for name in sorted(weights)}
        self.word_table = self._weights["pieces"]
        self._tagging = Arithmetic(self._weights, architecture)
        self._training = Arithmetic(self._weights, architecture, training=True)
        self.built = True

    @classmethod
    def create(cls, source: Pretrained, settings: Settings, word_counts: Counter[str]) -> "TransformerEncoder":
        settings = {**settings, "encoder": source.name}  # A saved model must not reveal a path on this machine.
        encoder = cls(settings, source.architecture, source.vocabulary, source.read_weights())
        encoder.head_initializer = keras.initializers.RandomNormal(0, 0.02, settings["seed"])
        if len(encoder._output_layers) < encoder.options.head_layers and not source.names_head:
            read = counted(len(encoder._output_layers), "layer")
            wanted = encoder.options.head_layers
            log.info(f"The head reads {read} of this encoder, which is too shallow for {wanted}.")
        return encoder

    @classmethod
    def restore(cls, files: ModelFiles, precision: str) -> "TransformerEncoder":
        architecture, weights = read_saved_transformer(files)
        build = functools.partial(cls, files.manifest["model"], architecture, files.vocabulary)
        encoder = build(weights)
        if precision == "int8" and not is_quantised(weights):
            encoder = build(weights | quantise(encoder._weights, architecture, encoder.featurizer, encoder._encode))
        if precision == "int8":
            encoder._tagging = Int8Arithmetic(encoder._weights, architecture)
        else:
            encoder._tagging = FrozenArithmetic(encoder._weights, architecture, tf.as_dtype(precision))
        encoder.precision = precision
        return encoder

    def to_files(self) -> EncoderFiles:
        settings = {"encoder": self.source_name} | dataclasses.asdict(self.options) | dataclasses.asdict(self.rates)
        manifest = {"transformer": dataclasses.asdict(self.architecture)}
        return EncoderFiles(settings, manifest, dict(self.featurizer.saved), {})

    def named_weights(self) -> dict[str, keras.Variable]:
        return dict(self._weights)

    def prepare_training(self, *, dtype: tf.DType, static_shapes: bool, save_memory: bool) -> None:
        """To save memory, the backward pass computes each layer again in place of keeping its activations."""
        self._training = Arithmetic(self._weights, self.architecture, dtype, training=True)
        self._tagging = Arithmetic(self._weights, self.architecture)
        self._recomputes = save_memory

    def prepare_export(self) -> None:
        self._tagging.prepare_export()

    def split_batch(self, rows: Sequence[Sequence[str]], devices: int) -> list[int]:
        cuts = []
        total = 0
        for index, size in enumerate(self.featurizer.count(rows)):
            if total and total + size > _MAX_SUBWORDS_PER_PASS * devices:
                cuts.append(index)
                total = 0
            total += size
        return cuts

    def pretrained_words(self) -> Sequence[str]:
        return subwords_of(self.featurizer.saved)

    def check_coverage(self, words: Iterable[str], flag: str) -> None:
        letters = {word: count * sum(map(str.isalpha, word)) for word, count in Counter(words).most_common()}
        lost = self.featurizer.unrepresentable([word for word, count in letters.items() if count])
        share = sum(letters[word] for word in lost) / max(sum(letters.values()), 1)
        if share > _LOST_WARNING:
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
        return self._encode(self._tagging if seed is None else self._training, features, seed)

    def _encode(self, arithmetic: Arithmetic, features: SubwordFeatures, seed: tf.Tensor | None = None) -> tf.Tensor:
        layers = self.architecture.layers
        seeds = _split_seed(seed, layers + 2)
        window_ids = features.window_ids if seed is not None else _padded(features.window_ids)
        attention = Attention.plan(features.places, window_ids, self.architecture.heads)
        hidden = arithmetic.embed(features.ids) + tf.gather(self._weights["positions"].value, features.positions)
        if self.architecture.cases:
            hidden += tf.one_hot(features.cases, self.architecture.cases) @ self._weights["cases"].value
        hidden = dropout(arithmetic.norm("norm", hidden), self.rates.dropout, seeds[-2])
        if "projection/kernel" in self._weights:  # A small ELECTRA's embeddings are narrower than its layers.
            hidden = hidden @ self._weights["projection/kernel"].value + self._weights["projection/bias"].value

        firsts = features.firsts[:, :, None]
        states = []
        if seed is None:
            subwords = _padded(tf.range(tf.size(features.ids)))
            hidden = tf.gather(hidden, subwords)
            attention = attention.only_for(subwords)
        for index in range(layers):
            kept = None
            if seed is None and index == layers - 1:  # Nothing reads this layer's output for the other subwords.
                kept, order = tf.unique(tf.reshape(firsts, [-1]))
                kept = _padded(kept)
                firsts = tf.reshape(order, tf.shape(firsts))
            layer = functools.partial(self._layer, arithmetic, f"layer_{index}", attention, kept, seeds[index])
            hidden = (tf.recompute_grad(layer) if self._recomputes and seed is not None else layer)(hidden)
            if index in self._output_layers:
                states.append(tf.gather_nd(hidden, firsts))
        return dropout(tf.concat(states, axis=2), self.rates.output_dropout, seeds[-1])

    def _layer(
        self,
        arithmetic: Arithmetic,
        name: str,
        attention: Attention,
        kept: tf.Tensor | None,
        seed: tf.Tensor | None,
        hidden: tf.Tensor,
    ) -> tf.Tensor:
        """Applies one layer to float32[subwords, size], and returns the rows that are `kept`, or all."""
        rate = self.rates.dropout
        seeds = _split_seed(seed, 3)

        def add_and_norm(part: str, residual: tf.Tensor, change: tf.Tensor, seed: tf.Tensor | None) -> tf.Tensor:
            return arithmetic.norm(f"{name}/{part}", residual + dropout(tf.cast(change, tf.float32), rate, seed))

        projected = arithmetic.dense(f"{name}/attention", hidden)
        if kept is not None:
            hidden = tf.gather(hidden, kept)
            attention = attention.only_for(kept)
        attended = arithmetic.dense(f"{name}/output", attention.apply(projected, rate, seeds[0]))
        hidden = add_and_norm("attention_norm", hidden, attended, seeds[1])
        inner = arithmetic.dense(f"{name}/up", hidden, self.architecture.activation)
        return add_and_norm("norm", hidden, arithmetic.dense(f"{name}/down", inner), seeds[2])


def _split_seed(seed: tf.Tensor | None, count: int) -> list:
    return [None] * count if seed is None else tf.unstack(tf.random.split(seed, count))


def _padded(values: tf.Tensor) -> tf.Tensor:
    """Pads the last axis with zeros to one of a few sizes, because oneDNN generates and keeps code for each shape."""
    size = tf.shape(values)[-1]
    padding = -size % tf.where(size <= 128, ROW_BLOCK, 4 * ROW_BLOCK)
    return tf.pad(values, [[0, 0]] * (values.shape.rank - 1) + [[0, padding]])
