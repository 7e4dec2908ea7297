"""A Hugging Face tokenizer as the plain data from which `tfner.text.pieces` builds graph ops."""

import base64
import json
from collections.abc import Iterator
from typing import Any

from tfner.messages import counted, log

_BYTES_SHOWN_AS_THEMSELVES = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
# Sums of such scores are exact in float32, so that ties, as of "e ee" and "ee e", break as in Hugging Face's float64.
_SCORE_STEP = 2**-14


def describe_tokenizer(tokenizer: Any) -> dict[str, Any]:
    """Raises `ValueError` for one that the graph ops would not equal."""
    file = json.loads(tokenizer.backend_tokenizer.to_str())
    model = file["model"]
    steps = {step["type"]: step for part in ("normalizer", "pre_tokenizer") for step in _steps(file[part])}
    if len(model["vocab"]) <= len(tokenizer.all_special_ids):  # What transformers makes when it finds no file.
        raise ValueError("its tokenizer's files are missing")
    if model["type"] == "BPE" and set(steps) == {"ByteLevel"}:
        kind, settings = "bpe", _byte_pairs(model, tokenizer.unk_token_id)
    elif model["type"] == "WordPiece" and set(steps) == {"BertNormalizer", "BertPreTokenizer"}:
        kind, settings = "wordpiece", _word_pieces(model, steps["BertNormalizer"])
    elif model["type"] == "Unigram" and set(steps) - {"Precompiled", "WhitespaceSplit"} == {"Metaspace"}:
        kind, settings = "sentencepiece", _sentence_pieces(model, steps, set(tokenizer.all_special_ids))
    else:
        raise ValueError(f"its tokenizer is {' + '.join([*steps, model['type']])}, which tfner cannot run")
    if added := [token for token in file["added_tokens"] if not token["special"]]:
        log.warning(f"--encoder: the tokenizer has {counted(len(added), 'added token')}, which tfner splits as text.")
    marks = {"start": tokenizer.cls_token_id, "end": tokenizer.sep_token_id, "unknown": tokenizer.unk_token_id}
    if None in marks.values():
        raise ValueError("its tokenizer lacks a start, end or unknown token")
    return {"kind": kind, "settings": settings, **marks}


def _steps(step: dict[str, Any] | None) -> Iterator[dict[str, Any]]:
    if step and step["type"] == "Sequence":
        for inner in step.get("normalizers") or step.get("pretokenizers") or ():
            yield from _steps(inner)
    elif step:
        yield step


def _byte_pairs(model: dict[str, Any], unknown: int) -> dict[str, Any]:
    """The vocabulary writes a byte that has no visible character as the next free one from U+0100."""
    ids, hidden = model["vocab"], iter(range(0x100, 0x200))
    characters = [chr(byte if byte in _BYTES_SHOWN_AS_THEMSELVES else next(hidden)) for byte in range(256)]
    return {
        "byte_ids": [ids.get(character, unknown) for character in characters],
        "merges": [[ids[left], ids[right], ids[left + right]] for left, right in model["merges"]],
    }


def _word_pieces(model: dict[str, Any], normalizer: dict[str, Any]) -> dict[str, Any]:
    names = ("vocab", "unk_token", "continuing_subword_prefix", "max_input_chars_per_word")
    lowercase, strip_accents = normalizer["lowercase"], normalizer["strip_accents"]
    return {name: model[name] for name in names} | {
        "handle_chinese_chars": normalizer["handle_chinese_chars"],
        "strip_accents": lowercase if strip_accents is None else strip_accents,
        "lowercase": lowercase,
    }


def _sentence_pieces(model: dict[str, Any], steps: dict[str, Any], special: set[int]) -> dict[str, Any]:
    """A SentencePiece model with the encoder's own ids, which XLM-R's published one does not have."""
    from transformers.utils.sentencepiece_model_pb2_new import ModelProto  # type: ignore[attr-defined]

    proto, kinds = ModelProto(), ModelProto.SentencePiece
    for index, (piece, score) in enumerate(model["vocab"]):
        kind = kinds.UNKNOWN if index == model["unk_id"] else kinds.CONTROL if index in special else kinds.NORMAL
        proto.pieces.add(piece=piece, score=round(score / _SCORE_STEP) * _SCORE_STEP, type=kind)
    characters = steps.get("Precompiled", {}).get("precompiled_charsmap")
    proto.normalizer_spec.precompiled_charsmap = base64.b64decode(characters or "")
    return {"model": base64.b64encode(proto.SerializeToString()).decode()}
