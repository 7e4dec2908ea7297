"""The settings of the gradient loop and of its batches. An encoder's kind may replace these defaults."""

from tfner.core.settings import Options, option

_LINEAR_HEAD = ("--head=linear", lambda s: s["head"] != "prototype")  # Episodes train that one.


class EpochOptions(Options):
    """The length of training."""

    epochs: int | None = option(
        None, "Most passes over the data. Default: 15, or 3 for a transformer, and more for small data.", least=1
    )
    patience: int | None = option(
        None,
        "Stop after this many epochs without a better dev F1. Default: half of the epochs.",
        least=1,
        needs=("a dev set", lambda s: s["has_dev"]),
    )


class OptimizerOptions(Options):
    """The optimizer."""

    optimizer: str = option("adam", "The update rule; sgd has momentum 0.9.", choices=("adam", "sgd"))
    learning_rate: float = option(0.003, "Learning rate of the encoder, except for its word vectors.", least=0)
    word_learning_rate: float = option(
        0.003, "Learning rate of the word vectors; 0 freezes them. Plain SGD trains a BiLSTM's.", least=0
    )
    head_learning_rate: float | None = option(
        None, "Learning rate of the head and the transitions, in place of --learning_rate.", least=0, needs=_LINEAR_HEAD
    )
    batch_size: int = option(32, "Most sentences in a batch. It also divides every step's gradient.", least=1)
    schedule: str = option("linear", "Whether the learning rates decay to zero.", choices=("linear", "constant"))
    warmup: float = option(0.0, "Share of the run in which the learning rates rise from zero.", least=0, most=0.99)
    weight_decay: float = option(0.0, "Weight decay of the matrices, as in AdamW.", least=0)
    clip_norm: float = option(5.0, "Largest norm of a step's gradient; 0 for no limit.", least=0)


class BatchOptions(Options):
    """Batches."""

    batch_words: int = option(512, "Most words in a batch, including the BiLSTM's padding.", least=1)
    join_rate: float = option(0.9, "Chance of joining a sentence to another, to learn documents.", least=0, most=1)
    case_rate: float = option(0.06, "Chance that an epoch puts a sentence in capitals or lower case.", least=0, most=1)


class AugmentationOptions(Options):
    """Data augmentation."""

    resplit_rate: float = option(0.5, "Chance of splitting a tokenised record as raw text.", least=0, most=1)
    swap_rate: float = option(
        0.0, "Chance that an epoch swaps a mention for another of its type.", least=0, most=1, needs=_LINEAR_HEAD
    )


class EpisodeOptions(Options):
    """Episodes, which train a prototype head."""

    episode_types: int = option(5, "Types in an episode (M).", least=1, most=100)
    episode_support: int = option(2, "Sentences of each type that make an episode's prototypes (K).", least=1, most=100)
    episode_queries: int = option(3, "Sentences of each type that an episode tags (K').", least=1, most=100)
