"""A transformer's arithmetic in float32 and bfloat16. Only the dense layers change type."""

import os
from collections.abc import Callable, Mapping

import keras
import tensorflow as tf

from tfner.models.arithmetic import elementwise, onednn
from tfner.models.precision import instruction_sets, is_native
from tfner.pretrained.bert_family import Architecture
from tfner.pretrained.quantisation import is_layer_kernel

Weights = Mapping[str, keras.Variable]  # By their names in a model folder.


class Arithmetic:
    """Computes in TensorFlow's ordinary ops, which run on any device and follow the weights as they change."""

    def __init__(
        self, weights: Weights, architecture: Architecture, dtype: tf.DType = tf.float32, *, training: bool = False
    ):
        self.weights = weights
        self._architecture = architecture
        self._dtype = dtype
        self._training = training

    def prepare_export(self) -> None:
        """Is called before an export is traced."""

    def embed(self, ids: tf.Tensor) -> tf.Tensor:
        """Returns float32[subwords, size]."""
        return tf.gather(self.weights["pieces"].value, ids)

    def dense(self, name: str, inputs: tf.Tensor, activation: str | None = None) -> tf.Tensor:
        """Applies a dense layer to [subwords, inputs]. The inputs and the result may be of any floating type."""
        kernel, bias = (tf.cast(weight, self._dtype) for weight in self._read(name, "kernel", "bias"))
        return self._affine(tf.cast(inputs, self._dtype), kernel, bias, activation)

    def norm(self, name: str, inputs: tf.Tensor) -> tf.Tensor:
        """Applies a layer norm to float32[subwords, size]."""
        scale, bias = self._read(name, "scale", "bias")
        return elementwise.layer_norm(inputs, scale, bias, self._architecture.epsilon, training=self._training)

    def _affine(self, inputs: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor, activation: str | None) -> tf.Tensor:
        product = inputs @ kernel
        if activation is None or self._training or self._dtype != tf.float32:
            # This stops oneDNN from fusing the product with the bias, which pays only with an activation in float32.
            product = tf.ensure_shape(product, [None, kernel.shape[1]])
        return elementwise.activate(activation, tf.nn.bias_add(product, bias), training=self._training)

    def _read(self, name: str, *roles: str) -> list[tf.Tensor]:
        return [tf.convert_to_tensor(self.weights[f"{name}/{role}"].value) for role in roles]


class FrozenArithmetic(Arithmetic):
    """Tags with weights that no longer change, so that they are cast once, and packed once where oneDNN can."""

    def __init__(self, weights: Weights, architecture: Architecture, dtype: tf.DType = tf.float32) -> None:
        kernels = [] if dtype == tf.float32 else filter(is_layer_kernel, weights)
        copies = {name: keras.Variable(tf.cast(weights[name].value, dtype), dtype=dtype.name) for name in kernels}
        super().__init__({**weights, **copies}, architecture, dtype)
        self._is_native = is_native(dtype.name)
        self._packed = self._choose_packed(for_export=False)

    def prepare_export(self) -> None:
        self._packed = self._choose_packed(for_export=True)

    def _choose_packed(self, *, for_export: bool) -> Callable | None:
        """Returns oneDNN's function for a dense layer, or None for ordinary ops.

        An export keeps to the ops of any machine. It would also hold a packed copy for each signature.
        """
        instructions = instruction_sets(self._dtype.name)
        if for_export or not instructions or os.environ.get("TF_ENABLE_ONEDNN_OPTS") == "0":
            return None
        layer = onednn.dense_on_avx2 if instructions == ["AVX2"] else onednn.dense
        return layer if onednn.works(layer, self._dtype, self._architecture.activation) else None

    def embed(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.gather(tf.convert_to_tensor(self.weights["pieces"]), ids)  # A variable would first copy itself.

    def _affine(self, inputs: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor, activation: str | None) -> tf.Tensor:
        if self._packed and tf.inside_function():  # Outside a graph, all weights would share one node.
            return self._packed(inputs, kernel, bias, activation)
        if not self._is_native:  # With AVX-512 alone, oneDNN's bfloat16 takes 1,000 times as long as float32.
            inputs, kernel, bias = (tf.cast(tensor, tf.float32) for tensor in (inputs, kernel, bias))
        return super()._affine(inputs, kernel, bias, activation)

    def _read(self, name: str, *roles: str) -> list[tf.Tensor]:
        """Makes constants of the vectors. A variable passes through every loop around it, which costs time."""
        weights = [self.weights[f"{name}/{role}"].value for role in roles]
        with tf.init_scope():
            values = [weight.numpy() if len(weight.shape) == 1 else weight for weight in weights]
        return list(map(tf.convert_to_tensor, values))
