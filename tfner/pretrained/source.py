"""Opens the transformer that `--encoder` names: on the hub, in a Hugging Face folder, or in one of tfner's."""

import contextlib
import dataclasses
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tfner.core import model_folder
from tfner.core.files import checksum, expand_home, json_checksum
from tfner.core.messages import UserError, listed, log, quoted
from tfner.pretrained import adapter, bert_family, hub
from tfner.pretrained.bert_family import Architecture
from tfner.pretrained.packaged import NAME_ENCODER, PACKAGED, Base, adapter_file
from tfner.pretrained.quantisation import float_weights, is_quantised
from tfner.pretrained.tokenizer import describe_tokenizer, open_tokenizer
from tfner.pretrained.type_names import SavedNamesHead

DEFAULT_ENCODER = "default"
ROBERTA = PACKAGED[DEFAULT_ENCODER].name
_CASES = 4  # As `word_cases` tells apart.
_TOKENIZER_FILES = ["token*.json", "special_tokens_map.json", "added_tokens.json"]
_VOCABULARY_FILES = ["vocab.*", "merges.txt", "sentencepiece*"]


class Pretrained(NamedTuple):
    """A transformer to start from."""

    name: str  # Its name on the hub, or its folder's last name and a slash.
    architecture: Architecture
    vocabulary: dict[str, Any]  # What a `SubwordFeaturizer` is made from.
    read_weights: Callable[[], dict[str, np.ndarray]]  # Reads from disk each time, so that no copy stays in memory.
    checksum: str  # Of the weights' files.
    names_head: SavedNamesHead | None = None  # If it was pre-trained with the names of types.

    @property
    def checksums(self) -> dict[str, Any]:
        # Stored results know an encoder by this checksum, and theirs has no `cases`.
        sizes = {name: value for name, value in vars(self.architecture).items() if value or name != "cases"}
        return {"encoder": json_checksum([self.checksum, sizes, self.vocabulary])}


def is_packaged(name: str) -> bool:
    """Returns whether a name means a packaged encoder. A model's folder of that name wins, except over `default`."""
    if name not in PACKAGED or name == DEFAULT_ENCODER:
        return name == DEFAULT_ENCODER
    return not (model_folder.holds_model(Path(name)) or Path(name, "config.json").is_file())


def open_pretrained(name: str) -> Pretrained:
    """Finds and checks a transformer, and runs no code from it. A folder wins over a hub model of the same name."""
    if is_packaged(name):
        return _open_packaged(name)
    if name in PACKAGED:
        log.warning(f"--encoder: the folder {name} is used, and not the packaged encoder. Rename it to use that.")
    path = expand_home(name)
    if path.is_file():
        raise UserError(f"--encoder: {path} is a file. Name the folder that holds the model.")
    if model_folder.holds_model(path) or (path / model_folder.UNFINISHED).is_dir():
        return _from_model_folder(path)
    if path.is_dir():
        with _explaining_errors(path, "Copy the whole model again, with its config.json, tokenizer and safetensors."):
            _check_architecture(path, name)
            return _from_hugging_face(path, f"{path.resolve().name}/")

    repository, _, revision = name.partition("@")
    path = hub.download(repository, ["config.json"], revision or None)
    with _explaining_errors(name, _download_advice(path)):
        _check_architecture(path, name)
        weight_files = [bert_family.SINGLE_FILE, bert_family.INDEX, "model-*.safetensors"]
        hub.download(repository, [*_TOKENIZER_FILES, *_VOCABULARY_FILES, *weight_files], path.name)
        return _from_hugging_face(path, name)


def read_saved_transformer(files: model_folder.ModelFiles) -> tuple[Architecture, dict[str, np.ndarray]]:
    """Returns the sizes and the weights of the transformer in a model folder."""
    architecture, prefix = Architecture(**files.manifest["transformer"]), "encoder/"
    weights = {name.removeprefix(prefix): array for name, array in files.weights.items() if name.startswith(prefix)}
    architecture.check(float_weights(weights) if is_quantised(weights) else weights)
    return architecture, weights


def open_base(base: Base) -> Pretrained:
    """Opens an exact revision of a model on the hub, and verifies its files."""
    path = hub.download(base.name, list(base.checksums), base.revision)
    with _explaining_errors(base.name, _download_advice(path)):
        for name, expected in base.checksums.items():
            if checksum(path / name, len(expected)) != expected:
                raise ValueError(f"{name} does not match its checksum")
        return _from_hugging_face(path, base.name, base.checksums[bert_family.SINGLE_FILE][:16])


def open_name_encoder(name: str) -> Pretrained:
    """Opens the sentence encoder that reads the names of types."""
    return open_base(NAME_ENCODER) if name == NAME_ENCODER.name else open_pretrained(name)


