"""Turns a model folder's arrays into a network's weights."""

from collections.abc import Mapping

import keras
import numpy as np
import tensorflow as tf

from tfner.core.model_folder import MANIFEST, aligned


def as_variable(array: np.ndarray, name: str) -> keras.Variable:
    """Returns a weight that shares the array's memory if it can, until it is first changed."""
    tensor = tf.experimental.dlpack.from_dlpack(aligned(array).__dlpack__())
    return keras.Variable(tensor, dtype=array.dtype.name, trainable=array.dtype == np.float32, name=name)


def load_weights(saved: Mapping[str, np.ndarray], weights: Mapping[str, keras.Variable]) -> None:
    """Assigns each weight the array of its name. Raises `ValueError` if the names or the shapes differ."""
    if {name: tuple(weight.shape) for name, weight in weights.items()} != {name: a.shape for name, a in saved.items()}:
        raise ValueError(f"the weights do not fit the types and sizes in {MANIFEST}")
    for name, weight in weights.items():
        weight.assign(saved[name])
