"""Reads and writes a model folder. It holds only JSON and safetensors, so that loading it runs no code.

The data files are named after their checksums, and the manifest names them. Replacing the manifest, which is one
rename, is therefore the only step that changes which model a folder holds.
"""

import concurrent.futures
import contextlib
import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from tfner.core.files import checksum
from tfner.core.messages import UserError, first_line, quoted
from tfner.core.outputs import atomic_write, check_is_folder_or_new, naming_errors
from tfner.core.scratch import scratch_folder

# Version 4 has no segmenter, and says nothing of scripts or documents. Version 3 also has no int8 weights.
# Version 2 also has no rules and no multi-line types, and spells its word pattern out.
# Version 1 also lacks a BiLSTM's hash buckets and a tokenizer's normalisers.
FORMAT_VERSION = 5
MANIFEST = "tfner.json"
UNFINISHED = "tfner-unfinished"  # Holds a run's state until its model is saved.
DATA_FILE = re.compile(r"weights-[0-9a-f]{16}\.safetensors|(?:vocabulary|rules|segmenter)-[0-9a-f]{16}\.json")
_OPTIONAL_FILES = ("rules", "segmenter")  # Fields of `ModelFiles` that are saved as JSON, unless they are empty.
_ALIGNMENT = 64  # In bytes.


class ModelFiles(NamedTuple):
    """The contents of a model folder, and where they were read from."""

    encoder_name: str  # The value of --encoder, as the manifest has it.
    manifest: dict[str, Any]
    vocabulary: dict[str, Any]
    weights: dict[str, np.ndarray]
    path: Path = Path("(in memory)")
    flag: str = "--model_dir"  # The flag that named it, for messages.
    rules: dict[str, Any] = {}
    segmenter: str = ""  # A SentencePiece model in base64, for the scripts that have no spaces.

    def weights_of(self, part: str) -> dict[str, np.ndarray]:
        """Returns the weights of a part of the network, such as "head", by their names within it."""
        prefix = f"{part}/"
        return {name.removeprefix(prefix): array for name, array in self.weights.items() if name.startswith(prefix)}


def holds_model(path: Path) -> bool:
    return (path / MANIFEST).is_file()


def check_destination(path: Path, *, overwrite: bool) -> None:
    """Refuses a file, a folder that tfner did not make, and a finished model without `overwrite`."""
    check_is_folder_or_new(path, "--model_dir")
    if holds_model(path):
        if not overwrite:
            raise UserError(f"--model_dir: {path} holds a finished model. Name another folder, or add --overwrite.")
    elif path.exists() and not (path / UNFINISHED).is_dir() and any(path.iterdir()):
        raise UserError(f"--model_dir: {path} holds files that tfner did not make. Name a new or empty folder.")


def write_model(model: ModelFiles, model_dir: Path) -> None:
    """Saves the model, then removes the data files of any model before it. Other files stay."""
    scratch = model_dir / UNFINISHED
    scratch.mkdir(parents=True, exist_ok=True)
    files = {"weights": _write_data(model_dir, "weights-{}.safetensors", lambda path: save_file(model.weights, path))}
    files["vocabulary"] = _write_json(model_dir, "vocabulary", model.vocabulary, ensure_ascii=False)
    for role in _OPTIONAL_FILES:
        if value := getattr(model, role):
            files[role] = _write_json(model_dir, role, value)
    manifest = {"format_version": FORMAT_VERSION, **model.manifest, "files": files}
    with atomic_write(model_dir / MANIFEST, "w", scratch) as file:
        file.write(json.dumps(manifest, indent=2) + "\n")
    for old in model_dir.iterdir():
        if DATA_FILE.fullmatch(old.name) and old.name not in files.values():
            old.unlink()
    if not any(scratch.iterdir()):
        scratch.rmdir()


def read_model(path: Path, flag: str = "--model_dir", *, skip_weights: bool = False) -> ModelFiles:
    """Reads and verifies a model folder, without TensorFlow.

    With `skip_weights`, the weights and the vocabulary are verified and not read.
    """
    stated = read_manifest(path, flag)
    with reporting_damage(path, flag), concurrent.futures.ThreadPoolExecutor() as pool:
        files = {role: _data_file(path, name) for role, name in stated.manifest["files"].items()}
        verified = pool.map(_verify, files.values())  # This takes as long as reading them, so it runs meanwhile.
        try:
            contents = {role: json.loads(files[role].read_bytes()) for role in _OPTIONAL_FILES if role in files}
            if not skip_weights:
                contents["vocabulary"] = json.loads(files["vocabulary"].read_bytes())
                contents["weights"] = _read_weights(files["weights"])
        finally:
            list(verified)
        return stated._replace(**contents)


