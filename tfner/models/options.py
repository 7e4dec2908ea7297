"""The settings that choose a model's parts."""

from tfner.core.messages import UserError
from tfner.core.settings import Options, option
from tfner.heads.kinds import HeadOptions
from tfner.models.encoders.kinds import ENCODERS, EncoderKind, encoder_kind
from tfner.pretrained.packaged import PACKAGED
from tfner.pretrained.source import DEFAULT_ENCODER

_NAMES = ", ".join({**PACKAGED, **ENCODERS})


class _EncoderChoice(Options):
    """It is a class of its own so that --encoder comes before the flags of the head."""

    encoder: str = option(
        DEFAULT_ENCODER,
        f"One of {_NAMES}; or a BERT, RoBERTa or one of their kin, as a folder or HUB_NAME[@REVISION].",
        is_path=True,
    )


class ModelOptions(HeadOptions, _EncoderChoice):
    """The model."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.encoder:
            raise UserError(f"--encoder is empty. Give {_NAMES}, a name on the hub, or a folder.")
        if self.scheme == "auto":
            object.__setattr__(self, "scheme", self.encoder_kind.scheme)

    @property
    def encoder_kind(self) -> EncoderKind:
        return encoder_kind(self.encoder)


class PrecisionOptions(Options):
    """Precision."""

    precision: str = option(
        "auto",
        "A transformer's arithmetic. auto trains in bfloat16 where the hardware has it, and tags in float32. "
        "int8 tags fastest, and makes a model or an export a quarter of the size.",
        choices=("auto", "float32", "bfloat16", "int8"),
        needs=("a transformer", lambda s: encoder_kind(s["encoder"]).has_precisions),
    )
