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
from tfner.pretrained.source import Pretrained, read_saved_transformer
from tfner.pretrained.vocabularies import subwords_of
from tfner.text.subword_ids import Merging, Packing, SubwordFeatures, SubwordFeaturizer

_MAX_SUBWORDS_PER_PASS = 1024  # On one device. A larger training batch is split, and the parts' gradients are summed.
_DEEP_LAYERS = 12  # An encoder with this many reads longer windows.
_LOST_WARNING = 0.1  # This and the next are shares of a text's letters that the vocabulary cannot represent.
_LOST_ERROR = 0.5


class TransformerEncoder(Encoder):
    """Gives each word the hidden states at its first subword, from the layers that the head reads.

    If the architecture merges subwords, a word has only one state in the later layers, which saves their work.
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
            merges=architecture.merge_after > 0,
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
        return cls(files.manifest["model"], architecture, files.vocabulary, weights).frozen(precision)

    def frozen(self, precision: str) -> "TransformerEncoder":
        """Returns the encoder as it tags once its weights no longer change: itself, or a copy in int8."""
        encoder = self
        architecture = self.architecture
        if precision == "int8" and self.word_table.dtype != "int8":
            changed = quantise(self._weights, architecture, self.featurizer, self.encode_with)
            weights = {name: weight.numpy() for name, weight in self._weights.items() if name not in changed} | changed
            encoder = TransformerEncoder(self.to_files().settings, architecture, self.featurizer.saved, weights)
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
        return self.encode_with(self._tagging if seed is None else self._training, features, seed)

    def encode_with(
        self, arithmetic: Arithmetic, features: SubwordFeatures, seed: tf.Tensor | None = None
    ) -> tf.Tensor:
        """Is `call` with another arithmetic, such as one that measures or fits the layers as the states pass."""
        layers = self.architecture.layers
        seeds = _split_seed(seed, layers + 2)
        hidden = arithmetic.embed(features.ids) + tf.gather(self._weights["positions"].value, features.positions)
        if self.architecture.cases:
            hidden += tf.one_hot(features.cases, self.architecture.cases) @ self._weights["cases"].value
        hidden = dropout(arithmetic.norm("norm", hidden), self.rates.dropout, seeds[-2])
        if "projection/kernel" in self._weights:  # A small ELECTRA's embeddings are narrower than its layers.
            hidden = hidden @ self._weights["projection/kernel"].value + self._weights["projection/bias"].value

        firsts = features.firsts[:, :, None]
        states = []
        hidden, attention = self._arrange(hidden, features.packing, pads=seed is None)
        for index in range(layers):
            if features.mergings and index == self.architecture.merge_after:
                (merging,) = features.mergings
                hidden, attention = self._arrange(merge(hidden, merging), merging.packing, pads=seed is None)
                firsts = tf.gather(merging.owners, firsts)
            kept = None
            # Nothing reads the last layer's output for a word's other subwords.
            if seed is None and index == layers - 1 and not features.mergings:
                kept, order = tf.unique(tf.reshape(firsts, [-1]))
                kept = _padded(kept)
                firsts = tf.reshape(order, tf.shape(firsts))
            layer = functools.partial(self._layer, arithmetic, f"layer_{index}", attention, kept, seeds[index])
            hidden = (tf.recompute_grad(layer) if self._recomputes and seed is not None else layer)(hidden)
            if index in self._output_layers:
                states.append(tf.gather_nd(hidden, firsts))
        return dropout(tf.concat(states, axis=2), self.rates.output_dropout, seeds[-1])

    def _arrange(self, hidden: tf.Tensor, packing: Packing, *, pads: bool) -> tuple[tf.Tensor, Attention]:
        """Returns the states and the plan of their attention. Tagging `pads` both to one of a few sizes."""
        heads = self.architecture.heads
        if not pads:
            return hidden, Attention.plan(*packing, heads)
        rows = _padded(tf.range(tf.shape(hidden)[0]))
        attention = Attention.plan(packing.places, _padded(packing.window_ids), heads)
        return tf.gather(hidden, rows), attention.only_for(rows)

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


def merge(hidden: tf.Tensor, merging: Merging) -> tf.Tensor:
    """Turns float32[subwords, size], which may have further rows of padding, into the merged states."""
    weighted = hidden[: tf.size(merging.owners)] * merging.shares[:, None]
    return tf.math.unsorted_segment_sum(weighted, merging.owners, tf.shape(merging.packing.places)[0])


def _split_seed(seed: tf.Tensor | None, count: int) -> list:
    return [None] * count if seed is None else tf.unstack(tf.random.split(seed, count))


def _padded(values: tf.Tensor) -> tf.Tensor:
    """Pads the last axis with zeros to one of a few sizes, because oneDNN generates and keeps code for each shape."""
    size = tf.shape(values)[-1]
    padding = -size % tf.where(size <= 128, ROW_BLOCK, 4 * ROW_BLOCK)
    return tf.pad(values, [[0, 0]] * (values.shape.rank - 1) + [[0, padding]])
