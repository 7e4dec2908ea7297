"""The runs that make the packaged encoders: their sizes, and how long and how fast each learns."""

from typing import NamedTuple

MERGE_AFTER = 2
DRAFT_SIZES = "2048,1536,1024,768,512,512,512,512"  # Narrowing costs least accuracy in the last layers.
SLIM_SIZES = "1536,1024,768,512"
# `default` keeps its full size. This share of its names' head is the slim encoder's, and the rest is its own earlier
# one. It was chosen on dev sentences: more does better in new fields, and less on familiar types.
NEW_HEAD_SHARE = 0.85


class Schedule(NamedTuple):
    steps: int
    rate: float
    rank: int  # Of the change to each matrix. With 0, the whole matrix changes.
    frozen_layers: int  # The lowest ones, which then need no backward pass. With all of them, only the head learns.
    teacher: str = ""  # "start" for the `default` that the command starts from, or "slim" for that run's result.
    leave_out: tuple[str, ...] = ("languages",)  # Sources.


SCHEDULES = {
    "draft": Schedule(1900, 3e-4, 48, 4, teacher="start"),
    "slim": Schedule(480, 0, 0, 12),  # It goes on from the draft's names' head.
    "small": Schedule(520, 2e-4, 0, 0, teacher="slim"),
    "multilingual": Schedule(240, 0, 0, 12, leave_out=()),
}