def read_manifest(path: Path, flag: str = "--model_dir") -> ModelFiles:
    """Reads a model folder's manifest, and neither reads nor verifies its other files."""
    if not holds_model(path):
        if (path / UNFINISHED).is_dir():
            raise UserError(f"{flag}: training in {path} has not finished. Run the same command again to resume.")
        found = f"has no {MANIFEST}" if path.is_dir() else "is not a folder"
        raise UserError(f"{flag}: {path} {found}. Name a folder that `tfner train` made.")
    with reporting_damage(path, flag):
        manifest = json.loads((path / MANIFEST).read_bytes())
        version = manifest["format_version"]
        types = manifest.get("types", [])
        is_sorted = types == sorted(types)
    if version not in range(1, FORMAT_VERSION + 1):
        raise UserError(
            f"{flag}: {path} has format version {quoted(version)}, and this tfner reads up to {FORMAT_VERSION}. "
            "Upgrade tfner."
        )
    if not is_sorted:  # The weights know a type only by its position in this list.
        raise UserError(
            f"{flag}: the types in {path / MANIFEST} have been reordered or renamed, which would swap the model's "
            "labels. Undo that edit: the weights need the types in their first, sorted order."
        )
    with reporting_damage(path, flag):
        return ModelFiles(str(manifest["model"]["encoder"]), _migrated(manifest), {}, {}, path, flag)


def aligned(array: np.ndarray) -> np.ndarray:
    """Returns the array, or a copy of it, in memory that TensorFlow can use without copying it again."""
    if array.ctypes.data % _ALIGNMENT == 0 and array.flags.carray:
        return array
    memory = np.empty(array.nbytes + _ALIGNMENT, np.uint8)
    copy = memory[-memory.ctypes.data % _ALIGNMENT :][: array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def _read_weights(path: Path) -> dict[str, np.ndarray]:
    with safe_open(path, "numpy") as file:
        return {name: aligned(file.get_tensor(name)) for name in sorted(file.keys())}


def _migrated(manifest: dict[str, Any]) -> dict[str, Any]:
    """Returns an earlier version's manifest as this version has it."""
    if "types" not in manifest:  # It is an encoder's.
        return manifest
    if manifest["format_version"] < 3:
        manifest["splitting"] = "words" if "|" in manifest.pop("word_pattern") else "characters"
        manifest["multiline_types"] = []
    if manifest["format_version"] < 5:
        manifest["unknown_scripts"] = []  # Its training text is unknown, so any script may be in it.
        manifest["reads_documents"] = bool(manifest["multiline_types"])
    return manifest


@contextlib.contextmanager
def reporting_damage(path: Path, flag: str) -> Iterator[None]:
    """Turns the errors of reading a folder whose files do not fit together into one `UserError`."""
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError, SafetensorError) as error:
        if isinstance(error, OSError):
            detail = f"{Path(error.filename or '').name}: {error.strerror}"
        elif isinstance(error, KeyError):
            detail = f"{MANIFEST} lacks {error}"
        elif isinstance(error, json.JSONDecodeError):
            detail = f"{MANIFEST} is not valid JSON"
        else:
            detail = first_line(error)
        raise UserError(f"{flag}: {path} is damaged ({detail}). Copy the whole folder again, or train again.") from None


def _write_data(model_dir: Path, template: str, write: Callable[[Path], object]) -> str:
    """Writes a file straight to the disk, with no copy in memory, and names it after its checksum."""
    with naming_errors(model_dir), scratch_folder(model_dir / UNFINISHED) as scratch:
        temporary = scratch / "partial"
        temporary.touch()
        mode = temporary.stat().st_mode  # safetensors would make the file private, whatever the user's umask.
        write(temporary)
        temporary.chmod(mode)
        with temporary.open("rb") as file:
            os.fsync(file.fileno())
        return temporary.replace(model_dir / template.format(checksum(temporary))).name


def _write_json(model_dir: Path, role: str, value: object, **options: Any) -> str:
    return _write_data(
        model_dir, role + "-{}.json", lambda path: path.write_text(json.dumps(value, **options), "utf-8")
    )


def _data_file(path: Path, name: str) -> Path:
    if not DATA_FILE.fullmatch(name):
        raise ValueError(f"{MANIFEST} names the file {quoted(name)}")
    return path / name


def _verify(file: Path) -> None:
    if checksum(file) not in file.name:
        raise ValueError(f"{file.name} does not match its checksum")
