"""Converts a Hugging Face tokenizer into the plain data from which `tfner.text.subword_ids` builds graph ops."""

import base64
import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfner.core.messages import counted, log
from tfner.pretrained.vocabularies import CONTROL, NORMAL, UNKNOWN, write_sentencepiece

if TYPE_CHECKING:
    import tokenizers

_PRINTABLE_BYTES = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
# Scores are rounded to this step so that float32 sums are exact, and ties ("e ee", "ee e") break as in Hugging Face.
_SCORE_STEP = 2**-14
_NORMALISERS = ("NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents")  # They may come before the other steps.
_SPECIAL_TOKENS = {"start": ("<s>", "[CLS]"), "end": ("</s>", "[SEP]"), "unknown": ("<unk>", "[UNK]")}
_SUPPORTED_SETTINGS: dict[str, dict[str, tuple]] = {  # The graph ops reproduce only these values.
    "BPE": {"continuing_subword_prefix": (None, ""), "end_of_word_suffix": (None, ""), "ignore_merges": (False,)},
    "ByteLevel": {"use_regex": (True,)},
    "BertNormalizer": {"clean_text": (True,)},
    "Metaspace": {"replacement": ("▁",), "prepend_scheme": ("always",)},
    "Unigram": {"byte_fallback": (False,)},
}


def open_tokenizer(path: Path) -> "tokenizers.Tokenizer":
    """Loads the tokenizer in a Hugging Face folder.

    `tokenizer.json` is read directly, because transformers would replace its normaliser with the defaults of a class.
    """
    import tokenizers
    import transformers

    config = path / "tokenizer_config.json"
    lowercase = json.loads(config.read_bytes()).get("do_lower_case") if config.is_file() else None
    file = path / "tokenizer.json"
    tokenizer = tokenizers.Tokenizer.from_file(str(file)) if file.is_file() else None
    # A file with neither of these steps is only a vocabulary.
    if tokenizer is not None and (tokenizer.normalizer is not None or tokenizer.pre_tokenizer is not None):
        tokenizer.no_padding()
        tokenizer.no_truncation()
        is_wordpiece = isinstance(tokenizer.model, tokenizers.models.WordPiece)
        if is_wordpiece and lowercase not in (None, _lowercases(tokenizer)):
            raise ValueError(f"do_lower_case is {lowercase} in {config.name}, and {file.name} says the opposite")
        return tokenizer
    tokenizer = transformers.AutoTokenizer.from_pretrained(path, trust_remote_code=False).backend_tokenizer
    subwords = tokenizer.get_vocab(with_added_tokens=False)
    if len(subwords) <= len(tokenizer.get_added_tokens_decoder()):  # What transformers makes when it finds no file.
        raise ValueError("its files are missing")
    if lowercase is None and _lowercases(tokenizer) and 20 * sum(map(str.istitle, subwords)) > len(subwords):
        raise ValueError(f'its vocabulary has capitals, but no {config.name} says "do_lower_case": false')
    return tokenizer


def describe_tokenizer(tokenizer: "tokenizers.Tokenizer", flag: str) -> dict[str, Any]:
    """Returns the tokenizer's kind, settings and special ids. Raises `ValueError` if graph ops cannot reproduce it."""
    file = json.loads(tokenizer.to_str())
    model = file["model"]
    token_ids = _special_ids(tokenizer, file["model"])
    every_step = [step for part in ("normalizer", "pre_tokenizer") for step in _steps(file[part])]
    normalisers = list(itertools.takewhile(_NORMALISERS.__contains__, (step["type"] for step in every_step)))
    steps = {step["type"]: step for step in every_step[len(normalisers) :] if not _only_tidies_spaces(step, model)}
    for step in (model, *steps.values()):
        for name, supported in _SUPPORTED_SETTINGS.get(step["type"], {}).items():
            if step[name] not in supported:
                raise ValueError(f"its {step['type']} has {name}={step[name]!r}, which tfner cannot run")
    if model["type"] == "BPE" and set(steps) == {"ByteLevel"}:
        kind = "bpe"
        settings = _byte_pairs(model, token_ids["unknown"])
    elif model["type"] == "WordPiece" and set(steps) == {"BertNormalizer", "BertPreTokenizer"}:
        kind = "wordpiece"
        settings = _word_pieces(model, steps["BertNormalizer"])
    elif model["type"] == "Unigram" and set(steps) - {"Precompiled", "WhitespaceSplit"} == {"Metaspace"}:
        special = {token["id"] for token in file["added_tokens"] if token["special"]}.union(token_ids.values())
        kind = "sentencepiece"
        settings = _sentence_pieces(model, steps, special)
    else:
        raise ValueError(f"it is {' + '.join([*normalisers, *steps, model['type']])}, which tfner cannot run")
    if added := [token for token in file["added_tokens"] if not token["special"]]:
        log.warning(f"{flag}: the tokenizer has {counted(len(added), 'added token')}, which tfner splits as text.")
    vocabulary = {"kind": kind, "settings": settings, **token_ids}
    if normalisers:
        vocabulary["normalisers"] = normalisers
    return vocabulary


