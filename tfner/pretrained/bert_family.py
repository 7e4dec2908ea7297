"""Reads the Hugging Face configurations and weights of BERT-like encoders, and gives them tfner's names."""

import dataclasses
import json
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from tfner.core.files import json_checksum
from tfner.pretrained.type_names import SavedNamesHead

ACTIVATIONS = ("gelu", "gelu_new", "relu")
_MIN_POSITIONS = 12  # Room for the smallest window, with its start and end tokens.


@dataclasses.dataclass(frozen=True)
class Architecture:
    """A transformer's sizes. `pieces` and `positions` count the rows of the subword and the position embeddings."""

    pieces: int
    positions: int
    size: int
    inner_size: int
    layers: int
    heads: int
    activation: str
    epsilon: float
    cases: int = 0  # Rows of a third table, which tells an encoder with an uncased vocabulary each word's case.
    merge_after: int = 0  # Layers after which the subwords of each word become one state. With 0 they never do.
    narrow_sizes: Sequence[int] = ()  # Those of the last feed-forward layers, in place of `inner_size`.

    def check(self, weights: Mapping[str, np.ndarray]) -> None:
        """Raises `ValueError` unless tfner can run this architecture and the weights have its names and shapes."""
        if self.activation not in ACTIVATIONS:
            raise ValueError(f"its activation is {self.activation!r}")
        if self.positions < _MIN_POSITIONS or self.heads < 1 or self.size % self.heads:
            raise ValueError(f"it has {self.positions} positions and {self.heads} heads")
        if not 0 <= self.merge_after < max(self.layers, 1):
            raise ValueError(f"it merges subwords after {self.merge_after} of {self.layers} layers")
        found = {name: array.shape for name, array in weights.items()}
        has_layers = len(self.narrow_sizes) <= self.layers <= len(weights)
        if not has_layers or found != self._shapes(found.get("projection/kernel")):
            raise ValueError("the weights do not fit the encoder's sizes")

    def _shapes(self, projection: tuple[int, ...] | None) -> dict[str, tuple[int, ...]]:
        """A small ELECTRA has narrower embeddings, and a `projection` that widens them after their norm."""
        size = self.size
        width = projection[0] if projection else self.size
        shapes: dict[str, tuple[int, ...]] = {"pieces": (self.pieces, width), "positions": (self.positions, width)}
        shapes |= {"norm/scale": (width,), "norm/bias": (width,)}
        if self.cases:
            shapes["cases"] = (self.cases, width)
        if projection:
            shapes |= {"projection/kernel": (width, size), "projection/bias": (size,)}
        inner_sizes = [self.inner_size] * (self.layers - len(self.narrow_sizes)) + list(self.narrow_sizes)
        for index, inner in enumerate(inner_sizes):
            kernels = {"attention": (size, 3 * size), "output": (size, size)}
            kernels |= {"up": (size, inner), "down": (inner, size)}
            shapes |= {f"layer_{index}/{norm}/{role}": (size,) for norm in _NORMS for role in ("scale", "bias")}
            for part, shape in kernels.items():
                shapes |= {f"layer_{index}/{part}/kernel": shape, f"layer_{index}/{part}/bias": shape[1:]}
        return shapes


class Pretrained(NamedTuple):
    """A transformer to start from."""

    name: str  # Its name on the hub, or its folder's last name and a slash.
    architecture: Architecture
    vocabulary: dict[str, Any]  # What a `SubwordFeaturizer` is made from.
    read_weights: Callable[[], dict[str, np.ndarray]]  # Reads from disk each time, so that no copy stays in memory.
    checksum: str  # Of the weights' files.
    names_head: SavedNamesHead | None = None  # If it was pre-trained with the names of types.

    @property
    def names_layers(self) -> int:
        """The number of layers that its names' head reads."""
        assert self.names_head
        return len(self.names_head.weights["projection"]) // self.architecture.size

    @property
    def checksums(self) -> dict[str, Any]:
        return {"encoder": json_checksum([self.checksum, vars(self.architecture), self.vocabulary])}


class Family(NamedTuple):
    weight_prefix: str  # What a checkpoint with a task head puts before the names of the encoder's weights.
    positions_follow_padding: bool = False  # Whether position ids start after the padding id, and not at 0.
    has_segments: bool = True  # Whether it has embeddings for the token types.
    inner_size_setting: str = "intermediate_size"  # This and the next are names in its configuration.
    activation_setting: str = "hidden_act"
    weight_names: Mapping[str, str] = {}  # Parts of its weights' names, each with what BERT has in that place.


