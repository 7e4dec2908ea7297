"""A transformer's element-wise steps. Their gradients take far fewer passes over memory than the automatic ones."""

import functools
import math
from collections.abc import Callable

import tensorflow as tf


def layer_norm(inputs: tf.Tensor, scale: tf.Tensor, bias: tf.Tensor, epsilon: float) -> tf.Tensor:
    """Normalises each row of float32[rows, size]."""

    @tf.custom_gradient
    def normalise(inputs: tf.Tensor, scale: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        centred = inputs - _mean(inputs)
        factor = tf.math.rsqrt(_mean(tf.square(centred)) + epsilon)
        unit = centred * factor

        def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            scaled = upstream * scale
            return (scaled - _mean(scaled) - unit * _mean(scaled * unit)) * factor, tf.reduce_sum(upstream * unit, 0)

        return unit * scale, gradient

    return tf.nn.bias_add(normalise(inputs, scale), bias)


@tf.custom_gradient
def _gelu(inputs: tf.Tensor) -> tuple[tf.Tensor, Callable]:
    below = 0.5 + 0.5 * tf.math.erf(inputs * 0.5**0.5)  # The normal distribution's share below each input.

    def gradient(upstream: tf.Tensor) -> tf.Tensor:
        return upstream * (below + inputs * tf.exp(tf.square(inputs) * -0.5 - 0.5 * math.log(2 * math.pi)))

    return inputs * below, gradient


ACTIVATIONS: dict[str, Callable[[tf.Tensor], tf.Tensor]] = {
    "gelu": _gelu,
    "gelu_new": functools.partial(tf.nn.gelu, approximate=True),
    "relu": tf.nn.relu,
}


def dropout(values: tf.Tensor, rate: float, seed: tf.Tensor | None) -> tf.Tensor:
    """Without a seed, as in tagging, nothing is dropped."""
    if seed is None or not rate:
        return values
    return values * tf.where(tf.random.stateless_uniform(tf.shape(values), seed) >= rate, 1 / (1 - rate), 0.0)


def _mean(values: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(values, axis=1, keepdims=True)
