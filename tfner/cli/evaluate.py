"""Score a model, or a file of predictions, against labelled data.

usage: tfner evaluate (--model_dir=D | --predictions=F) --data=F [--json]

An entity is right if its start, end and type all are.
"""

import dataclasses
import json

from absl import flags

from tfner.cli import parsing
from tfner.cli.printing import print_scores
from tfner.corpus.options import ReadOptions
from tfner.corpus.reading import read_labelled, read_records
from tfner.messages import UserError
from tfner.scoring.f1 import score


def define_flags(values: flags.FlagValues) -> None:
    parsing.define_paths(
        values,
        data="Name the labelled data to score against.",
        model_dir="The model to score.",
        predictions="Predictions for the same texts in the same order, in any labelled format.",
    )
    flags.DEFINE_bool("json", False, "Print JSON, with rates from 0 to 1.", flag_values=values)
    parsing.define_options(values, ReadOptions)


def run(values: flags.FlagValues) -> None:
    data = parsing.required_path(values, "data")
    model_dir, predictions = parsing.optional_path(values, "model_dir"), parsing.optional_path(values, "predictions")
    options = ReadOptions(**parsing.keywords(values, ReadOptions))
    if model_dir and not predictions:
        from tfner.folder import read_model

        gold, saved = read_labelled(data, options, "--data"), read_model(model_dir)

        from tfner.tagger import Tagger

        scores = Tagger.from_saved(saved).evaluate(gold)
    elif predictions and not model_dir:
        # The reading flags describe --data. What `tfner tag` wrote is always UTF-8 JSONL.
        is_ours = predictions.suffix.lower() == ".jsonl"
        scores = score(read_records(data, options), read_records(predictions, ReadOptions() if is_ours else options))
    else:
        raise UserError("give either --model_dir or --predictions.")
    if values.json:
        print(json.dumps(dataclasses.asdict(scores), ensure_ascii=False))
    else:
        print_scores(dataclasses.asdict(scores))
