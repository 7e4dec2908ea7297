"""Reads a transformer's saved vocabulary, for training to learn which scripts it has, and writes SentencePiece's."""

import base64
import functools
from collections.abc import Iterable, Mapping
from typing import Any

import re2

from tfner.corpus.scripts import UNSPACED, scripts_of_vocabulary

NORMAL = 1  # The types of a subword in a SentencePiece model.
UNKNOWN = 2
CONTROL = 3
# The fields of SentencePiece's file format, sentencepiece_model.proto, that tfner uses.
_SCHEMA = """
name: "sentencepiece_model.proto"
message_type {
  name: "Model"
  field { name: "pieces" number: 1 label: LABEL_REPEATED type_name: "Piece" }
  field { name: "normalizer_spec" number: 3 type_name: "NormalizerSpec" }
}
message_type {
  name: "Piece"
  field { name: "piece" number: 1 type: TYPE_STRING }
  field { name: "score" number: 2 type: TYPE_FLOAT }
  field { name: "type" number: 3 type: TYPE_INT32 }
}
message_type {
  name: "NormalizerSpec"
  field { name: "precompiled_charsmap" number: 2 type: TYPE_BYTES }
}
"""


def subwords_of(vocabulary: Mapping[str, Any]) -> list[str]:
    """Returns the text of each subword. Bytes that are only a part of a character are left out."""
    settings = vocabulary["settings"]
    if vocabulary["kind"] == "wordpiece":
        return list(settings["vocab"])
    if vocabulary["kind"] == "sentencepiece":
        return [entry.piece for entry in _read_sentencepiece(settings).pieces]
    spelled = {subword: bytes([byte]) for byte, subword in enumerate(settings["byte_ids"])}
    for left, right, merged in settings["merges"]:
        spelled[merged] = spelled.get(left, b"") + spelled.get(right, b"")
    return [data.decode(errors="ignore") for data in spelled.values()]


def segmenter_of(vocabulary: Mapping[str, Any]) -> str:
    """Returns a SentencePiece model, in base64, of only the subwords in the scripts that have no spaces.

    It is empty if the vocabulary is of another kind, or has none of those scripts.
    """
    if vocabulary["kind"] != "sentencepiece":
        return ""
    model = _read_sentencepiece(vocabulary["settings"])
    unspaced = re2.compile(f"▁?{UNSPACED}*")
    kept = [entry for entry in model.pieces if entry.type == UNKNOWN or unspaced.fullmatch(entry.piece)]
    if not scripts_of_vocabulary(entry.piece for entry in kept):
        return ""
    return write_sentencepiece(kept, model.normalizer_spec.precompiled_charsmap)


def write_sentencepiece(entries: Iterable[Any], character_map: bytes) -> str:
    """Returns a SentencePiece model in base64. Each entry has the `piece`, `score` and `type` of one subword."""
    model = _model_class()(pieces=entries, normalizer_spec={"precompiled_charsmap": character_map})
    return base64.b64encode(model.SerializeToString()).decode()


def _read_sentencepiece(settings: Mapping[str, Any]) -> Any:
    return _model_class().FromString(base64.b64decode(settings["model"]))


@functools.cache
def _model_class() -> Any:
    from google.protobuf import descriptor_pb2, message_factory, text_format

    schema = text_format.Parse(_SCHEMA, descriptor_pb2.FileDescriptorProto())
    return message_factory.GetMessages([schema])["Model"]
