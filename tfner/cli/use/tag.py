"""Find the entities in raw text.

usage: tfner tag (--model_dir=D | --server=URL | --types=A,B [--encoder=E]) [--input=F] [--output=F] [--to=...]
                 [--min_score=X] [--format=document] [--keep_columns]

Writes one JSON record for each text, in order, or on a terminal the texts with their entities in colour. A refused text
gets an "error" in place of "entities"; the run goes on and exits with status 1.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tfner.cli import tagger_flags
from tfner.cli.flags import OUTPUT, Flag, option_flags
from tfner.cli.printing import write_tagged
from tfner.cli.streams import more_waiting
from tfner.core.messages import UserError, counted
from tfner.corpus.records import Record
from tfner.documents.texts import read_texts
from tfner.formats.options import TextOptions, WriteOptions
from tfner.formats.reading import input_files, prefetch_first
from tfner.formats.writing import check_destination
from tfner.tagging.base import ScoreOptions

FLAGS = [
    *tagger_flags.SOURCES,
    *tagger_flags.NAMES,
    Flag("input", "Lines of text, CSV, JSONL, Parquet, xlsx, a folder or labelled data. Default: standard input."),
    *OUTPUT,
    *option_flags(ScoreOptions, WriteOptions, TextOptions),
    *tagger_flags.SETTINGS,
]


def run(output: Path | None = None, overwrite: bool = False, **given: Any) -> None:
    tagger_flags.check_one_of(given, "model_dir", "server", "types")
    source = given.get("input")
    writing = WriteOptions.pick(given)
    min_score = ScoreOptions.pick(given).min_score
    inputs = [*input_files(source or Path("/dev/stdin"), as_texts=True), *tagger_flags.model_files(given)]
    keep_columns = TextOptions.pick(given).keep_columns
    check_destination(output, writing, overwrite=overwrite, inputs=inputs, keep_columns=keep_columns)
    open_tagger = tagger_flags.prepare(given)
    records = read_texts(source, tagger_flags.text_options(given))
    if source is not None:
        records = prefetch_first(records)

    refused = 0
    first_refusal = ""

    def tagged() -> Iterator[Record]:
        nonlocal refused, first_refusal
        for record in open_tagger().tag_records(records, more_waiting(source), min_score=min_score):
            yield record
            if source is None:
                sys.stdout.flush()
            if record.error:
                refused += 1
                first_refusal = first_refusal or f"{record.where}: {record.error}"

    write_tagged(tagged(), output, writing)
    if refused:
        raise UserError(f"{counted(refused, 'text')} got an error record. The first is {first_refusal}")
