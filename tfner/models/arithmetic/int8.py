"""A transformer's arithmetic in int8. `pretrained.quantisation` describes the method."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from tfner.models.arithmetic import elementwise, onednn
from tfner.models.arithmetic.floats import Arithmetic, FrozenArithmetic, Weights
from tfner.models.precision import instruction_sets
from tfner.pretrained.bert_family import Architecture
from tfner.pretrained.quantisation import LIMIT, ZERO, quantise_dense, quantise_table, scales_each_subword
from tfner.text.subword_ids import SubwordFeatures, SubwordFeaturizer

_LOWEST_ACTIVATION = 0.17  # No activation function gives less than minus this.
_ACTIVATION_ZERO = 32  # Stands for 0 in an activation's quantised output, which leaves most of uint8 for the positive.
# The inputs' ranges are measured on these made-up sentences, and on copies of them with random subwords.
_SAMPLE = (
    "Mira Holt visits Oslo on 3 June .",
    "book a table for two at a cheap thai restaurant near the station tonight",
    "Norvane Ltd 's shares rose 4.5 % to $ 1,200.50 in the U.S. , said Dr. Tomas Berg .",
    "@ zoë 😀 loved the new Velm album https://example.org/a?b=1 # music ! !",
    "RESULTS ( 2nd ROUND ) : ORSK 3 - 1 VELM , 14/06/2021",
    '" Was it taken with food ? " Take 20 mg of ibuprofen for the migraine ; if it does not help , call 555 - 0142 .',
    "米 拉 明 天 去 北 京 。 Мира едет в Осло .",
)


class Int8Arithmetic(FrozenArithmetic):
    """Quantises a dense layer's inputs by scales that depend on no other subword of the batch."""

    def _choose_packed(self, *, for_export: bool) -> Callable | None:
        """An export may be served by another CPU, so it gets the kernel that is fast both with and without VNNI."""
        instructions = instruction_sets("int8")
        layers = [onednn.int8_dense] if instructions else []
        if "VNNI" in instructions and not for_export:
            layers.insert(0, onednn.int8_dense_on_vnni)
        return next((layer for layer in layers if onednn.works(layer, tf.int8, self._architecture.activation)), None)

    def embed(self, ids: tf.Tensor) -> tf.Tensor:
        limits = tf.gather(self.weights["pieces/limits"].value, ids)
        return tf.cast(super().embed(ids), tf.float32) * (limits / LIMIT)

    def dense(self, name: str, inputs: tf.Tensor, activation: str | None = None) -> tf.Tensor:
        kernel, limits, bias = self._read(name, "kernel", "limits", "bias")
        if scales_each_subword(name):
            top = 255 - _ACTIVATION_ZERO
            peaks = tf.reduce_max(inputs, axis=1, keepdims=True)
            scales = top / tf.maximum(peaks, _LOWEST_ACTIVATION * top / _ACTIVATION_ZERO)
            (stored,) = self._read(name, "offsets")  # They cancel `ZERO`. NumPy rescales them once, in tracing.
            offsets = tf.constant(tf.get_static_value(stored) * (_ACTIVATION_ZERO / ZERO))
            product = self._product(inputs * scales + (_ACTIVATION_ZERO + 0.5), kernel, limits, offsets, None)
            return tf.nn.bias_add(product * (1 / scales), bias)
        shifts, scales = self._read(name, "input_shifts", "input_scales")
        scaled = tf.nn.bias_add(inputs * scales, shifts)
        scaled = tf.raw_ops.ClipByValue(t=scaled, clip_value_min=0.0, clip_value_max=255.0)
        return self._product(scaled, kernel, limits, bias, activation)

    def _product(
        self, inputs: tf.Tensor, kernel: tf.Tensor, limits: tf.Tensor, bias: tf.Tensor, activation: str | None
    ) -> tf.Tensor:
        """Rounds the inputs down to uint8, and applies the layer. Without the hardware, float32 stands in for int32."""
        quantised = tf.cast(inputs, tf.uint8)
        if self._packed and tf.inside_function():
            return self._packed(quantised, kernel, bias, activation, limits)
        product = tf.cast(quantised, tf.float32) @ tf.cast(kernel, tf.float32)
        return elementwise.dequantise(product, bias, activation, limits)


class _Quantiser(Arithmetic):
    """Computes in float32, and quantises each dense layer's weights to suit the inputs that it gets."""

    def __init__(self, weights: Weights, architecture: Architecture) -> None:
        super().__init__(weights, architecture)
        self.quantised: dict[str, np.ndarray] = {}

    def dense(self, name: str, inputs: tf.Tensor, activation: str | None = None) -> tf.Tensor:
        kernel, bias = self._read(name, "kernel", "bias")
        self.quantised |= quantise_dense(name, kernel.numpy(), bias.numpy(), inputs.numpy())
        return super().dense(name, inputs, activation)


def quantise(
    weights: Weights,
    architecture: Architecture,
    featurizer: SubwordFeaturizer,
    encode: Callable[[Arithmetic, SubwordFeatures], object],
) -> dict[str, np.ndarray]:
    """Returns the int8 weights that replace or join these. They depend on no text of the user's."""
    rows = [sentence.split() for sentence in _SAMPLE]
    rows = 2 * [*rows, [word for row in rows for word in row]]
    features = featurizer.encode(tf.constant([word for row in rows for word in row]), tf.constant([*map(len, rows)]))
    ids = features.ids.numpy()
    random = np.random.default_rng(0)
    is_replaced = (np.arange(len(ids)) >= len(ids) // 2) & (random.random(len(ids)) < 0.8)
    is_replaced &= ~np.isin(ids, [featurizer.saved["start"], featurizer.saved["end"]])
    ids[is_replaced] = random.integers(architecture.pieces, size=is_replaced.sum())
    quantiser = _Quantiser(weights, architecture)
    encode(quantiser, features._replace(ids=tf.constant(ids)))
    return quantiser.quantised | quantise_table(weights["pieces"].numpy())
