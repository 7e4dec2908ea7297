"""The sizes of `default`, and how long and how fast each packaged encoder learns. It needs no TensorFlow."""

from typing import NamedTuple

NARROW_SIZES = "2048,1536,1024,768,512,512,512,512"  # Narrowing costs least accuracy in the last layers.
MERGE_AFTER = 2


class Schedule(NamedTuple):
    steps: int
    rate: float
    rank: int  # Of the change to each matrix. With 0, the whole matrix changes.
    frozen_layers: int  # The lowest ones, which then need no backward pass.
    teacher: str = ""  # Another encoder as the run has made it, or the encoder itself as the run started from it.
    taught: str = "familiar"  # The pass of each step in which the teacher takes part.
    leave_out: tuple[str, ...] = ("languages",)  # Sources.


SCHEDULES = {
    "default": Schedule(1900, 3e-4, 48, 4, teacher="default"),
    "small": Schedule(800, 1.5e-4, 0, 0, teacher="default", taught="new"),
    "multilingual": Schedule(240, 4e-4, 32, 8, leave_out=()),
}
