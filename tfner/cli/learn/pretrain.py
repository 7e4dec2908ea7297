"""Teach a transformer entities in general, from large or noisy corpora.

usage: tfner pretrain --train=F,F --model_dir=D [--encoder=...] [--objective=tags|names] [--head=linear|prototype]

D then serves as the --encoder of train and adapt. The corpora may be larger than memory, and each has its own types.
With --objective=names the encoder also learns to read the names of types, which `train --types` needs. If a run is
stopped, the same command resumes it.
"""

from tfner.cli.flags import MODEL_OUTPUT, Flag, command_flags, option_flags
from tfner.formats.options import ReadOptions
from tfner.recipes.plan import PRETRAIN
from tfner.workflows.pretrain import pretrain

FLAGS = [
    Flag("train", "The labelled corpora, joined by commas.", str, required=True),
    Flag("types", "For --objective=names: a file of `LABEL: wording` lines, any number for a label.", str),
    Flag("teacher", "For --objective=names: an encoder to learn from as well, such as default.", str),
    *MODEL_OUTPUT,
    *command_flags(PRETRAIN),
    *option_flags(ReadOptions),
]
COMMON = "train model_dir overwrite encoder objective head epochs max_records seed batch_size learning_rate strategy"
run = pretrain
