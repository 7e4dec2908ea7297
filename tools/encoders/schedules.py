"""The sizes of `default`, and how long and how fast each packaged encoder learns. It needs no TensorFlow."""

from typing import NamedTuple

NARROW_SIZES = "1536,1024,768,512"  # Narrowing costs least accuracy in the last layers.
MERGE_AFTER = 2


class Schedule(NamedTuple):
    steps: int
    rate: float
    rank: int  # Of the change to each matrix. With 0, the whole matrix changes.
    frozen_layers: int  # The lowest ones, which then need no backward pass. With all of them, only the head learns.
    teacher: str = ""  # Another encoder as the run has made it, or the encoder itself as the run started from it.
    leave_out: tuple[str, ...] = ("languages",)  # Sources.


# `default` goes on from the names' head of this draft, a slimmer encoder whose layers learn too.
DRAFT_SIZES = "2048,1536,1024,768,512,512,512,512"
DRAFT = Schedule(1900, 3e-4, 48, 4, teacher="default")
SCHEDULES = {
    "default": Schedule(480, 0, 0, 12),
    "small": Schedule(520, 2e-4, 0, 0, teacher="default"),
    "multilingual": Schedule(240, 0, 0, 12, leave_out=()),
}
