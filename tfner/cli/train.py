"""Train a tagger on labelled text.

usage: tfner train --train=F --model_dir=D [--dev=F] [--test=F] [--vectors=F,F] [--decoder=...]

Prints the scores on --test, or else on the dev set. If a run is stopped, the same command resumes it.
"""

from absl import flags

from tfner.cli import parsing
from tfner.cli.printing import print_scores
from tfner.corpus.options import ReadOptions
from tfner.models.options import ModelOptions
from tfner.training.options import TrainOptions

_OPTIONS = (ModelOptions, TrainOptions, ReadOptions)


def define_flags(values: flags.FlagValues) -> None:
    parsing.define_paths(
        values,
        train="Name the labelled data to learn from.",
        dev="Labelled data that chooses the best epoch. Default: a tenth of --train.",
        test="Labelled data to score once, at the end.",
        model_dir="Name the folder to save the model in.",
    )
    flags.DEFINE_bool("overwrite", False, "Replace a finished model, or a different run.", flag_values=values)
    parsing.define_options(values, *_OPTIONS)


def run(values: flags.FlagValues) -> None:
    from tfner.training.run import train

    tagger = train(
        parsing.required_path(values, "train"),
        dev=parsing.optional_path(values, "dev"),
        test=parsing.optional_path(values, "test"),
        model_dir=parsing.required_path(values, "model_dir"),
        overwrite=values.overwrite,
        **parsing.keywords(values, *_OPTIONS),
    )
    if name := next((name for name in ("test", "dev") if name in tagger.training), None):
        print(f"Scores on the {name} set:")
        print_scores(tagger.training[name])
