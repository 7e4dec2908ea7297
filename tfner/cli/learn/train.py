"""Train a tagger on labelled text.

usage: tfner train --train=F --model_dir=D [--dev=F] [--test=F] [--unlabeled=F] [--encoder=...] [--head=...]

Five examples of each type are enough to start. Prints the scores on --test, or else on held-out data. If a run is
stopped, the same command resumes it. With few examples, --recipe=auto replaces some of the defaults below.
"""

from typing import Any

from tfner.cli.flags import KEEP_SHARED, MODEL_OUTPUT, Flag, command_flags, option_flags
from tfner.cli.printing import print_results
from tfner.formats.options import FieldOptions, ReadOptions
from tfner.recipes.plan import TRAIN
from tfner.workflows.train import train

FLAGS = [
    Flag("train", "The labelled data to learn from.", required=True, takes_urls=True),
    Flag("dev", "Labelled data that chooses the best epoch. Default: part of --train.", takes_urls=True),
    Flag("test", "Labelled data to score once, at the end.", takes_urls=True),
    Flag("unlabeled", "Unlabelled text to self-train on, in any form that `tfner tag` reads.", takes_urls=True),
    Flag(
        "teacher", "A model with the same types that labels --unlabeled. Default: one trained first.", takes_urls=True
    ),
    Flag("rules", "Terms and patterns to save with the model, as JSONL or CSV.", takes_urls=True),
    *MODEL_OUTPUT,
    KEEP_SHARED,
    *command_flags(TRAIN),
    *option_flags(ReadOptions, FieldOptions),
]
COMMON = "train dev test unlabeled model_dir overwrite encoder decoder target_recall seed epochs vectors"


def run(**given: Any) -> None:
    print_results(train(**given).training)
