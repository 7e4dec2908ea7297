"""Quantises a transformer's weights to int8, and fixes the scales by which its dense layers quantise their inputs.

A kernel has a scale for each column, and the subword embeddings one for each row. A few features of a layer's input are
many times as large as the rest, and one scale for all would leave those nothing. So each feature is centred, and most
of its range is moved into the kernel (Xiao et al.'s SmoothQuant). After the activation the large values belong to
single subwords instead, so there each subword gets its own scale when it is read.
"""

from collections.abc import Mapping

import numpy as np

LIMIT = 127  # The largest quantised weight.
ZERO = 128  # A centred input is quantised to uint8, in which this stands for 0.
_MOVED_SHARE = 0.7  # Of a feature's range, as an exponent.
Arrays = Mapping[str, np.ndarray]


def is_quantised(weights: Arrays) -> bool:
    return any(array.dtype == np.int8 for array in weights.values())


def is_layer_kernel(name: str) -> bool:
    """Whether a weight is the kernel of a dense layer that changes precision."""
    return name.startswith("layer_") and name.endswith("/kernel")


def scales_each_subword(layer: str) -> bool:
    return layer.endswith("/down")


def quantise_table(table: np.ndarray) -> dict[str, np.ndarray]:
    """Returns the weights that take the place of the subword embeddings."""
    limits = _peaks(table, axis=1)
    return {"pieces": _quantise(table, limits), "pieces/limits": limits}


def quantise_dense(layer: str, kernel: np.ndarray, bias: np.ndarray, inputs: np.ndarray) -> dict[str, np.ndarray]:
    """Returns the weights that take the place of a dense layer's. `inputs` is a sample, float32[subwords, features]."""
    means = inputs.mean(axis=0)
    if scales_each_subword(layer):
        quantised, limits = _quantise_kernel(kernel)
        mean_error = means @ kernel - means @ quantised * limits[0] / LIMIT
        parts = {"bias": bias + mean_error, "offsets": _offsets(quantised, limits)}
    else:
        ranges = np.abs(inputs - means).max(axis=0)
        ranges = np.maximum(ranges, max(np.median(ranges), 1e-6))  # The sample may have missed a feature's peaks.
        steps = ranges**_MOVED_SHARE / np.maximum(np.abs(kernel).max(axis=1), 1e-6) ** (1 - _MOVED_SHARE)
        steps *= (ranges / steps).max() / LIMIT
        quantised, limits = _quantise_kernel(kernel * steps[:, None])
        parts = {"bias": bias + means @ kernel + _offsets(quantised, limits)}
        parts |= {"input_scales": 1 / steps, "input_shifts": ZERO + 0.5 - means / steps}  # A cast rounds down.
    return {f"{layer}/{role}": array for role, array in {**parts, "kernel": quantised, "limits": limits[0]}.items()}


def without_scales(weights: Arrays) -> dict[str, np.ndarray]:
    """Returns the weights that a float32 model has too. Raises `ValueError` for a wrong type or a missing scale."""
    scales: dict[str, tuple[int, ...]] = {}  # Their shapes.
    quantised = []
    if is_quantised(weights):
        quantised = ["pieces", *filter(is_layer_kernel, weights)]
        scales["pieces/limits"] = (len(weights["pieces"]), 1)
    for name in quantised[1:]:
        layer = name.removesuffix("/kernel")
        inputs, outputs = weights[name].shape
        sizes = {"offsets": outputs} if scales_each_subword(layer) else {"input_shifts": inputs, "input_scales": inputs}
        scales |= {f"{layer}/{role}": (size,) for role, size in {**sizes, "limits": outputs}.items()}
    if any(name not in weights or weights[name].shape != shape for name, shape in scales.items()):
        raise ValueError("the scales do not fit the int8 weights")
    for name, array in weights.items():
        if array.dtype != (np.int8 if name in quantised else np.float32):
            raise ValueError(f"its weight {name} is of type {array.dtype}")
    return {name: array for name, array in weights.items() if name not in scales}


def _quantise_kernel(kernel: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the kernel in int8, and float32[1, outputs], the value for which `LIMIT` stands in each column.

    A CPU without VNNI adds the products of rows 0 and 1, 2 and 3, and so on, in 16 bits. The limits cover the sums of
    those weights too, so that this cannot overflow.
    """
    limits = np.maximum(_peaks(kernel, axis=0), _peaks(kernel[:-1:2] + kernel[1::2], axis=0))
    return _quantise(kernel, limits), limits


def _peaks(matrix: np.ndarray, axis: int) -> np.ndarray:
    """Returns the largest magnitude in each column (axis 0) or row (axis 1). It is never quite 0."""
    return np.maximum(np.maximum(matrix.max(axis, keepdims=True), -matrix.min(axis, keepdims=True)), 1e-12)


def _quantise(matrix: np.ndarray, limits: np.ndarray) -> np.ndarray:
    scaled = matrix * (LIMIT / limits)
    return np.rint(scaled, out=scaled).astype(np.int8)


def _offsets(quantised: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Returns float32[outputs], which cancels what `ZERO` adds to a product with this kernel."""
    return -ZERO / LIMIT * quantised.sum(axis=0, dtype=np.float32) * limits[0]
