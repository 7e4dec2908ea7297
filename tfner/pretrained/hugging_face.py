"""Opens and checks a model in Hugging Face's format, on the hub or in a folder. It runs no code from the model."""

import contextlib
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tfner.core.files import checksum, expand_home
from tfner.core.messages import UserError, first_line, listed, only_errors, quoted
from tfner.pretrained import bert_family, hub
from tfner.pretrained.packaged import Base
from tfner.pretrained.tokenizer import describe_tokenizer, open_tokenizer

if TYPE_CHECKING:
    import tokenizers

_MODEL_FILES = [
    "token*.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.*",
    "merges.txt",
    "sentencepiece*",
    bert_family.SINGLE_FILE,
    bert_family.INDEX,
    "model-*.safetensors",
]


class Checkpoint(NamedTuple):
    """A model whose encoder tfner can run."""

    encoder: bert_family.Pretrained
    tokenizer: "tokenizers.Tokenizer"
    config: Any  # As transformers reads it.
    other_weights: dict[str, np.ndarray]  # Those that are not the encoder's, such as a task head's.


def open_checkpoint(name: str, flag: str, check_config: Callable[[Any], object] = lambda _: None) -> Checkpoint:
    """Opens a folder, or else HUB_NAME[@REVISION]. `check_config` may refuse it before any weights are fetched."""
    path = expand_home(name)
    if path.is_file():
        raise UserError(f"{flag}: {path} is a file. Name the folder that holds the model.")
    if path.is_dir():
        advice = "Copy the whole model again, with its config.json, tokenizer and safetensors."
        with _explaining_errors(flag, path, advice):
            config = _read_config(path, name, flag)
            check_config(config)
            return _read(path, f"{path.resolve().name}/", config, flag)

    repository, _, revision = name.partition("@")
    path = hub.download(repository, ["config.json"], revision or None, flag)
    with _explaining_errors(flag, name, _download_advice(path)):
        config = _read_config(path, name, flag)
        check_config(config)
        hub.download(repository, _MODEL_FILES, path.name, flag)
        return _read(path, name, config, flag)


def open_base(base: Base) -> bert_family.Pretrained:
    """Opens an exact revision of an encoder on the hub, and verifies its files."""
    path = hub.download(base.name, list(base.checksums), base.revision)
    flag = "--encoder"
    with _explaining_errors(flag, base.name, _download_advice(path)):
        for name, expected in base.checksums.items():
            if checksum(path / name, len(expected)) != expected:
                raise ValueError(f"{name} does not match its checksum")
        digest = base.checksums[bert_family.SINGLE_FILE][:16]
        return _read(path, base.name, _read_config(path, base.name, flag), flag, digest).encoder


def _read_config(path: Path, name: str, flag: str) -> Any:
    """Refuses an architecture that tfner cannot run, and only then lets transformers read the configuration."""
    config = json.loads((path / "config.json").read_bytes())
    kind = config.get("model_type")
    positions = config.get("position_embedding_type", "absolute")
    detail = ""
    if config.get("is_decoder"):
        detail = " as a decoder"
    elif positions != "absolute":
        detail = f" with {positions} positions"
    if kind not in bert_family.FAMILIES or detail:
        raise UserError(
            f"{flag}: {quoted(name)} has the architecture {quoted(kind)}{detail}. tfner runs only "
            f"{listed(bert_family.FAMILIES)}. Name a model of one of those."
        )
    with only_errors("transformers"):  # It would warn that PyTorch is missing.
        import transformers

    with only_errors("transformers"):  # Its handler exists only now.
        return transformers.AutoConfig.from_pretrained(path, trust_remote_code=False)


def _read(path: Path, name: str, config: Any, flag: str, digest: str | None = None) -> Checkpoint:
    """Reads a folder's tokenizer. Its weights are checked too, unless the caller has verified their `digest`."""
    files = bert_family.weight_files(path)
    if files == [path / bert_family.SINGLE_FILE] and not files[0].is_file():
        raise UserError(
            f"{flag}: {name} has no {bert_family.SINGLE_FILE}. tfner reads no pickled weights, such as "
            "pytorch_model.bin, as they can run code. Load the model in transformers, call save_pretrained, "
            "and name that folder. On the hub, a revision may have them converted: write NAME@refs/pr/1 or the like."
        )
    if missing := [file.name for file in files if not file.is_file()]:
        raise ValueError(f"it has no {missing[0]}")
    advice = "tfner runs the usual tokenizers of RoBERTa, XLM-R and BERT. Fix its files, or choose another model."
    with _explaining_errors(flag, f"the tokenizer of {name}", advice):
        tokenizer = open_tokenizer(path)
        vocabulary = describe_tokenizer(tokenizer, flag)
    architecture = bert_family.architecture_of(config)
    subwords = tokenizer.get_vocab_size(with_added_tokens=False)
    if subwords > architecture.pieces:
        raise ValueError(f"its tokenizer has {subwords:,} subwords, and its weights {architecture.pieces:,}")
    others: dict[str, np.ndarray] = {}
    if digest is None:
        weights, others = bert_family.read_weights(path, config)
        architecture.check(weights)
        digest = "".join(map(checksum, files))
    encoder = bert_family.Pretrained(
        name, architecture, vocabulary, lambda: bert_family.read_weights(path, config)[0], digest
    )
    return Checkpoint(encoder, tokenizer, config, others)


def _download_advice(path: Path) -> str:
    return f"If the download broke off, delete {path.parent.parent} and run the command again."


@contextlib.contextmanager
def _explaining_errors(flag: str, name: object, advice: str) -> Iterator[None]:
    try:
        with only_errors("transformers"):
            yield
    except UserError:
        raise
    except Exception as error:  # The tokenizers library raises plain `Exception` for a broken file.
        raise UserError(f"{flag}: cannot load {name} ({first_line(error)}). {advice}") from None
