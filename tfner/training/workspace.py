"""What an unfinished run keeps inside its model folder: its recipe, its last checkpoint and its TensorBoard events."""

import contextlib
import dataclasses
import fcntl
import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from tfner import folder
from tfner.files import atomic_write
from tfner.messages import UserError, shown

_EVENTS = "tensorboard"


@dataclasses.dataclass
class Checkpoint:
    """The state after a whole epoch.

    Attributes:
        history: The results of each epoch so far.
        state: The trainable weights and the optimizers' variables.
        best: The trainable weights after the best epoch.
    """

    history: list[dict[str, Any]]
    state: list[np.ndarray]
    best: list[np.ndarray]


class Workspace:
    """Use `open_workspace` to get one."""

    def __init__(self, model_dir: Path) -> None:
        self._model_dir = model_dir
        self._path = model_dir / folder.UNFINISHED
        self._recipe, self._checkpoint = self._path / "recipe.json", self._path / "checkpoint.safetensors"
        self.events = self._path / _EVENTS

    def begin(self, recipe: dict[str, Any], *, overwrite: bool) -> None:
        """Keeps the checkpoint of a run with the same recipe. Another run's goes only with `overwrite`."""
        recipe = json.loads(json.dumps(recipe))
        if self.has_checkpoint:
            try:
                self._check_resumable(recipe)
                return
            except UserError:
                if not overwrite:
                    raise
        self._path.mkdir(exist_ok=True)
        self._clear()
        with atomic_write(self._recipe) as file:
            json.dump(recipe, file, indent=2)

    @property
    def has_checkpoint(self) -> bool:
        return self._checkpoint.exists()

    def read_checkpoint(self) -> Checkpoint:
        arrays = safetensors.numpy.load_file(self._checkpoint)
        state, best = ([arrays[name] for name in sorted(arrays) if name.startswith(part)] for part in ("state", "best"))
        return Checkpoint(json.loads(arrays["history"].tobytes()), state, best)

    def write_checkpoint(self, checkpoint: Checkpoint) -> None:
        arrays = {"history": np.frombuffer(json.dumps(checkpoint.history).encode(), np.uint8)}
        for part in ("state", "best"):
            arrays |= {f"{part}/{index:05}": np.asarray(value) for index, value in enumerate(getattr(checkpoint, part))}
        with atomic_write(self._checkpoint, "wb") as file:
            file.write(safetensors.numpy.save(arrays))

    def finish(self) -> None:
        """Once the model is saved: moves the events beside it, in place of an earlier model's, and drops the rest."""
        kept = self._model_dir / _EVENTS
        kept.mkdir(exist_ok=True)
        for old in kept.glob("events.out.tfevents.*"):
            old.unlink()
        for events in self.events.glob("*"):
            events.replace(kept / events.name)
        self.discard()

    def discard(self) -> None:
        self._clear()
        self._path.rmdir()

    def _clear(self) -> None:
        self._checkpoint.unlink(missing_ok=True)  # First, so that a kill cannot leave it without its recipe.
        for entry in self._path.iterdir():
            (shutil.rmtree if entry.is_dir() else os.unlink)(entry)

    def _check_resumable(self, recipe: dict[str, Any]) -> None:
        try:
            earlier = dict(json.loads(self._recipe.read_bytes()))
            self.read_checkpoint()
        except (OSError, ValueError, TypeError, KeyError, safetensors.SafetensorError):
            raise UserError(f"--model_dir: {self._path} is damaged. Add --overwrite to start again.") from None
        changes = [
            f"the content of --{name}" if isinstance(new, dict) else f"--{name} ({shown(old)}, now {shown(new)})"
            for name, new in recipe.items()
            if (old := earlier.get(name)) != new
        ]
        if changes:
            raise UserError(
                f"--model_dir: {self._model_dir} holds an unfinished run that differs in {' and '.join(changes)}. "
                "Undo that to resume it, or add --overwrite to start again."
            )


@contextlib.contextmanager
def open_workspace(model_dir: Path, recipe: dict[str, Any], *, overwrite: bool) -> Iterator[Workspace]:
    """Locks the folder for one run. A run that fails with a `UserError`, as it would again, leaves nothing behind.

    Args:
        model_dir: Made if it is missing.
        recipe: Each flag that decides the result, with its value, or with a dict that describes its files' content.
        overwrite: Whether a finished model, or an unfinished run with another recipe, may be replaced.
    """
    made = [path for path in (model_dir, *model_dir.parents) if not path.exists()]
    model_dir.mkdir(parents=True, exist_ok=True)
    lock = os.open(model_dir, os.O_RDONLY)
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"--model_dir: another run is training in {model_dir}. Name another folder.") from None
        folder.check_destination(model_dir, overwrite=overwrite)
        workspace = Workspace(model_dir)
        workspace.begin(recipe, overwrite=overwrite)
        try:
            yield workspace
        except UserError:
            workspace.discard()
            for path in made:
                with contextlib.suppress(OSError):  # Something else has been put there meanwhile.
                    path.rmdir()
            raise
    finally:
        os.close(lock)
