"""Score a model, or a file of predictions, against labelled data.

usage: tfner evaluate (--model_dir=D | --predictions=F) --data=F [--json]

An entity is right if its start, end and type all are.
"""

import dataclasses
import json
from pathlib import Path

from absl import flags

from tfner.cli import parsing
from tfner.cli.printing import print_scores
from tfner.corpus.options import ReadOptions
from tfner.corpus.reading import read_labelled, read_records
from tfner.loading import load
from tfner.messages import UserError, log
from tfner.models.options import PrecisionOptions
from tfner.scoring.f1 import score


def define_flags(values: flags.FlagValues) -> None:
    parsing.define_paths(
        values,
        data="Name the labelled data to score against.",
        model_dir="The model to score.",
        predictions="Predictions for the same texts in the same order, in any labelled format.",
    )
    flags.DEFINE_integer("predictions_column", None, "Column of the predicted tags, from 1.", 1, flag_values=values)
    flags.DEFINE_bool("json", False, "Print JSON, with rates from 0 to 1.", flag_values=values)
    parsing.define_options(values, ReadOptions, PrecisionOptions)


def run(values: flags.FlagValues) -> None:
    data = parsing.required_path(values, "data")
    model_dir, predictions = parsing.optional_path(values, "model_dir"), parsing.optional_path(values, "predictions")
    options = ReadOptions(**parsing.keywords(values, ReadOptions))
    precision = PrecisionOptions(**parsing.keywords(values, PrecisionOptions)).precision
    if model_dir and not predictions:
        gold = read_labelled(data, options, "--data")
        scores = load(model_dir, precision=precision).evaluate(gold)
    elif predictions and not model_dir:
        gold = read_records(data, options)
        predicted = read_records(predictions, _prediction_options(predictions, options, values.predictions_column))
        if predictions.samefile(data) and gold == predicted:
            log.warning("Both sides are the same tags. Choose two columns with --tag_column and --predictions_column.")
        scores = score(gold, predicted)
    else:
        raise UserError("give either --model_dir or --predictions.")
    if values.json:
        print(json.dumps(dataclasses.asdict(scores), ensure_ascii=False))
    else:
        print_scores(dataclasses.asdict(scores))


def _prediction_options(path: Path, options: ReadOptions, column: int | None) -> ReadOptions:
    """The reading flags fit a file made from the gold one, except for its tag column. `tfner tag` writes UTF-8."""
    if path.suffix.lower() == ".jsonl":
        return ReadOptions()
    return dataclasses.replace(options, format="auto", tag_column=column)
