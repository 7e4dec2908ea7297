"""Score a model, or a file of predictions, against labelled data.

usage: tfner evaluate (--model_dir=D | --server=URL | --predictions=F) --data=F [--json]

An entity is right if its start, end and type all are.
"""

import dataclasses
import json
from pathlib import Path

from absl import flags

from tfner.cli import parsing, taggers
from tfner.cli.printing import print_scores
from tfner.corpus.options import ReadOptions
from tfner.corpus.reading import read_labelled, read_records
from tfner.messages import log
from tfner.scoring.f1 import score


def define_flags(values: flags.FlagValues) -> None:
    parsing.define_paths(
        values,
        data="Name the labelled data to score against.",
        predictions="Predictions for the same texts in the same order, in any labelled format.",
    )
    taggers.define_flags(values)
    flags.DEFINE_integer("predictions_column", None, "Column of the predicted tags, from 1.", 1, flag_values=values)
    flags.DEFINE_bool("json", False, "Print JSON, with rates from 0 to 1.", flag_values=values)
    parsing.define_options(values, ReadOptions)


def run(values: flags.FlagValues) -> None:
    data = parsing.required_path(values, "data")
    taggers.check_one_of(values, "model_dir", "server", "predictions")
    predictions = parsing.optional_path(values, "predictions")
    options = ReadOptions(**parsing.keywords(values, ReadOptions))
    if predictions is None:
        gold = read_labelled(data, options, "--data")
        scores = taggers.prepare(values)().evaluate(gold)
    else:
        gold = read_records(data, options)
        predicted = read_records(predictions, _prediction_options(predictions, options, values.predictions_column))
        if predictions.samefile(data) and gold == predicted:
            log.warning("Both sides are the same tags. Choose two columns with --tag_column and --predictions_column.")
        scores = score(gold, predicted)
    if values.json:
        print(json.dumps(dataclasses.asdict(scores), ensure_ascii=False))
    else:
        print_scores(dataclasses.asdict(scores))


def _prediction_options(path: Path, options: ReadOptions, column: int | None) -> ReadOptions:
    """The reading flags fit a file made from the gold one, except for its tag column. `tfner tag` writes UTF-8."""
    if path.suffix.lower() == ".jsonl":
        return ReadOptions()
    return dataclasses.replace(options, format="auto", tag_column=column)