def _lowercases(tokenizer: "tokenizers.Tokenizer") -> bool:
    return tokenizer.normalizer is not None and "a" in tokenizer.normalizer.normalize_str("A")


def _special_ids(tokenizer: "tokenizers.Tokenizer", model: dict[str, Any]) -> dict[str, int]:
    """Returns the ids of the start, end and unknown tokens: those that the tokenizer uses, or else the usual ones."""
    empty_ids = tokenizer.encode("").ids
    used: dict[str, int | None] = dict(zip(("start", "end"), empty_ids, strict=True)) if len(empty_ids) == 2 else {}
    used["unknown"] = tokenizer.token_to_id(model["unk_token"]) if model.get("unk_token") else model.get("unk_id")
    token_ids = {}
    for role, usual in _SPECIAL_TOKENS.items():
        ids = [found for found in (used.get(role), *map(tokenizer.token_to_id, usual)) if found is not None]
        if not ids:
            raise ValueError(f"it has no {role} token")
        token_ids[role] = ids[0]
    return token_ids


def _only_tidies_spaces(step: dict[str, Any], model: dict[str, Any]) -> bool:
    """Returns whether a step only strips or merges spaces, which SentencePiece does by itself."""
    merges = step["type"] == "Replace" and step["pattern"] == {"Regex": " {2,}"} and step["content"] in (" ", "▁")
    return model["type"] == "Unigram" and (merges or step["type"] == "Strip")


def _steps(step: dict[str, Any] | None) -> Iterator[dict[str, Any]]:
    if step and step["type"] == "Sequence":
        for inner in step.get("normalizers") or step.get("pretokenizers") or ():
            yield from _steps(inner)
    elif step:
        yield step


def _byte_pairs(model: dict[str, Any], unknown: int) -> dict[str, Any]:
    """Returns the settings of `BytePairs`. The vocabulary writes unprintable bytes as characters from U+0100 on."""
    ids = model["vocab"]
    substitutes = iter(range(0x100, 0x200))
    characters = [chr(byte if byte in _PRINTABLE_BYTES else next(substitutes)) for byte in range(256)]
    return {
        "byte_ids": [ids.get(character, unknown) for character in characters],
        "merges": [[ids[left], ids[right], ids[left + right]] for left, right in model["merges"]],
    }


def _word_pieces(model: dict[str, Any], normalizer: dict[str, Any]) -> dict[str, Any]:
    names = ("vocab", "unk_token", "continuing_subword_prefix", "max_input_chars_per_word")
    settings = {name: model[name] for name in names}
    settings |= {name: normalizer[name] for name in ("handle_chinese_chars", "strip_accents", "lowercase")}
    if settings["strip_accents"] is None:
        settings["strip_accents"] = settings["lowercase"]
    return settings


def _sentence_pieces(model: dict[str, Any], steps: dict[str, Any], special: set[int]) -> dict[str, Any]:
    """Builds a SentencePiece model with the encoder's ids, which differ from those in XLM-R's published model."""
    ids = {subword: index for index, (subword, _) in enumerate(model["vocab"])}
    types = dict.fromkeys(special, CONTROL) | {model["unk_id"]: UNKNOWN}
    entries = (
        {
            "piece": subword if ids[subword] == index else f"<unused {index}>",  # SentencePiece refuses a repeat.
            "score": round(score / _SCORE_STEP) * _SCORE_STEP,
            "type": types.get(index, NORMAL),
        }
        for index, (subword, score) in enumerate(model["vocab"])
    )
    character_map = steps.get("Precompiled", {}).get("precompiled_charsmap")
    return {"model": write_sentencepiece(entries, base64.b64decode(character_map or ""))}
