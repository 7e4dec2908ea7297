"""Find the entities in raw text.

usage: tfner tag --model_dir=D [--input=F] [--output=F]

Writes one JSON record for each text, in order. A refused text gets an "error" in place of "entities"; the run goes on
and exits with status 1.
"""

import itertools
import select
import sys
from pathlib import Path

from absl import flags

from tfner.cli import parsing
from tfner.corpus.jsonl import to_json
from tfner.corpus.options import TextOptions
from tfner.corpus.reading import files_of
from tfner.corpus.texts import read_texts
from tfner.files import check_output, open_output
from tfner.folder import read_model
from tfner.loading import open_tagger
from tfner.messages import UserError, counted
from tfner.models.options import PrecisionOptions


def define_flags(values: flags.FlagValues) -> None:
    parsing.define_paths(
        values,
        model_dir="Name the folder that `tfner train` made.",
        input="A text a line, CSV, JSONL, a folder of .txt files or labelled data. Default: standard input.",
    )
    parsing.define_output(values)
    parsing.define_options(values, TextOptions, PrecisionOptions)


def run(values: flags.FlagValues) -> None:
    model_dir = parsing.required_path(values, "model_dir")
    source, output = parsing.optional_path(values, "input"), parsing.optional_path(values, "output")
    options = TextOptions(**parsing.keywords(values, TextOptions))
    precision = PrecisionOptions(**parsing.keywords(values, PrecisionOptions)).precision
    inputs = [*model_dir.glob("*.json"), *model_dir.glob("*.safetensors"), *files_of(source or Path("/dev/stdin"))]
    check_output(output, overwrite=values.overwrite, inputs=inputs)
    saved = read_model(model_dir)
    records = read_texts(source, options)
    if source is not None:  # Most faults of a file show at its start, so look before TensorFlow loads.
        records = itertools.chain(list(itertools.islice(records, 1)), records)

    tagger = open_tagger(saved, precision)
    del saved
    refused, first = 0, ""
    with open_output(output) as file:
        for record in tagger.tag_records(records, lambda: source is not None or _input_is_waiting()):
            print(to_json(record), file=file, flush=source is None)
            if record.error:
                refused, first = refused + 1, first or f"{record.where}: {record.error}"
    if refused:
        raise UserError(f"{counted(refused, 'text')} got an error record. The first is {first}")


def _input_is_waiting() -> bool:
    """A person or a program that sends a line and then waits gets its answer at once."""
    return bool(select.select([sys.stdin], [], [], 0)[0])
