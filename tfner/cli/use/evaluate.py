"""Score a model, or a file of predictions, against labelled data.

usage: tfner evaluate (--model_dir=D | --server=URL | --types=A,B [--encoder=E] | --predictions=F) --data=F [--json]
                      [--report=F.html]

An entity is right if its start, end and type all are. It is covered if its every letter and digit lies in a predicted
entity of any type. The report shows each error in its text.
"""

import dataclasses
from pathlib import Path
from typing import Any

from tfner.cli import tagger_flags
from tfner.cli.flags import Flag, option_flags
from tfner.cli.printing import print_json, print_scores
from tfner.core.files import suffix_of
from tfner.core.messages import UserError, log
from tfner.core.outputs import check_output, open_output
from tfner.formats.options import ReadOptions
from tfner.formats.reading import input_files, read_gold_and_predictions, read_labelled
from tfner.scoring.errors import count_kinds
from tfner.scoring.f1 import drop_unmatched_predictions, evaluate_predictions

FLAGS = [
    Flag("data", "The labelled data to score against.", required=True),
    *tagger_flags.SOURCES,
    *tagger_flags.NAMES,
    Flag("predictions", "Predictions for the same texts in the same order, in any labelled format."),
    Flag("predictions_column", "Column of the predicted tags, from 1.", int),
    Flag("report", "HTML file for a report: intervals, confusion, thresholds, and the errors in their texts."),
    Flag("overwrite", "Replace an existing --report.", bool),
    Flag("json", "Print JSON, with rates from 0 to 1.", bool),
    *option_flags(ReadOptions),
    *tagger_flags.SETTINGS,
]


def run(data: Path, report: Path | None = None, overwrite: bool = False, json: bool = False, **given: Any) -> None:
    tagger_flags.check_one_of(given, "model_dir", "server", "types", "predictions")
    predictions = given.get("predictions")
    column = given.get("predictions_column")
    options = ReadOptions.pick(given)
    if column is not None and column < 1:
        raise UserError(f"--predictions_column is {column}; give a number of 1 or more.")
    if report and suffix_of(report) not in (".html", ".htm", ""):
        raise UserError(f"--report is {report}, but a report is HTML. Name it .html.")
    inputs = [*input_files(data), *(input_files(predictions) if predictions else tagger_flags.model_files(given))]
    check_output(report, overwrite=overwrite, inputs=inputs, flag="--report")
    if predictions is None:
        gold = read_labelled(data, options, "--data")
        predicted = list(tagger_flags.prepare(given)().tag_records(gold))
    else:
        gold, predicted, may_skip = read_gold_and_predictions(data, predictions, options, column)
        predicted = drop_unmatched_predictions(gold, predicted) if may_skip else predicted
        if predictions.samefile(data) and gold == predicted:
            log.warning("Both sides are the same tags. Choose two columns with --tag_column and --predictions_column.")
    evaluation = evaluate_predictions(gold, predicted)
    evaluation.warn_of_renamed()
    scores = dataclasses.asdict(evaluation.scores)
    errors = count_kinds(evaluation.matches)
    if report:
        from tfner.scoring.report import render_report  # Loads Jinja and SciPy.

        with open_output(report) as file:
            file.write(render_report(evaluation, f"Entities in {data.resolve().name}"))
        log.info(f"Wrote the report to {report}.")
    if json:
        print_json(scores | {"errors": errors})
    else:
        print_scores(scores, with_coverage=True)
        print("Errors: " + ", ".join(f"{count:,} {kind.replace('_', ' ')}" for kind, count in errors.items()) + ".")
