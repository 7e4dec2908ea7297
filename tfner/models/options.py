"""What a model is made of."""

import dataclasses

from tfner.messages import UserError
from tfner.options import Options, option


@dataclasses.dataclass(frozen=True)
class ModelOptions(Options):
    """The settings that a model folder needs to build its network again."""

    encoder: str = option("bilstm", "The encoder: a BiLSTM over word vectors and a character CNN.", choices=("bilstm",))
    decoder: str = option(
        "constrained",
        "How tags are chosen. constrained and crf give only legal sequences.",
        choices=("constrained", "crf", "unconstrained_crf", "greedy"),
    )
    scheme: str = option("auto", "The model's tag scheme; auto is iobes.", choices=("auto", "iobes", "bio", "io"))
    word_size: int = option(100, "Size of a word vector, unless --vectors sets it.", least=1, most=16384)
    char_size: int = option(30, "Size of a character vector.", least=1, most=1024)
    char_filters: int = option(50, "Filters of the character CNN.", least=1, most=1024)
    char_width: int = option(3, "Characters that a filter covers.", least=1, most=24)
    lstm_size: int = option(400, "Output size of the BiLSTM: half for each direction.", least=2, most=8192)
    lstm_layers: int = option(1, "BiLSTM layers.", least=1, most=8)
    dropout: float = option(0.5, "Dropout on the embeddings and between LSTM layers.", least=0, most=0.99)
    output_dropout: float = option(0.3, "Dropout after the last LSTM layer.", least=0, most=0.99)
    word_dropout: float = option(0.05, "Share of words that training replaces by the unknown word.", least=0, most=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.lstm_size % 2:
            raise UserError(f"--lstm_size is {self.lstm_size}; give an even number, as each direction gets half.")
        if self.scheme == "auto":
            object.__setattr__(self, "scheme", "iobes")