FAMILIES = {  # By the `model_type` in config.json.
    "bert": Family("bert"),
    "camembert": Family("roberta", positions_follow_padding=True),
    "distilbert": Family(
        "distilbert",
        has_segments=False,
        inner_size_setting="hidden_dim",
        activation_setting="activation",
        weight_names={
            "transformer.layer": "encoder.layer",
            "q_lin": "self.query",
            "k_lin": "self.key",
            "v_lin": "self.value",
            "out_lin": "output.dense",
            "sa_layer_norm": "attention.output.LayerNorm",
            "ffn.lin1": "intermediate.dense",
            "ffn.lin2": "output.dense",
            "output_layer_norm": "output.LayerNorm",
        },
    ),
    "electra": Family("electra"),
    "roberta": Family("roberta", positions_follow_padding=True),
    "xlm-roberta": Family("roberta", positions_follow_padding=True),
}
SINGLE_FILE = "model.safetensors"
INDEX = "model.safetensors.index.json"
_DENSE = {"output": "attention.output.dense", "up": "intermediate.dense", "down": "output.dense"}
_NORMS = {"attention_norm": "attention.output.LayerNorm", "norm": "output.LayerNorm"}


def architecture_of(config: Any) -> Architecture:
    """Returns the sizes in a transformers configuration."""
    family = FAMILIES[config.model_type]
    return Architecture(
        pieces=config.vocab_size,
        positions=config.max_position_embeddings - _first_position(config),
        size=config.hidden_size,
        inner_size=getattr(config, family.inner_size_setting),
        layers=config.num_hidden_layers,
        heads=config.num_attention_heads,
        activation=getattr(config, family.activation_setting),
        epsilon=getattr(config, "layer_norm_eps", 1e-12),  # DistilBERT has no such setting.
    )


def weight_files(folder: Path) -> list[Path]:
    """Returns the path of the single weights file, or those of the shards. The files may not exist."""
    if (folder / SINGLE_FILE).exists() or not (folder / INDEX).exists():
        return [folder / SINGLE_FILE]
    shards = json.loads((folder / INDEX).read_bytes())["weight_map"].values()
    return [folder / Path(name).name for name in sorted(set(shards))]


def read_weights(folder: Path, config: Any) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Returns the encoder's weights in float32, with kernels as [inputs, outputs], and the files' other arrays."""
    import ml_dtypes  # noqa: F401  (Teaches NumPy the bfloat16 of some checkpoints, and takes a second to load.)

    family = FAMILIES[config.model_type]
    found = {
        _as_in_bert(name, family): array
        for file in weight_files(folder)
        for name, array in safetensors.numpy.load_file(file).items()
    }

    def take(name: str) -> np.ndarray:
        if name not in found:
            raise ValueError(f"its weights lack {name}")
        array = found.pop(name)
        return np.ascontiguousarray(array if name.startswith("embeddings.") else array.T, np.float32)

    # Every text is segment 0, so that segment's embedding is added to the position embeddings once, here.
    segment = take("embeddings.token_type_embeddings.weight")[0] if family.has_segments else 0
    weights = {
        "pieces": take("embeddings.word_embeddings.weight"),
        "positions": take("embeddings.position_embeddings.weight")[_first_position(config) :] + segment,
        "norm/scale": take("embeddings.LayerNorm.weight"),
        "norm/bias": take("embeddings.LayerNorm.bias"),
    }
    if "embeddings_project.weight" in found:
        weights["projection/kernel"] = take("embeddings_project.weight")
        weights["projection/bias"] = take("embeddings_project.bias")
    for index in range(config.num_hidden_layers):
        ours = f"layer_{index}"
        theirs = f"encoder.layer.{index}"
        for role, name in (("kernel", "weight"), ("bias", "bias")):
            parts = [take(f"{theirs}.attention.self.{part}.{name}") for part in ("query", "key", "value")]
            weights[f"{ours}/attention/{role}"] = np.concatenate(parts, axis=-1)
            weights |= {f"{ours}/{part}/{role}": take(f"{theirs}.{path}.{name}") for part, path in _DENSE.items()}
        for role, name in (("scale", "weight"), ("bias", "bias")):
            weights |= {f"{ours}/{part}/{role}": take(f"{theirs}.{path}.{name}") for part, path in _NORMS.items()}
    return weights, found


def _as_in_bert(name: str, family: Family) -> str:
    """Returns the name that a weight has in a BERT without a task head."""
    prefixes = "|".join(each.weight_prefix for each in FAMILIES.values())
    for theirs, berts in {".gamma": ".weight", ".beta": ".bias", **family.weight_names}.items():
        name = name.replace(theirs, berts)
    return re.sub(rf"^({prefixes})\.", "", name)


def _first_position(config: Any) -> int:
    return config.pad_token_id + 1 if FAMILIES[config.model_type].positions_follow_padding else 0
