"""Reads a transformer's saved vocabulary, for training to learn which scripts it has. It needs no TensorFlow."""

import base64
from collections.abc import Mapping
from typing import Any

import re2

from tfner.corpus.scripts import UNSPACED, scripts_of_vocabulary


def pieces_of(vocabulary: Mapping[str, Any]) -> list[str]:
    """Returns the text of each piece. Bytes that are only a part of a character are left out."""
    settings = vocabulary["settings"]
    if vocabulary["kind"] == "wordpiece":
        return list(settings["vocab"])
    if vocabulary["kind"] == "sentencepiece":
        return [piece.piece for piece in _sentencepiece_model(settings).pieces]
    spelled = {piece: bytes([byte]) for byte, piece in enumerate(settings["byte_ids"])}
    for left, right, merged in settings["merges"]:
        spelled[merged] = spelled.get(left, b"") + spelled.get(right, b"")
    return [data.decode(errors="ignore") for data in spelled.values()]


def segmenter_of(vocabulary: Mapping[str, Any]) -> str:
    """Returns a SentencePiece model, in base64, of only the pieces in the scripts that have no spaces.

    It is empty if the vocabulary is of another kind, or has none of those scripts.
    """
    if vocabulary["kind"] != "sentencepiece":
        return ""
    model = _sentencepiece_model(vocabulary["settings"])
    unspaced = re2.compile(f"▁?{UNSPACED}*")
    kept = [piece for piece in model.pieces if piece.type == piece.UNKNOWN or unspaced.fullmatch(piece.piece)]
    if not scripts_of_vocabulary(piece.piece for piece in kept):
        return ""
    smaller = type(model)(pieces=kept, normalizer_spec=model.normalizer_spec)
    return base64.b64encode(smaller.SerializeToString()).decode()


def _sentencepiece_model(settings: Mapping[str, Any]) -> Any:
    from transformers.utils.sentencepiece_model_pb2_new import ModelProto  # type: ignore[attr-defined]

    return ModelProto.FromString(base64.b64decode(settings["model"]))
