"""The settings that choose a model's parts."""

from tfner.core.messages import UserError
from tfner.core.settings import Options, option
from tfner.models.encoders.kinds import ENCODERS, EncoderKind, encoder_kind
from tfner.pretrained.packaged import PACKAGED
from tfner.pretrained.source import DEFAULT_ENCODER

_NAMES = ", ".join({**PACKAGED, **ENCODERS})


class ModelOptions(Options):
    """The model."""

    encoder: str = option(
        DEFAULT_ENCODER,
        f"One of {_NAMES}; or a BERT, RoBERTa or one of their kin, as a folder or HUB_NAME[@REVISION].",
        is_path=True,
    )
    head: str = option("linear", "What turns a word's vector into tag scores.", choices=("linear", "prototype"))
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
        if not self.encoder:
            raise UserError(f"--encoder is empty. Give {_NAMES}, a name on the hub, or a folder.")
        if self.head == "prototype":
            self.refuse_crf("prototypes learn")
        if self.scheme == "auto":
            object.__setattr__(self, "scheme", self.encoder_kind.scheme)

    @property
    def encoder_kind(self) -> EncoderKind:
        return encoder_kind(self.encoder)

    @property
    def is_crf(self) -> bool:
        return self.decoder.endswith("crf")

    def refuse_crf(self, who_learns: str) -> None:
        if self.is_crf:
            raise UserError(
                f"--decoder is {self.decoder!r}, but {who_learns} no transitions. Use constrained or greedy."
            )


class PrecisionOptions(Options):
    """Precision."""

    precision: str = option(
        "auto",
        "A transformer's arithmetic. auto trains in bfloat16 where the hardware has it, and tags in float32. "
        "int8 tags fastest, and makes a model or an export a quarter of the size.",
        choices=("auto", "float32", "bfloat16", "int8"),
        needs=("a transformer", lambda s: encoder_kind(s["encoder"]).has_precisions),
    )
