"""One pass through the training loop, such as a teacher's or a student's, with its checkpoint and its results."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

import numpy as np

from tfner.runs.workspace import EVENTS, Workspace

if TYPE_CHECKING:
    from tfner.runs.devices import Devices


class Epoch(TypedDict, total=False):
    epoch: int  # From 1.
    loss: float  # Per word.
    dev_f1: float  # Only if there is a dev set.


@dataclasses.dataclass(frozen=True)
class LoopResult:
    epochs: int  # As planned. Early stopping leaves a shorter `history`.
    patience: int
    best_epoch: int
    history: list[Epoch]


class Stage(NamedTuple):
    """Has a checkpoint while it runs, and then a result. Only the chief uses the disk, and tells the others."""

    name: str
    workspace: Workspace
    devices: "Devices"

    @property
    def events(self) -> Path | None:
        """The folder for TensorBoard events, on the chief."""
        return self.workspace.path / EVENTS / self.name if self.devices.is_chief else None

    def save_checkpoint(self, history: list, state: list[Any], best: list[np.ndarray]) -> None:
        """Saves the results of the epochs so far, the variables that training changes, and the best weights."""
        if self.devices.is_chief:
            arrays = {f"state/{i}": value for i, value in enumerate(state)}
            arrays |= {f"best/{i}": value for i, value in enumerate(best)}
            self.workspace.write(self._checkpoint, history, arrays)

    def restore_checkpoint(self, state: list[Any]) -> tuple[list, list[np.ndarray]]:
        """Assigns the `state` if there is a checkpoint, and returns its history and, on the chief, its best weights."""
        history = self.devices.on_chief(lambda: self.workspace.read(self._checkpoint))
        if not history:
            return [], []
        best = []
        if self.devices.is_chief:
            with self.workspace.open(self._checkpoint) as saved:
                for index, variable in enumerate(state):
                    variable.assign(saved[f"state/{index}"])
                best = [saved[name] for name in saved if name.startswith("best/")]
        self.devices.copy_from_chief(state)
        return history, best

    def save_result(self, summary: Any, **arrays: np.ndarray) -> None:
        if self.devices.is_chief:
            self.workspace.write(f"result-{self.name}", summary, arrays, replaces=self._checkpoint)

    def read_result(self, key: str = "summary") -> Any:
        """Returns the result's summary or one of its arrays, or None if the stage is not done."""
        return self.devices.on_chief(lambda: self.workspace.read(f"result-{self.name}", key))

    @property
    def _checkpoint(self) -> str:
        return f"checkpoint-{self.name}"
