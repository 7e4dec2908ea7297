"""The folder in which an unfinished run keeps its fingerprint, its checkpoints and its TensorBoard events."""

import contextlib
import json
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tfner.core import model_folder
from tfner.core.messages import UserError, quoted
from tfner.core.outputs import atomic_write, output_folder
from tfner.core.scratch import locked, remove
from tfner.runs.fingerprint import Fingerprint

EVENTS = "tensorboard"
_EVENT_FILES = "events.out.tfevents.*"


class TrainingFailed(UserError):
    """A run has failed in a way that resuming it would only repeat."""


class Workspace:
    """The folder `tfner-unfinished` inside a model folder. `upload` is called after each change worth keeping."""

    def __init__(self, model_dir: Path, upload: Callable[[], None] = lambda: None) -> None:
        self._model_dir = model_dir
        self._upload = upload
        self.path = model_dir / model_folder.UNFINISHED
        self._fingerprint = self.path / "fingerprint.json"

    @property
    def has_progress(self) -> bool:
        return any(self.path.glob("*.npz"))

    def write(self, name: str, summary: Any, arrays: dict[str, Any], *, replaces: str | None = None) -> None:
        """Saves a JSON `summary` and some arrays or variables under a name, and then deletes what that `replaces`."""
        with atomic_write(self.path / f"{name}.npz", "wb") as file:  # NumPy copies one variable at a time.
            np.savez(file, summary=json.dumps(summary), **arrays)
        if replaces:
            (self.path / f"{replaces}.npz").unlink(missing_ok=True)
        self._upload()

    def open(self, name: str) -> Any:
        return np.load(self.path / f"{name}.npz")

    def read(self, name: str, key: str = "summary") -> Any:
        """Returns the summary, or one of the arrays, that `write` saved. Returns None if there is no such thing."""
        with contextlib.suppress(FileNotFoundError, KeyError), self.open(name) as saved:
            return json.loads(saved[key].item()) if key == "summary" else saved[key]
        return None

    def finish(self) -> None:
        """Moves the events next to the saved model, in place of an earlier model's, and deletes the rest."""
        new = self.path / EVENTS
        kept = self._model_dir / EVENTS
        for stage in ("", "fold/", "student-*/"):
            for old in list(kept.glob(stage + _EVENT_FILES)):
                old.unlink()
        for events in list(new.rglob(_EVENT_FILES)):
            target = kept / events.relative_to(new)
            target.parent.mkdir(parents=True, exist_ok=True)
            events.replace(target)
        self._delete()

    @contextlib.contextmanager
    def locked(self, fingerprint: Fingerprint, *, overwrite: bool) -> Iterator[None]:
        """Takes the model folder for one run. A `UserError` leaves nothing behind, unless the run could be resumed."""
        with output_folder(self._model_dir), contextlib.ExitStack() as stack:
            try:
                stack.enter_context(locked(self._model_dir.resolve(), exclusive=True))
            except BlockingIOError:
                raise UserError(f"--model_dir: another run is training in {self._model_dir}. Name another.") from None
            model_folder.check_destination(self._model_dir, overwrite=overwrite)
            self._start_or_resume(fingerprint, overwrite=overwrite)
            try:
                yield
            except UserError as error:
                if self.path.exists() and (isinstance(error, TrainingFailed) or not self.has_progress):
                    self._delete()
                raise

    def _start_or_resume(self, fingerprint: Fingerprint, *, overwrite: bool) -> None:
        if self.has_progress:
            obstacle = self._obstacle_to_resuming(fingerprint)
            if not obstacle:
                return
            if not overwrite:
                raise UserError(f"--model_dir: {self._model_dir} holds an unfinished run {obstacle}")
        self.path.mkdir(exist_ok=True)
        self._clear()
        self._upload()  # A bucket must never hold one run's checkpoint beside another run's fingerprint.
        with atomic_write(self._fingerprint) as file:
            json.dump(fingerprint.values, file, indent=2)

    def _obstacle_to_resuming(self, fingerprint: Fingerprint) -> str | None:
        try:
            stored = dict(json.loads(self._fingerprint.read_bytes())) if self._fingerprint.exists() else {}
            for path in self.path.glob("*.npz"):
                with zipfile.ZipFile(path) as arrays:
                    if arrays.testzip():
                        raise ValueError
        except (OSError, ValueError, TypeError, zipfile.BadZipFile):
            return "that is damaged. Add --overwrite to start again."
        if stored.get("tfner") != fingerprint.values["tfner"]:
            return "of another version of tfner. Finish it with that version, or add --overwrite to start again."
        if stored.get("command") != fingerprint.values["command"]:
            return f"of {quoted(stored.get('command'))}. Name another folder, or add --overwrite."
        if changes := " and ".join(fingerprint.differences(stored)):
            return f"that differs in {changes}. Undo that to resume it, or add --overwrite to start again."
        return None

    def _delete(self) -> None:
        self._clear()
        self.path.rmdir()
        self._upload()

    def _clear(self) -> None:
        for arrays in self.path.glob("*.npz"):  # These go first, so that a kill cannot leave them unidentified.
            arrays.unlink()
        for entry in self.path.iterdir():
            remove(entry)
