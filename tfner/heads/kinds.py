"""The table of heads, and their settings. It holds what must be known about one before TensorFlow starts.

To add a head, subclass `base.Head` in a new file, and add a row to `HEADS`. A head that gives each word a tag
needs much less if it subclasses `tags.TagHead`, as `LinearHead` does.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tfner.core.messages import UserError
from tfner.core.settings import Options, option
from tfner.corpus.alignment import report_joins
from tfner.corpus.schemes import Span


class HeadKind(NamedTuple):
    class_name: str  # Its `Head`, as "module:Class". That module imports TensorFlow, so it is loaded late.
    has_probe: bool = False  # Whether `heads.probe` can fit it, as the recipes for few or no examples need.
    has_soft_labels: bool = False  # Whether it has the methods of `TagHead` by which a teacher teaches a student.


HEADS = {  # By the value of --head.
    "linear": HeadKind("tfner.heads.tags:LinearHead", has_probe=True, has_soft_labels=True),
    "prototype": HeadKind("tfner.heads.prototypes:PrototypeHead", has_soft_labels=True),
}
# What --start_penalty needs, and the settings that pre-training with names does.
HAS_STARTS = ("a linear head and a scheme other than io", lambda s: s["head"] == "linear" and s["scheme"] != "io")
NAMES_SETTINGS = {"head": "linear", "scheme": "bio"}


class HeadOptions(Options):
    """The head."""

    head: str = option("linear", "What turns a word's vector into tag scores.", choices=HEADS.keys())
    distance: str = option(
        "squared",
        "Distance from a word to a prototype. Only adapt takes scaled.",
        choices=("squared", "euclidean", "scaled"),
        needs=("--head=prototype", lambda s: s["head"] == "prototype"),
    )
    decoder: str = option(
        "constrained",
        "How tags are chosen. constrained and crf give only legal sequences.",
        choices=("constrained", "crf", "unconstrained_crf", "greedy"),
    )
    scheme: str = option(
        "auto",
        "The model's tag scheme; auto is iobes for the BiLSTM and bio for a transformer.",
        choices=("auto", "iobes", "bio", "io"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.head == "prototype":
            self.refuse_crf("prototypes learn")

    @property
    def head_kind(self) -> HeadKind:
        return HEADS[self.head]

    @property
    def is_crf(self) -> bool:
        return self.decoder.endswith("crf")

    def describe_head(self) -> str:
        return f"head {self.head}, decoder {self.decoder}, scheme {self.scheme}"

    def refuse_crf(self, who_learns: str) -> None:
        if self.is_crf:
            raise UserError(
                f"--decoder is {self.decoder!r}, but {who_learns} no transitions. Use constrained or greedy."
            )

    def report_unlearnable(self, rows: Iterable[Sequence[Span]]) -> None:
        """Warns of the spans that the head's targets cannot tell apart."""
        report_joins(rows, self.scheme)

    def soft_label_settings(self) -> dict[str, str]:
        """Returns the settings that a teacher and its student must share. Refuses a head that can be neither."""
        if not self.head_kind.has_soft_labels:
            raise UserError(f"A model with --head={self.head} can be neither a teacher nor a student.")
        return {"scheme": self.scheme}
