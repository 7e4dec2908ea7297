"""oneDNN's fused kernels, which TensorFlow has on x86-64 but gives no Python functions for.

A matrix product repacks its weights for the CPU's registers. These kernels do that once, and keep the result in the
graph's node. So each weight needs a node of its own, and must never change after the first call.

They are private to TensorFlow. `works` checks one before it is used, and each caller has ordinary ops to fall back on.
Against those, bert-base tags a batch 1.05 times as fast in float32 (1.1 with only AVX2) and 1.9 times in bfloat16. In
int8 it is 2.4 times by the convolution, and 3.0 times by the kernel for VNNI.
"""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from tfner.core import private_apis
from tfner.core.private_apis import add_node
from tfner.core.tracing import traced
from tfner.models.arithmetic import elementwise
from tfner.pretrained.quantisation import LIMIT

ROW_BLOCK = 8  # In tagging, the subwords are padded to a multiple of this.
_ACTIVATIONS = {None: [], "gelu": ["GeluExact"], "gelu_new": ["GeluApproximate"], "relu": ["Relu"]}
_EACH_PIXEL = {"strides": [1, 1, 1, 1], "padding": "VALID"}


def dense(inputs: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor, activation: str | None) -> tf.Tensor:
    """Returns `activation(inputs @ kernel + bias)`, for float32 or bfloat16."""
    settings = {"T": inputs.dtype, "num_args": 1, "fused_ops": ["BiasAdd", *_ACTIVATIONS[activation]]}
    outputs = add_node("_MklNativeFusedMatMul", [inputs, kernel, bias], is_filter_const=True, **settings)
    outputs.set_shape([None, kernel.shape[1]])
    return outputs


def dense_on_avx2(inputs: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor, activation: str | None) -> tf.Tensor:
    """Returns the same as `dense`, for float32 inputs with a multiple of `ROW_BLOCK` rows.

    With only AVX2, oneDNN's own GELU is slow, and a layer that widens is faster as a convolution. Its images all have
    the same width, because the width decides how the weights are packed, and only the first packing is kept.
    """
    size, width = kernel.shape
    if width > size:
        operands = [tf.reshape(inputs, [-1, 1, ROW_BLOCK, size]), _as_filters(kernel), bias]
        settings = {"T": tf.float32, "TArgs": [tf.float32], "num_args": 1, "fused_ops": ["BiasAdd"], **_EACH_PIXEL}
        outputs = tf.reshape(add_node("_MklNativeFusedConv2D", operands, is_filter_const=True, **settings), [-1, width])
    else:
        outputs = dense(inputs, kernel, bias, None)
    return elementwise.activate_alone(activation, outputs)


def int8_dense_on_vnni(
    inputs: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor, activation: str | None, limits: tf.Tensor
) -> tf.Tensor:
    """Returns float32 `activation((inputs @ kernel) * limits / 127 + bias)`, for uint8 inputs and an int8 kernel.

    With only AVX2 it takes 1,000 times as long, so no export holds it.
    """
    operands = [tf.bitcast(inputs, tf.quint8), tf.bitcast(kernel, tf.qint8), bias]
    given = [*operands, tf.constant(0.0), tf.constant(255.0), limits, limits]  # The ranges of the inputs and kernel.
    types = {"Thost_inputs": [tensor.dtype for tensor in given], "Thost_outputs": [tf.float32]}
    steps = ["BiasAdd", *_ACTIVATIONS[activation], "Dequantize"]
    outputs = add_node("_QuantizedMatMul", given, T1=tf.quint8, T2=tf.qint8, fused_ops=steps, **types)
    outputs.set_shape([None, kernel.shape[1]])
    return outputs


def int8_dense(
    inputs: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor, activation: str | None, limits: tf.Tensor
) -> tf.Tensor:
    """Returns the same as `int8_dense_on_vnni`, by a convolution, which is fast with AVX2 and with VNNI."""
    image = tf.bitcast(tf.reshape(inputs, [1, 1, -1, kernel.shape[0]]), tf.quint8)
    filters = tf.bitcast(_as_filters(kernel), tf.qint8)
    given = [image, filters, *map(tf.constant, (0.0, 255.0, -127.0, 127.0))]  # The ranges of the inputs and kernel.
    types = {"Thost_inputs": [tensor.dtype for tensor in given], "Thost_outputs": [tf.qint32, tf.float32, tf.float32]}
    types |= {"Tinput": tf.quint8, "Tfilter": tf.qint8, "Tsummand": tf.qint32, "out_type": tf.qint32}
    outputs = add_node("_FusedQuantizedConv2D", given, **types, **_EACH_PIXEL)
    product = tf.reshape(tf.bitcast(outputs, tf.int32), [-1, kernel.shape[1]])
    return elementwise.dequantise(tf.cast(product, tf.float32), bias, activation, limits)


def works(layer: Callable, dtype: tf.DType, activation: str | None) -> bool:
    """Checks one of the functions above against a plain product, with kernels of this type. A failure is logged.

    The CPU must have the function's instructions: without those for bfloat16, oneDNN aborts the process.
    """
    title = f"oneDNN's kernel for {dtype.name}"
    cases = ((48, activation), (16, None))  # A layer that widens, and one that narrows.
    return all(private_apis.works(title, _is_exact, layer, dtype, *case) for case in cases)


def _is_exact(layer: Callable, dtype: tf.DType, width: int, activation: str | None) -> bool:
    """Runs a layer with 32 inputs twice. The second call has more rows, and reuses the packed weights."""
    random = np.random.default_rng(0)
    kernel = random.integers(-4, 5, (32, width)).astype(np.float32)
    bias = np.arange(width, dtype=np.float32) / 4

    def apply(inputs: tf.Tensor) -> tf.Tensor:
        if dtype == tf.int8:
            limits = tf.constant(LIMIT, tf.float32, [width])
            return layer(tf.cast(inputs, tf.uint8), tf.cast(kernel, dtype), tf.constant(bias), activation, limits)
        return tf.cast(
            layer(tf.cast(inputs, dtype), tf.cast(kernel, dtype), tf.cast(bias, dtype), activation), tf.float32
        )

    graph = traced(apply, tf.TensorSpec([None, 32]))
    tolerance = 0.05 if dtype == tf.bfloat16 else 1e-4
    batches = (random.integers(0, 3, (rows, 32)).astype(np.float32) for rows in (ROW_BLOCK, 3 * ROW_BLOCK))
    return all(
        np.allclose(graph(inputs), elementwise.activate_alone(activation, inputs @ kernel + bias), tolerance, tolerance)
        for inputs in batches
    )


def _as_filters(kernel: tf.Tensor) -> tf.Tensor:
    """Returns the filters of 1 x 1 pixels whose convolution multiplies each pixel by this kernel."""
    return tf.reshape(kernel, [1, 1, *kernel.shape])
