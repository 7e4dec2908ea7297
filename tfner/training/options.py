"""How a model is trained."""

import dataclasses

from tfner.options import Options, option


@dataclasses.dataclass(frozen=True)
class TrainOptions(Options):
    """With the data and the model's options, these decide a run's result."""

    vectors: tuple[str, ...] = option((), "Files of pre-trained word vectors, to be concatenated.")
    max_vectors: int = option(500_000, "Words to keep from the top of each file, besides the training words.", least=0)
    min_count: int = option(2, "Occurrences that a word with no pre-trained vector needs to get its own.", least=1)
    seed: int = option(0, "Seed of the weights, the data order, dropout and the dev split.", least=0, most=2**31 - 1)
    epochs: int | None = option(None, "Most passes over the data. Default: 15, or more for small data.", least=1)
    patience: int | None = option(
        None, "Stop after this many epochs without a better dev F1. Default: half of the epochs.", least=1
    )
    batch_size: int = option(32, "Most sentences in a batch.", least=1)
    batch_words: int = option(512, "Most words in a batch, padding included.", least=1)
    optimizer: str = option("adam", "sgd has momentum 0.9.", choices=("adam", "sgd"))
    learning_rate: float = option(0.003, "Rate of all weights but the word vectors.", least=0)
    word_learning_rate: float = option(1.5, "Rate of the word vectors, which SGD trains. 0 freezes them.", least=0)
    schedule: str = option(
        "linear", "Whether the rates fall to zero by the last epoch.", choices=("linear", "constant")
    )
    clip_norm: float = option(5.0, "Largest norm of a step's gradient.", least=1e-6)
    join_rate: float = option(
        0.9, "Chance that a sentence is joined to another in an epoch, which teaches documents.", least=0, most=1
    )
    resplit_rate: float = option(
        0.5, "Chance that a tokenised record is split as raw text in an epoch, which teaches raw text.", least=0, most=1
    )
