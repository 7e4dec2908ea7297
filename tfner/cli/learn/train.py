"""Train a tagger from the names of the types, from labelled text, or from both.

usage: tfner train [--types=A,B] [--train=F] --model_dir=D [--extend=D] [--dev=F] [--test=F] [--encoder=...]

Names alone give a first model, and five examples of each type a good one. Prints the scores on --test, or else on
held-out data. If a run is stopped, the same command resumes it. With few examples, --recipe=auto replaces some of the
defaults below.
"""

from typing import Any

from tfner.cli.flags import KEEP_SHARED, MODEL_OUTPUT, SAVED_RULES, TEST, Flag, command_flags, option_flags
from tfner.cli.printing import print_results
from tfner.formats.options import FieldOptions, ReadOptions
from tfner.recipes.plan import TRAIN
from tfner.workflows.train import train

FLAGS = [
    Flag("train", "The labelled data to learn from."),
    Flag("types", "The types' names, or a file of `LABEL: description` lines. Default: the labels of --train.", str),
    Flag("extend", "A model to add to. --train then need label only the new types."),
    Flag("dev", "Labelled data that chooses the best epoch. Default: part of --train."),
    TEST,
    Flag("unlabeled", "Unlabelled text to self-train on, in any form that `tfner tag` reads."),
    Flag("teacher", "A model with the same types that labels --unlabeled. Default: one trained first."),
    SAVED_RULES,
    *MODEL_OUTPUT,
    KEEP_SHARED,
    *command_flags(TRAIN),
    *option_flags(ReadOptions, FieldOptions),
]
COMMON = "train types extend dev test unlabeled model_dir overwrite encoder target_recall seed epochs"


def run(**given: Any) -> None:
    print_results(train(**given).training)
