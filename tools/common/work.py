"""Keeps trained models and their answers in a work folder, so that a second run pays only for what has changed."""

import hashlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import tfner
from tfner.core.model_folder import holds_model


def trained(model_dir: Path, records: Sequence[tfner.Record], *, retrain: bool = False, **settings: Any) -> Path:
    """Trains a model in the folder unless it has one already, and returns the folder."""
    if retrain or not holds_model(model_dir):
        tfner.train(records, model_dir=model_dir, overwrite=True, **settings)
    return model_dir


def answers_file(work: Path, model_dir: Path) -> Path:
    """Returns the file for a model's answers. Its name changes with the model and with tfner's source code."""
    files = [model_dir / "tfner.json", *sorted(Path(tfner.__file__).parent.rglob("*.py"))]
    return work / f"{model_dir.name}-{digest(b''.join(file.read_bytes() for file in files))}.json"


def remembered(file: Path, texts: Sequence[str], answer: Callable[[list[str]], list]) -> list:
    """Returns a JSON value for each text. `answer` gets only the texts that the file lacks, and the file is updated."""
    known = json.loads(file.read_text()) if file.exists() else {}
    keys = [digest(text.encode()) for text in texts]
    if missing := {key: text for key, text in zip(keys, texts, strict=True) if key not in known}:
        known |= zip(missing, answer(list(missing.values())), strict=True)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(known))
    return [known[key] for key in keys]


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
