"""Make a tagger for new types from a few examples, without training.

usage: tfner adapt --support=F --model_dir=D [--encoder=... | --extend=D]

A word gets the tag whose examples are nearest to it in the encoder's output.
"""

from tfner.cli.flags import MODEL_OUTPUT, Flag, command_flags, option_flags
from tfner.formats.options import ReadOptions
from tfner.recipes.plan import ADAPT
from tfner.workflows.adapt import adapt

FLAGS = [
    Flag("support", "The labelled examples.", required=True),
    Flag("extend", "An adapted model whose encoder and types to keep."),
    *MODEL_OUTPUT,
    *command_flags(ADAPT),
    *option_flags(ReadOptions),
]
run = adapt
