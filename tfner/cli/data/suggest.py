"""Choose the texts that are most worth labelling next.

usage: tfner suggest --model_dir=D --input=F --count=N [--exclude=F] [--output=F] [--to=doccano|label_studio|...]

Writes the texts that the model is least sure of, without near-duplicates, best first and with its entities to correct.
"""

import dataclasses
from pathlib import Path
from typing import Any

from tfner.cli import tagger_flags
from tfner.cli.flags import MODEL_INPUT, OUTPUT, Flag, option_flags
from tfner.cli.printing import write_tagged
from tfner.core.messages import UserError
from tfner.documents.texts import read_texts
from tfner.formats.options import TextOptions, WriteOptions
from tfner.formats.reading import input_files, prefetch_first, read_records
from tfner.formats.writing import check_destination
from tfner.models.options import PrecisionOptions
from tfner.workflows.suggest import suggest

FLAGS = [
    MODEL_INPUT,
    Flag("input", "The texts to choose from, in any form that `tfner tag` reads.", required=True),
    Flag("count", "How many texts to choose, as in --count=40.", int, required=True),
    Flag("exclude", "The data that is labelled so far. Its texts and their near-duplicates are not chosen."),
    *OUTPUT,
    *option_flags(WriteOptions, TextOptions, PrecisionOptions),
]


def run(count: int, exclude: Path | None = None, output: Path | None = None, **given: Any) -> None:
    source = given["input"]
    options = TextOptions.pick(given)
    writing = WriteOptions.pick(given)
    if count < 1:
        raise UserError(f"--count is {count}; give a number of 1 or more.")
    inputs = [*input_files(source, as_texts=True), *(input_files(exclude) if exclude else ())]
    inputs += tagger_flags.model_files(given)
    check_destination(
        output, writing, overwrite=given.get("overwrite", False), inputs=inputs, keep_columns=options.keep_columns
    )
    # A text that an annotator has skipped is not worth offering again.
    done = read_records(exclude, dataclasses.replace(options, format="auto"), keep_skipped=True) if exclude else []
    labelled = [record.text for record in done if record.entities is not None or record.error]
    texts = prefetch_first(read_texts(source, tagger_flags.text_options(given)))
    write_tagged(suggest(tagger_flags.prepare_model(given)(), texts, count, exclude=labelled), output, writing)
