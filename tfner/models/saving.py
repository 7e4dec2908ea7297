"""A network to and from the contents of a model folder."""

import dataclasses
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfner import folder
from tfner.models.bilstm import BiLstmEncoder
from tfner.models.network import Encoder, Network
from tfner.models.options import ModelOptions
from tfner.models.transformer import TransformerEncoder
from tfner.pretrained.source import encoder_of
from tfner.text.pieces import Pieces
from tfner.text.vocabulary import Vocabulary


def to_saved(
    network: Network, path: Path, manifest: dict[str, Any], *, only_encoder: bool = False
) -> folder.SavedModel:
    """The network, and `manifest` beside its own entries."""
    encoder = network.encoder
    own: dict[str, Any] = {} if only_encoder else {"types": network.tags.types}
    own["model"] = dataclasses.asdict(network.options)
    if isinstance(encoder, TransformerEncoder):
        own["transformer"], vocabulary = dataclasses.asdict(encoder.architecture), dict(encoder.vocabulary.saved)
    else:
        words, tuned = list(encoder.vocabulary.words), encoder.tuned_words.shape[0] - 1
        vocabulary = {"tuned": words[:tuned], "frozen": words[tuned:], "characters": encoder.vocabulary.characters}
    prefix = "encoder/" if only_encoder else ""
    weights = {name: _shared(weight) for name, weight in network.named_weights().items() if name.startswith(prefix)}
    return folder.SavedModel(path, own | manifest, vocabulary, weights)


def from_saved(saved: folder.SavedModel, tagging_dtype: tf.DType) -> Network:
    """Raises `ValueError`, `LookupError` or `TypeError` if the folder's parts do not fit together."""
    options = ModelOptions(**saved.manifest["model"])
    encoder: Encoder
    if options.is_transformer:
        architecture, own = encoder_of(saved)
        encoder = TransformerEncoder(options, architecture, Pieces(saved.vocabulary, architecture.positions), own)
        encoder.tagging_dtype = tagging_dtype
    else:
        tuned = saved.vocabulary["tuned"]
        vocabulary = Vocabulary(tuned + saved.vocabulary["frozen"], saved.vocabulary["characters"])
        encoder = BiLstmEncoder(options, vocabulary, len(tuned), seed=0)
    network = Network(options, saved.manifest["types"], encoder, groups=len(saved.weights.get("head/counts", [0])))
    weights = network.named_weights()
    if {name: tuple(w.shape) for name, w in weights.items()} != {name: w.shape for name, w in saved.weights.items()}:
        raise ValueError(f"the weights do not fit the types and sizes in {folder.MANIFEST}")
    for name, weight in weights.items():
        weight.assign(saved.weights[name])
    return network


def _shared(weight: keras.Variable) -> np.ndarray:
    """The weight's own memory. A copy of a large model would be the peak of a whole run."""
    return np.asarray(memoryview(tf.convert_to_tensor(weight)))