def reading_any_case(source: Pretrained) -> Pretrained:
    """Returns the transformer as pre-training with names needs it, to learn every case.

    It reads a text of capitals in lower case. If its vocabulary is uncased, it gets a vector for each word's case.
    """
    vocabulary = source.vocabulary
    source = source._replace(vocabulary=vocabulary | {"lowers_capitals": True})
    is_uncased = vocabulary["settings"].get("lowercase") or "Lowercase" in vocabulary.get("normalisers", ())
    if source.architecture.cases or not is_uncased:
        return source
    cases = np.zeros((_CASES, source.architecture.size), np.float32)
    architecture = dataclasses.replace(source.architecture, cases=_CASES)
    return source._replace(architecture=architecture, read_weights=lambda: source.read_weights() | {"cases": cases})


def _open_packaged(name: str) -> Pretrained:
    base, file = reading_any_case(open_base(PACKAGED[name])), adapter_file(name)
    return base._replace(
        name=name,
        read_weights=lambda: adapter.add_adapter(base.read_weights(), adapter.read_rounded(file)),
        checksum=base.checksum + checksum(file),
        names_head=packaged_names_head(name),
    )


def packaged_names_head(name: str) -> SavedNamesHead | None:
    """Returns the names' head of the encoder, if it is a packaged one. This needs no download."""
    if name not in PACKAGED:
        return None
    return SavedNamesHead.among(adapter.read_rounded(adapter_file(name)), NAME_ENCODER.name)


def _download_advice(path: Path) -> str:
    return f"If the download broke off, delete {path.parent.parent} and run the command again."


def _from_model_folder(path: Path) -> Pretrained:
    saved = model_folder.read_model(path, "--encoder")
    if "transformer" not in saved.manifest:
        raise UserError(f"--encoder: {path} has no transformer. Name one, or write --encoder={saved.encoder_name}.")
    with model_folder.reporting_damage(path, "--encoder"):
        architecture, weights = read_saved_transformer(saved)
    if is_quantised(weights):
        raise UserError(f"--encoder: {path} is stored in int8, which cannot be trained. Name a model in float32.")
    if types := saved.manifest.get("types"):
        log.warning(
            f"--encoder: only the encoder of {path} is used, and its types are dropped: {quoted(listed(types))}. "
            "The new model knows only the types of its own data, so include the old examples to keep these."
        )
    name_encoder = saved.manifest.get("name_encoder")
    return Pretrained(
        f"{path.resolve().name}/",
        architecture,
        saved.vocabulary,
        lambda: read_saved_transformer(model_folder.read_model(path, "--encoder"))[1],
        saved.manifest["files"]["weights"],
        SavedNamesHead.among(saved.weights, name_encoder) if name_encoder else None,
    )


def _check_architecture(path: Path, name: str) -> None:
    config = json.loads((path / "config.json").read_bytes())
    kind, positions = config.get("model_type"), config.get("position_embedding_type", "absolute")
    detail = " as a decoder" if config.get("is_decoder") else f" with {positions} positions" * (positions != "absolute")
    if kind not in bert_family.FAMILIES or detail:
        raise UserError(
            f"--encoder: {quoted(name)} has the architecture {quoted(kind)}{detail}. tfner runs only "
            f"{listed(bert_family.FAMILIES)}. Name a model such as {ROBERTA}."
        )


def _from_hugging_face(path: Path, name: str, digest: str | None = None) -> Pretrained:
    """Opens a Hugging Face folder. Its weights are checked, unless the caller has verified their `digest`."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")  # It would warn that PyTorch is missing.
    import transformers

    files = bert_family.weight_files(path)
    if files == [path / bert_family.SINGLE_FILE] and not files[0].is_file():
        raise UserError(
            f"--encoder: {name} has no {bert_family.SINGLE_FILE}. tfner reads no pickled weights, such as "
            "pytorch_model.bin, as they can run code. Load the model in transformers, call save_pretrained, "
            "and name that folder. On the hub, a revision may have them converted: write NAME@refs/pr/1 or the like."
        )
    if missing := [file.name for file in files if not file.is_file()]:
        raise ValueError(f"it has no {missing[0]}")
    config = transformers.AutoConfig.from_pretrained(path, trust_remote_code=False)
    advice = "tfner runs the usual tokenizers of RoBERTa, XLM-R and BERT. Fix its files, or choose another encoder."
    with _explaining_errors(f"the tokenizer of {name}", advice):
        tokenizer = open_tokenizer(path)
        vocabulary = describe_tokenizer(tokenizer)
    architecture, pieces = bert_family.architecture_of(config), tokenizer.get_vocab_size(with_added_tokens=False)
    if pieces > architecture.pieces:
        raise ValueError(f"its tokenizer has {pieces:,} pieces, and its weights {architecture.pieces:,}")
    if digest is None:
        architecture.check(bert_family.read_weights(path, config))
        digest = "".join(map(checksum, files))
    return Pretrained(name, architecture, vocabulary, lambda: bert_family.read_weights(path, config), digest)


@contextlib.contextmanager
def _explaining_errors(name: object, advice: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # The tokenizers library raises plain `Exception` for a broken file.
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise UserError(f"--encoder: cannot load {name} ({cause}). {advice}") from None
