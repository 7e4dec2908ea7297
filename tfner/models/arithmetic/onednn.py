"""oneDNN's fused kernels, which TensorFlow has on x86-64 but gives no Python functions for.

A matrix product repacks its weights for the CPU's registers. These kernels do that once, and keep the result in the
graph's node. So each weight needs a node of its own, and must never change after the first call.
"""

import functools
from collections.abc import Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import kernels, op_def_library, op_def_registry

from tfner.models.arithmetic import elementwise

ROW_BLOCK = 8  # In tagging, the pieces are padded to a multiple of this.
_ACTIVATIONS = {None: [], "gelu": ["GeluExact"], "gelu_new": ["GeluApproximate"], "relu": ["Relu"]}
_EACH_PIXEL = {"strides": [1, 1, 1, 1], "padding": "VALID"}


def is_usable() -> bool:
    """Whether a graph is being traced for a CPU that has the kernels. Outside one, all weights would share a node."""
    return tf.inside_function() and _is_built_in() and not tf.config.get_visible_devices("GPU")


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


def int8_dense(
    inputs: tf.Tensor, kernel: tf.Tensor, limits: tf.Tensor, bias: tf.Tensor, activation: str | None
) -> tf.Tensor:
    """Returns float32 `activation((inputs @ kernel) * limits / 127 + bias)`, for uint8 inputs and an int8 kernel.

    It needs VNNI. With only AVX2, it takes 1,000 times as long.
    """
    operands = [tf.bitcast(inputs, tf.quint8), tf.bitcast(kernel, tf.qint8), bias]
    given = [*operands, tf.constant(0.0), tf.constant(255.0), limits, limits]  # The ranges of the inputs and kernel.
    types = {"Thost_inputs": [tensor.dtype for tensor in given], "Thost_outputs": [tf.float32]}
    steps = ["BiasAdd", *_ACTIVATIONS[activation], "Dequantize"]
    outputs = _node("_QuantizedMatMul", given, T1=tf.quint8, T2=tf.qint8, fused_ops=steps, **types)
    outputs.set_shape([None, kernel.shape[1]])
    return outputs


def int8_product(inputs: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """Returns int32 `inputs @ kernel`, for uint8 inputs and an int8 kernel.

    It is a convolution, which is the only int8 product that oneDNN has fast code for with only AVX2.
    """
    image = tf.bitcast(tf.reshape(inputs, [1, 1, -1, kernel.shape[0]]), tf.quint8)
    filters = tf.bitcast(_as_filters(kernel), tf.qint8)
    given = [image, filters, *map(tf.constant, (0.0, 255.0, -127.0, 127.0))]  # The ranges of the inputs and kernel.
    types = {"Thost_inputs": [tensor.dtype for tensor in given], "Thost_outputs": [tf.qint32, tf.float32, tf.float32]}
    types |= {"Tinput": tf.quint8, "Tfilter": tf.qint8, "Tsummand": tf.qint32, "out_type": tf.qint32}
    outputs = _node("_FusedQuantizedConv2D", given, **types, **_EACH_PIXEL)
    return tf.reshape(tf.bitcast(outputs, tf.int32), [-1, kernel.shape[1]])


def _as_filters(kernel: tf.Tensor) -> tf.Tensor:
    """Returns the filters of 1 x 1 pixels whose convolution multiplies each pixel by this kernel."""
    return tf.reshape(kernel, [1, 1, *kernel.shape])


@functools.cache
def _is_built_in() -> bool:
    return bool(kernels.get_registered_kernels_for_op("_QuantizedMatMul").kernel)


@functools.cache
def _kernel_label(op: str) -> bytes:
    return kernels.get_registered_kernels_for_op(op).kernel[0].label.encode()


def _node(op: str, inputs: Sequence[tf.Tensor], **settings: Any) -> tf.Tensor:
    """Adds a node to the graph that is being traced, and returns its output."""
    attributes = {
        each.name: op_def_library.value_to_attr_value(settings[each.name], each.type, each.name)
        if each.name in settings
        else each.default_value
        for each in op_def_registry.get(op).attr
    }
    if label := _kernel_label(op):
        attributes["_kernel"] = tf.compat.v1.AttrValue(s=label)
    return tf.compat.v1.get_default_graph().create_op(op, inputs, name=op[1:], attrs=attributes).outputs[0]
