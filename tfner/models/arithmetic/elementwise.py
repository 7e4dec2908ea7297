"""A transformer's element-wise operations, with hand-written gradients that take far fewer passes over memory.

TensorFlow never frees a graph that has a custom gradient, nor its weights. So only training uses them.
"""

import math
from collections.abc import Callable

import tensorflow as tf

from tfner.pretrained.quantisation import LIMIT


def layer_norm(inputs: tf.Tensor, scale: tf.Tensor, bias: tf.Tensor, epsilon: float, *, training: bool) -> tf.Tensor:
    """Normalises each row of float32[rows, size]."""

    def normalise(inputs: tf.Tensor, scale: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        centred = inputs - _row_mean(inputs)
        inverse_std = tf.math.rsqrt(_row_mean(tf.square(centred)) + epsilon)
        normalised = centred * inverse_std

        def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            scaled = upstream * scale
            d_inputs = (scaled - _row_mean(scaled) - normalised * _row_mean(scaled * normalised)) * inverse_std
            return d_inputs, tf.reduce_sum(upstream * normalised, 0)

        return normalised * scale, gradient

    scaled = tf.custom_gradient(normalise)(inputs, scale) if training else normalise(inputs, scale)[0]
    return tf.nn.bias_add(scaled, bias)


def _gelu(inputs: tf.Tensor) -> tuple[tf.Tensor, Callable]:
    cdf = 0.5 + 0.5 * tf.math.erf(inputs * 0.5**0.5)  # The cumulative distribution function of the standard normal.

    def gradient(upstream: tf.Tensor) -> tf.Tensor:
        return upstream * (cdf + inputs * tf.exp(tf.square(inputs) * -0.5 - 0.5 * math.log(2 * math.pi)))

    return inputs * cdf, gradient


def activate(name: str | None, inputs: tf.Tensor, *, training: bool) -> tf.Tensor:
    if name == "gelu":  # TensorFlow recognises its own form of it, and fuses that with the product before it.
        return tf.custom_gradient(_gelu)(inputs) if training else tf.nn.gelu(inputs)
    if name == "gelu_new":
        return tf.nn.gelu(inputs, approximate=True)
    return tf.nn.relu(inputs) if name == "relu" else inputs


def activate_alone(name: str | None, inputs: tf.Tensor) -> tf.Tensor:
    """Applies an activation in tagging, where no product fuses with it. TensorFlow's own form of GELU is slow there."""
    return _gelu(inputs)[0] if name == "gelu" else activate(name, inputs, training=False)


def dequantise(product: tf.Tensor, bias: tf.Tensor, activation: str | None, limits: tf.Tensor) -> tf.Tensor:
    """Finishes a dense layer from the float32 product of its integers. `limits` must be a constant."""
    return activate_alone(activation, tf.nn.bias_add(product * (tf.get_static_value(limits) / LIMIT), bias))


def dropout(values: tf.Tensor, rate: float, seed: tf.Tensor | None) -> tf.Tensor:
    """Applies dropout. Without a seed, as in tagging, it returns the values unchanged."""
    if seed is None or not rate:
        return values
    # Random bits cost more than all the rest, so each value gets only 16 of them.
    bits = tf.random.stateless_uniform([(tf.size(values) + 1) // 2], seed, None, None, tf.int32)
    draws = tf.reshape(tf.reshape(tf.bitcast(bits, tf.int16), [-1])[: tf.size(values)], tf.shape(values))
    return values * (tf.cast(draws >= int(rate * 2**16) - 2**15, values.dtype) * (1 / (1 - rate)))


def _row_mean(values: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(values, axis=1, keepdims=True)
