"""Opens the transformer that `--encoder` names: on the hub, in a Hugging Face folder, or in one of tfner's."""

import dataclasses
from pathlib import Path

import numpy as np

from tfner.core import model_folder
from tfner.core.files import checksum, expand_home
from tfner.core.messages import UserError, listed, log, quoted
from tfner.pretrained.bert_family import Architecture, Pretrained
from tfner.pretrained.hugging_face import open_base, open_checkpoint
from tfner.pretrained.packaged import (
    NAME_ENCODER,
    PACKAGED,
    SLIM,
    adapted_sizes,
    adapter_file,
    add_adapter,
    read_adapter,
)
from tfner.pretrained.quantisation import is_quantised, without_scales
from tfner.pretrained.type_names import PREFIX, SavedNamesHead

DEFAULT_ENCODER = "default"
_CASES = 4  # As `word_cases` tells apart.


def is_packaged(name: str) -> bool:
    """Returns whether a name means a packaged encoder. A model's folder of that name wins, except over `default`."""
    if name == DEFAULT_ENCODER:
        return True
    return name in PACKAGED and not (model_folder.holds_model(Path(name)) or Path(name, "config.json").is_file())


def open_pretrained(name: str) -> Pretrained:
    """Finds and checks a transformer, and runs no code from it. A folder wins over a hub model of the same name."""
    if is_packaged(name):
        return open_adapted(name, adapter_file(name))
    if name in PACKAGED:
        log.warning(f"--encoder: the folder {name} is used, and not the packaged encoder. Rename it to use that.")
    path = expand_home(name)
    if model_folder.holds_model(path) or (path / model_folder.UNFINISHED).is_dir():
        return _from_model_folder(path)
    return open_checkpoint(name, "--encoder").encoder


def read_saved_transformer(files: model_folder.ModelFiles) -> tuple[Architecture, dict[str, np.ndarray]]:
    """Returns the sizes and the weights of the transformer in a model folder."""
    architecture = Architecture(**files.manifest["transformer"])
    weights = files.weights_of("encoder")
    architecture.check(without_scales(weights))
    return architecture, weights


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

    def read_weights() -> dict[str, np.ndarray]:
        weights = source.read_weights()
        return weights | {"cases": np.zeros((_CASES, weights["pieces"].shape[1]), np.float32)}

    architecture = dataclasses.replace(source.architecture, cases=_CASES)
    return source._replace(architecture=architecture, read_weights=read_weights)


def open_adapted(name: str, file: Path) -> Pretrained:
    """Opens the base of a packaged encoder, with the adapter in a file."""
    base = reading_any_case(open_base(PACKAGED[name]))
    return base._replace(
        name=name,
        architecture=adapted_sizes(base.architecture, read_adapter(file, SLIM)),
        read_weights=lambda: add_adapter(base.read_weights(), read_adapter(file)),
        checksum=base.checksum + checksum(file),
        names_head=_read_names_head(file),
    )


def packaged_names_head(name: str) -> SavedNamesHead | None:
    """Returns the names' head of the encoder, if it is a packaged one. This needs no download."""
    return _read_names_head(adapter_file(name)) if name in PACKAGED else None


def _read_names_head(file: Path) -> SavedNamesHead:
    return SavedNamesHead.among(read_adapter(file, PREFIX), NAME_ENCODER.name)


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
