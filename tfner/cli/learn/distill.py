"""Teach a small, fast model to tag as another model does.

usage: tfner distill --teacher=D --unlabeled=F [--train=F] --model_dir=D [--encoder=bilstm|small] [--vectors=F,F]

The BiLSTM needs thousands of unlabelled sentences, and gains much from --vectors. With fewer, try --encoder=small,
which knows entities already. If a run is stopped, the same command resumes it.
"""

from typing import Any

from tfner.cli.flags import KEEP_SHARED, MODEL_OUTPUT, TEST, Flag, command_flags, option_flags
from tfner.cli.printing import print_results
from tfner.formats.options import FieldOptions, ReadOptions
from tfner.recipes.plan import DISTILL
from tfner.workflows.distill import distill

FLAGS = [
    Flag("teacher", "The model to learn from.", required=True),
    Flag("unlabeled", "The text for it to label, in any form that tag reads.", required=True),
    Flag("train", "Labelled data to learn from as well, such as the teacher's own."),
    Flag("dev", "Labelled data that chooses the best epoch. Default: some of --unlabeled."),
    TEST,
    *MODEL_OUTPUT,
    KEEP_SHARED,
    *command_flags(DISTILL),
    *option_flags(ReadOptions, FieldOptions),
]
COMMON = "teacher unlabeled train dev test model_dir overwrite encoder vectors epochs seed text_field"


def run(**given: Any) -> None:
    print_results(distill(**given).training)
