"""Find the entities in raw text.

usage: tfner tag (--model_dir=D | --server=URL) [--input=F] [--output=F]

Writes one JSON record for each text, in order. A refused text gets an "error" in place of "entities"; the run goes on
and exits with status 1.
"""

import select
import sys
from pathlib import Path

from absl import flags

from tfner.cli import parsing, taggers
from tfner.corpus.jsonl import to_json
from tfner.corpus.options import TextOptions
from tfner.corpus.reading import begun, files_of
from tfner.corpus.texts import read_texts
from tfner.files import check_output, open_output
from tfner.messages import UserError, counted


def define_flags(values: flags.FlagValues) -> None:
    taggers.define_flags(values)
    parsing.define_paths(
        values, input="A text a line, CSV, JSONL, a folder of .txt files or labelled data. Default: standard input."
    )
    parsing.define_output(values)
    parsing.define_options(values, TextOptions)


def run(values: flags.FlagValues) -> None:
    taggers.check_one_of(values, "model_dir", "server")
    source, output = parsing.optional_path(values, "input"), parsing.optional_path(values, "output")
    options = TextOptions(**parsing.keywords(values, TextOptions))
    inputs = files_of(source or Path("/dev/stdin"))
    if model_dir := parsing.optional_path(values, "model_dir"):
        inputs += [*model_dir.glob("*.json"), *model_dir.glob("*.safetensors")]
    check_output(output, overwrite=values.overwrite, inputs=inputs)
    open_tagger = taggers.prepare(values)
    records = read_texts(source, options) if source is None else begun(read_texts(source, options))

    tagger = open_tagger()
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
