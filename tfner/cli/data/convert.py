"""Rewrite labelled data in another format or tag scheme.

usage: tfner convert --input=F [--output=F] [--to=jsonl|conll|csv|parquet|rasa|spacy|...] [--scheme=...]

The input's own format and scheme are recognised.
"""

from pathlib import Path
from typing import Any

from tfner.cli.flags import OUTPUT, Flag, option_flags
from tfner.formats.conversion import read_whole, report_losses
from tfner.formats.options import ReadOptions, WriteOptions
from tfner.formats.reading import input_files
from tfner.formats.writing import check_destination, output_format, save_records

FLAGS = [
    Flag("input", "The labelled data to read.", required=True),
    *OUTPUT,
    *option_flags(WriteOptions, ReadOptions),
]


def run(output: Path | None = None, overwrite: bool = False, **given: Any) -> None:
    source = given["input"]
    writing = WriteOptions.pick(given)
    check_destination(output, writing, overwrite=overwrite, inputs=input_files(source))
    whole = read_whole(source, ReadOptions.pick(given))
    save_records(whole.records, output, writing, whole.shared)
    report_losses(whole, output_format(output, writing))
