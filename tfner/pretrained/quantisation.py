"""Rounds a transformer's weights to int8, and fixes the scales by which its dense layers round their inputs.

A kernel has a scale for each column, and the piece embeddings one for each row. A few features of a layer's input are
many times as large as the rest, and one scale for all would leave those nothing. So each feature is centred, and most
of its range is moved into the kernel (Xiao et al.'s SmoothQuant). After the activation the large values belong to
single pieces instead, so there each piece gets its own scale when it is read.
"""

from collections.abc import Mapping

import numpy as np

LIMIT = 127  # The largest rounded weight.
ZERO = 128  # A centred input is rounded to uint8, in which this stands for 0.
_MOVED_SHARE = 0.7  # Of a feature's range, as an exponent.
Arrays = Mapping[str, np.ndarray]


def is_quantised(weights: Arrays) -> bool:
    return any(array.dtype == np.int8 for array in weights.values())


def scales_each_piece(layer: str) -> bool:
    return layer.endswith("/down")


def quantise_table(table: np.ndarray) -> dict[str, np.ndarray]:
    """Returns the weights that take the place of the piece embeddings."""
    limits = _peaks(table, axis=1)
    return {"pieces": _round(table, limits), "pieces/limits": limits}


def quantise_dense(layer: str, kernel: np.ndarray, bias: np.ndarray, inputs: np.ndarray) -> dict[str, np.ndarray]:
    """Returns the weights that take the place of a dense layer's. `inputs` is a sample, float32[pieces, features]."""
    means = inputs.mean(axis=0)
    if scales_each_piece(layer):
        rounded, limits = _round_kernel(kernel)
        mean_error = means @ kernel - means @ rounded * limits[0] / LIMIT
        parts = {"bias": bias + mean_error, "offsets": _offsets(rounded, limits)}
    else:
        ranges = np.abs(inputs - means).max(axis=0)
        ranges = np.maximum(ranges, max(np.median(ranges), 1e-6))  # The sample may have missed a feature's peaks.
        steps = ranges**_MOVED_SHARE / np.maximum(np.abs(kernel).max(axis=1), 1e-6) ** (1 - _MOVED_SHARE)
        steps *= (ranges / steps).max() / LIMIT
        rounded, limits = _round_kernel(kernel * steps[:, None])
        parts = {"bias": bias + means @ kernel + _offsets(rounded, limits)}
        parts |= {"input_scales": 1 / steps, "input_shifts": ZERO + 0.5 - means / steps}  # A cast rounds down.
    return {f"{layer}/{role}": array for role, array in {**parts, "kernel": rounded, "limits": limits[0]}.items()}


def without_scales(weights: Arrays) -> dict[str, np.ndarray]:
    """Returns the weights that a float32 model has too. Raises `ValueError` for a wrong type or a missing scale."""
    scales: dict[str, tuple[int, ...]] = {}  # Their shapes.
    rounded = []
    if is_quantised(weights):
        rounded = ["pieces", *(name for name in weights if name.startswith("layer_") and name.endswith("/kernel"))]
        scales["pieces/limits"] = (len(weights["pieces"]), 1)
    for name in rounded[1:]:
        layer, (inputs, outputs) = name.removesuffix("/kernel"), weights[name].shape
        sizes = {"offsets": outputs} if scales_each_piece(layer) else {"input_shifts": inputs, "input_scales": inputs}
        scales |= {f"{layer}/{role}": (size,) for role, size in {**sizes, "limits": outputs}.items()}
    if any(name not in weights or weights[name].shape != shape for name, shape in scales.items()):
        raise ValueError("the scales do not fit the int8 weights")
    for name, array in weights.items():
        if array.dtype != (np.int8 if name in rounded else np.float32):
            raise ValueError(f"its weight {name} is of type {array.dtype}")
    return {name: array for name, array in weights.items() if name not in scales}


def _round_kernel(kernel: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the kernel in int8, and float32[1, outputs], the value for which `LIMIT` stands in each column.

    A CPU without VNNI adds the products of rows 0 and 1, 2 and 3, and so on, in 16 bits. The limits cover the sums of
    those weights too, so that this cannot overflow.
    """
    limits = np.maximum(_peaks(kernel, axis=0), _peaks(kernel[:-1:2] + kernel[1::2], axis=0))
    return _round(kernel, limits), limits


def _peaks(matrix: np.ndarray, axis: int) -> np.ndarray:
    """Returns the largest magnitude in each column (axis 0) or row (axis 1). It is never quite 0."""
    return np.maximum(np.maximum(matrix.max(axis, keepdims=True), -matrix.min(axis, keepdims=True)), 1e-12)


def _round(matrix: np.ndarray, limits: np.ndarray) -> np.ndarray:
    scaled = matrix * (LIMIT / limits)
    return np.rint(scaled, out=scaled).astype(np.int8)


def _offsets(rounded: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Returns float32[outputs], which cancels what `ZERO` adds to a product with this kernel."""
    return -ZERO / LIMIT * rounded.sum(axis=0, dtype=np.float32) * limits[0]
