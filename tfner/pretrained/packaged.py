"""The encoders that come with tfner. Each is an adapter in this package, over a model on the hub.

An adapter is one small file, with the names' head and what pre-training changed in the weights. A change is stored
whole under its weight's name, or as the two factors `NAME/left` and `NAME/right`. Each matrix is quantised to int8,
with a scale for each column.

An adapter may also make its base slimmer. `slim/layer_N` then lists the neurons that a narrowed layer keeps, and
`slim/merge_after` holds that size of the architecture. The changes are those of the narrowed weights.
"""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from tfner.core.outputs import atomic_write
from tfner.pretrained.bert_family import Architecture

SLIM = "slim/"
_STEP = ":step"  # Ends the name of a quantised matrix's scales.


class Base(NamedTuple):
    """A model on the hub. An adapter fits only this revision, with these files."""

    name: str
    revision: str
    checksums: dict[str, str]


_ROBERTA = Base(
    "FacebookAI/roberta-base",
    "e2da8e2f811d1448a5b465c236feacd80ffbac7b",
    {
        "config.json": "ef0185e2aae6e06c5f105a285006952c340e20c7dbf43c86ec82601b13fc45e9",
        "model.safetensors": "5bde1d28afb363d0103324efeb5afc8b2b397fe5e04beabb9b1ef355255ade81",
        "tokenizer.json": "847bbeab6174d66a88898f729d52fa8d355fafe1bea101cf960dd404581df70e",
        "tokenizer_config.json": "994f46754c5bf4014f1aa92d34b1374319c3a6b3f702105cd5b742beaecd18ce",
    },
)
_MINI_LM = Base(
    "sentence-transformers/all-MiniLM-L6-v2",
    "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    {
        "config.json": "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41",
        "model.safetensors": "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
        "tokenizer.json": "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037",
        "tokenizer_config.json": "acb92769e8195aabd29b7b2137a9e6d6e25c476a4f15aa4355c233426c61576b",
    },
)
_XLM_ROBERTA = Base(
    "FacebookAI/xlm-roberta-base",
    "e73636d4f797dec63c3081bb6ed5c7b0bb3f2089",
    {
        "config.json": "d66ed8cd4f2a93b358c245e50736fa389ed4f35c0bae7aad0b32abb20c62b579",
        "model.safetensors": "6fd4797bc397c3b8b55d6bb5740366b57e6a3ce91c04c77f22aafc0c128e6feb",
        "tokenizer.json": "a898ea75433890f6610f4e470b8ebeb0c21dce5c8dd61f892eb09eb5919d2e2c",
        "tokenizer_config.json": "994f46754c5bf4014f1aa92d34b1374319c3a6b3f702105cd5b742beaecd18ce",
    },
)

PACKAGED = {"default": _ROBERTA, "small": _MINI_LM, "multilingual": _XLM_ROBERTA}  # By the value of --encoder.
NAME_ENCODER = _MINI_LM  # It reads the types' names for all three.


def adapter_file(name: str) -> Path:
    return Path(__file__).with_name("adapters") / f"{name}.safetensors"


def write_adapter(arrays: Mapping[str, np.ndarray], path: Path) -> None:
    """Saves matrices in int8, and vectors as they are."""
    parts = {}
    for name, array in arrays.items():
        array = np.ascontiguousarray(array, np.float32)
        if array.ndim == 2:
            step = np.maximum(np.abs(array).max(axis=0) / 127, 1e-12)
            parts[name + _STEP] = step
            array = np.rint(array / step).astype(np.int8)
        parts[name] = array
    with atomic_write(path, "wb") as file:
        file.write(safetensors.numpy.save(parts))


def read_adapter(path: Path, prefix: str = "") -> dict[str, np.ndarray]:
    """Returns those of the arrays that `write_adapter` saved whose names start with `prefix`, in float32."""
    with safetensors.safe_open(path, "numpy") as file:
        parts = {name: file.get_tensor(name) for name in file.keys() if name.startswith(prefix)}  # noqa: SIM118
    return {
        name: part.astype(np.float32) * parts.get(name + _STEP, 1)
        for name, part in parts.items()
        if not name.endswith(_STEP)
    }


def adapted_sizes(base: Architecture, parts: Mapping[str, np.ndarray]) -> Architecture:
    if f"{SLIM}merge_after" not in parts:
        return base
    merge_after = int(parts[f"{SLIM}merge_after"][0])
    kept = (parts.get(f"{SLIM}layer_{index}") for index in range(base.layers))
    narrow_sizes = [len(neurons) for neurons in kept if neurons is not None]
    return dataclasses.replace(base, merge_after=merge_after, narrow_sizes=narrow_sizes)


def add_adapter(weights: Mapping[str, np.ndarray], parts: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Returns the weights, narrowed to the neurons that the adapter keeps, with its changes added."""

    def narrowed(name: str) -> np.ndarray:
        layer, _, role = name.partition("/")
        axis = {"up/kernel": 1, "up/bias": 0, "down/kernel": 0}.get(role)
        if axis is None or SLIM + layer not in parts:
            return weights[name]
        return weights[name].take(parts[SLIM + layer].astype(int), axis)

    def change(name: str) -> np.ndarray | float:
        return parts[f"{name}/left"] @ parts[f"{name}/right"] if f"{name}/left" in parts else parts.get(name, 0.0)

    return {name: narrowed(name) + change(name) for name in weights}
