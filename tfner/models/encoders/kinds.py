"""The table of encoders, and their settings. It holds what must be known about one before TensorFlow starts.

To add an encoder, subclass `base.Encoder` in a new file, and add a row to `ENCODERS`.
"""

import pkgutil
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from tfner.core.messages import UserError
from tfner.core.process import usable_cores
from tfner.core.settings import Options, Settings, option
from tfner.pretrained.source import DEFAULT_ENCODER, open_pretrained
from tfner.pretrained.word_vectors import VectorFiles

if TYPE_CHECKING:
    from tfner.models.encoders.base import Encoder

_NO_VECTORS = ("a run without --vectors", lambda s: not s["vectors"])


class DropoutOptions(Options):
    """Dropout. A transformer's episodes have none by default."""

    dropout: float = option(0.5, "Dropout on the embeddings and inside the encoder.", least=0, most=0.99)
    output_dropout: float = option(0.3, "Dropout after the encoder's last layer.", least=0, most=0.99)


class TransformerOptions(Options):
    """A transformer."""

    head_layers: int = option(
        1, "Layers that the head reads: the last, and every second one below it. 5 for few examples.", least=1, most=100
    )


class BiLstmOptions(Options):
    """The BiLSTM's layers."""

    word_size: int = option(100, "Size of a word vector, without --vectors.", least=1, most=16384, needs=_NO_VECTORS)
    char_size: int = option(30, "Size of a character vector.", least=1, most=1024)
    char_filters: int = option(50, "Filters of the character CNN.", least=1, most=1024)
    char_width: int = option(3, "Characters that a filter covers.", least=1, most=24)
    lstm_size: int = option(400, "Output size of the BiLSTM: half for each direction.", least=2, most=8192)
    lstm_layers: int = option(1, "BiLSTM layers.", least=1, most=8)
    word_dropout: float = option(0.05, "Share of words that training replaces by the unknown word.", least=0, most=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.lstm_size % 2:
            raise UserError(f"--lstm_size is {self.lstm_size}; give an even number, as each direction gets half.")


class VocabularyOptions(Options):
    """The BiLSTM's vocabulary."""

    vectors: tuple[str, ...] = option((), "Files of pre-trained word vectors for the BiLSTM.", is_path=True)
    max_vectors: int = option(
        500_000, "Words to keep from the top of each file.", least=0, needs=("--vectors", lambda s: s["vectors"])
    )
    keep_words: str = option(
        "hashed",
        "Training words in the model: hashed lists none, all lists them, and pretrained learns no vector for them.",
        choices=("hashed", "all", "pretrained"),
    )
    min_count: int | None = option(
        None,
        "Occurrences that a word needs to learn a vector. Default: 1, or 2 with --keep_words=all.",
        least=1,
        needs=("--keep_words=hashed or all", lambda s: s["keep_words"] != "pretrained"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "min_count", self.min_count or (1 if self.keep_words == "hashed" else 2))


class EncoderSource(Protocol):
    """The files that a new encoder starts from, such as pre-trained weights or word vectors."""

    @property
    def checksums(self) -> dict[str, Any]: ...  # Identifies their content, by the setting that names them.


class EncoderKind(NamedTuple):
    title: str  # What messages call it.
    class_name: str  # Its `Encoder`, as "module:Class". That module imports TensorFlow, so it is loaded late.
    options: tuple[type[Options], ...] = ()  # The settings that only this encoder uses.
    # Opens and checks the files that it starts from, given the settings and the training words.
    open_source: Callable[[Settings, Iterable[str]], EncoderSource | None] = lambda settings, words: None
    defaults: Settings = {}  # Its own defaults for the settings of other parts.
    scheme: str = "iobes"  # What --scheme=auto means.
    is_pretrained: bool = False  # Whether it is useful before training, as a probe, `pretrain` and `adapt` need.
    has_precisions: bool = False  # Whether it follows --precision.
    training_environment: Mapping[str, str] = {}  # The environment variables with which TensorFlow trains it fastest.
    tagging_environment: Mapping[str, str] = {}  # The same, for a process that does nothing but tag with it.

    def load_class(self) -> "type[Encoder]":
        return pkgutil.resolve_name(self.class_name)


def _open_vectors(settings: Settings, words: Iterable[str]) -> VectorFiles:
    """Reads the top of each file and, if the model may list its training words, their vectors from further down."""
    options = VocabularyOptions.pick(settings)
    wanted = {word.lower() for word in words} if options.vectors and options.keep_words == "all" else set()
    return VectorFiles(options.vectors, options.max_vectors, wanted)


_HALF_THE_CORES = {"TF_NUM_INTRAOP_THREADS": str(max(usable_cores() // 2, 1))}  # An LSTM's directions run at once.
ENCODERS = {  # By the value of --encoder.
    DEFAULT_ENCODER: EncoderKind(
        "a transformer",
        "tfner.models.encoders.transformer:TransformerEncoder",
        options=(TransformerOptions,),
        open_source=lambda settings, words: open_pretrained(str(settings["encoder"])),
        defaults={"dropout": 0.1, "output_dropout": 0.1, "batch_size": 16, "batch_words": 256, "join_rate": 0.5}
        | {"learning_rate": 5e-5, "word_learning_rate": 0.0, "head_learning_rate": 1e-3}
        | {"warmup": 0.1, "weight_decay": 0.01, "clip_norm": 20.0},
        scheme="bio",
        is_pretrained=True,
        has_precisions=True,
        training_environment={"TF_NUM_INTEROP_THREADS": "1"},  # Two of its large ops at once slow each other down.
    ),
    "bilstm": EncoderKind(
        "the BiLSTM",
        "tfner.models.encoders.bilstm:BiLstmEncoder",
        options=(BiLstmOptions, VocabularyOptions),
        open_source=_open_vectors,
        defaults={"word_learning_rate": 1.5},
        training_environment=_HALF_THE_CORES,
        # oneDNN tags hardly faster, and caches 500 MB of kernels.
        tagging_environment=_HALF_THE_CORES | {"TF_ENABLE_ONEDNN_OPTS": "0"},
    ),
}


def encoder_kind(name: str) -> EncoderKind:
    """Returns the kind that --encoder names. A value that is not in the table is a transformer's hub name or folder."""
    return ENCODERS.get(name, ENCODERS[DEFAULT_ENCODER])
