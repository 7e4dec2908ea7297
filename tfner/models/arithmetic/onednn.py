"""oneDNN's fused kernels, which TensorFlow has on x86-64 but gives no Python functions for.

A matrix product repacks its weights for the CPU's registers. These kernels do that once, and keep the result in the
graph's node. So each weight needs a node of its own, and must never change after the first call.

They are private to TensorFlow. `works` checks one before it is used, and each caller has ordinary ops to fall back on.
The float32 kernels gain about a tenth, and the int8 ones are two to three times as fast as float32.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfner.core.messages import log
from tfner.core.tracing import traced
from tfner.models.arithmetic import elementwise
from tfner.pretrained.quantisation import LIMIT

ROW_BLOCK = 8  # In tagging, the pieces are padded to a multiple of this.
_ACTIVATIONS = {None: [], "gelu": ["GeluExact"], "gelu_new": ["GeluApproximate"], "relu": ["Relu"]}
_EACH_PIXEL = {"strides": [1, 1, 1, 1], "padding": "VALID"}
_TOLERANCES = {tf.float32: 1e-4, tf.bfloat16: 0.05, tf.int8: 1e-4}


def dense(inputs: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor, activation: str | None) -> tf.Tensor:
    """Returns `activation(inputs @ kernel + bias)`, for float32 or bfloat16."""
    settings = {"T": inputs.dtype, "num_args": 1, "fused_ops": ["BiasAdd", *_ACTIVATIONS[activation]]}
    outputs = _node("_MklNativeFusedMatMul", [inputs, kernel, bias], is_filter_const=True, **settings)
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
        outputs = tf.reshape(_node("_MklNativeFusedConv2D", operands, is_filter_const=True, **settings), [-1, width])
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
    outputs = _node("_QuantizedMatMul", given, T1=tf.quint8, T2=tf.qint8, fused_ops=steps, **types)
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
    outputs = _node("_FusedQuantizedConv2D", given, **types, **_EACH_PIXEL)
    product = tf.reshape(tf.bitcast(outputs, tf.int32), [-1, kernel.shape[1]])
    return elementwise.dequantise(tf.cast(product, tf.float32), bias, activation, limits)


@functools.cache
def works(layer: Callable, dtype: tf.DType, activation: str | None) -> bool:
    """Checks one of the functions above against a plain product, with kernels of this type. A failure is logged.

    The CPU must have the function's instructions: without those for bfloat16, oneDNN aborts the process.
    """
    try:
        error = _largest_error(layer, dtype, activation)
        fault = None if error < _TOLERANCES[dtype] else f"its results are off by {error:.2g}"
    except Exception as error:  # A private interface can fail in any way.
        fault = type(error).__name__
    if fault:
        log.warning(f"oneDNN's kernel for {dtype.name} fails in this TensorFlow ({fault}), so tagging is slower.")
    return not fault


def _largest_error(layer: Callable, dtype: tf.DType, activation: str | None) -> float:
    """Runs a layer that widens and one that narrows. The second call has more rows, and reuses the packed weights."""
    random = np.random.default_rng(0)
    kernels = [random.integers(-4, 5, shape) for shape in ((32, 48), (32, 16))]
    is_int8 = dtype == tf.int8

    def apply(inputs: tf.Tensor) -> list[tf.Tensor]:
        outputs = []
        for kernel, function in zip(kernels, (activation, None), strict=True):
            bias = tf.cast(np.arange(kernel.shape[1]) / 4, tf.float32 if is_int8 else dtype)
            limits = [tf.constant(LIMIT, tf.float32, bias.shape)] if is_int8 else []
            given = tf.cast(inputs, tf.uint8 if is_int8 else dtype)
            outputs.append(tf.cast(layer(given, tf.cast(kernel, dtype), bias, function, *limits), tf.float32))
        return outputs

    graph = traced(apply, tf.TensorSpec([None, 32]))
    errors = []
    for rows in (ROW_BLOCK, 3 * ROW_BLOCK):
        inputs = random.integers(0, 3, (rows, 32)).astype(np.float32)
        for found, kernel, function in zip(graph(inputs), kernels, (activation, None), strict=True):
            plain = (inputs @ kernel + np.arange(kernel.shape[1]) / 4).astype(np.float32)
            expected = np.asarray(elementwise.activate(function, plain, training=False))
            errors.append(np.max(np.abs(found.numpy() - expected) / (1 + np.abs(expected))))
    return float(np.max(errors))


def _as_filters(kernel: tf.Tensor) -> tf.Tensor:
    """Returns the filters of 1 x 1 pixels whose convolution multiplies each pixel by this kernel."""
    return tf.reshape(kernel, [1, 1, *kernel.shape])


@functools.cache
def _kernel_label(op: str) -> bytes:
    from tensorflow.python.framework import kernels

    return kernels.get_registered_kernels_for_op(op).kernel[0].label.encode()


def _node(op: str, inputs: Sequence[tf.Tensor], **settings: Any) -> tf.Tensor:
    """Adds a node to the graph that is being traced, and returns its output."""
    from tensorflow.python.framework import op_def_library, op_def_registry

    attributes = {
        each.name: op_def_library.value_to_attr_value(settings[each.name], each.type, each.name)
        if each.name in settings
        else each.default_value
        for each in op_def_registry.get(op).attr
    }
    if label := _kernel_label(op):
        attributes["_kernel"] = tf.compat.v1.AttrValue(s=label)
    return tf.compat.v1.get_default_graph().create_op(op, inputs, name=op[1:], attrs=attributes).outputs[0]
