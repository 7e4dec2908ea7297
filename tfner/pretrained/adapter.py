"""An adapter: what pre-training changed in a transformer's weights, and the names' head, in one small file.

A change is stored whole under its weight's name, or as the two factors `NAME/left` and `NAME/right`. Each matrix is
rounded to eight bits, with a scale for each column.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import safetensors.numpy

_STEP = ":step"  # Ends the name of a rounded matrix's scales.


def write_rounded(arrays: Mapping[str, np.ndarray], path: Path) -> None:
    """Saves matrices in int8, and vectors as they are."""
    parts = {}
    for name, array in arrays.items():
        parts[name] = np.ascontiguousarray(array, np.float32)
        if array.ndim == 2:
            parts[name + _STEP] = step = np.maximum(np.abs(parts[name]).max(axis=0) / 127, 1e-12)
            parts[name] = np.rint(parts[name] / step).astype(np.int8)
    path.write_bytes(safetensors.numpy.save(parts))


def read_rounded(path: Path) -> dict[str, np.ndarray]:
    """Returns the arrays that `write_rounded` saved, in float32."""
    parts = safetensors.numpy.load_file(path)
    return {
        name: part.astype(np.float32) * parts.get(name + _STEP, 1)
        for name, part in parts.items()
        if not name.endswith(_STEP)
    }


def add_adapter(weights: Mapping[str, np.ndarray], parts: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Returns the weights with the adapter's changes added."""

    def change(name: str) -> np.ndarray | float:
        return parts[f"{name}/left"] @ parts[f"{name}/right"] if f"{name}/left" in parts else parts.get(name, 0.0)

    return {name: weight + change(name) for name, weight in weights.items()}
