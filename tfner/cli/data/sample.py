"""Draw a few-shot training set from labelled data.

usage: tfner sample --data=F (--shots=K | --fraction=X) [--output=F] [--rest=F] [--seed=N]

Writes JSONL, or a column file if --output is named .conll or .bio. A --rest named .txt gets one text per line.
"""

import contextlib
from pathlib import Path
from typing import Any

from tfner.cli.flags import OUTPUT, Flag, option_flags
from tfner.core.files import suffix_of
from tfner.core.messages import UserError, counted, log
from tfner.core.outputs import check_output, open_output
from tfner.corpus.splits import SampleOptions, sample
from tfner.formats.base import Shared
from tfner.formats.conversion import read_whole, report_losses, without_label_columns
from tfner.formats.options import ReadOptions, WriteOptions
from tfner.formats.reading import input_files
from tfner.formats.writing import output_format, write_records, write_texts

_WRONG_SUFFIXES = {"--output": ".words .csv .tsv .xlsx", "--rest": ".conll .bio .iob .csv .tsv .xlsx .yml .yaml"}
FLAGS = [
    Flag("data", "The labelled data to draw from.", required=True),
    *OUTPUT,
    Flag("rest", "File for the other texts, without their labels."),
    *option_flags(SampleOptions, ReadOptions),
]


def run(data: Path, output: Path | None = None, rest: Path | None = None, **given: Any) -> None:
    options = SampleOptions.pick(given)
    for flag, path in (("--output", output), ("--rest", rest)):
        check_output(path, overwrite=given.get("overwrite", False), inputs=input_files(data), flag=flag)
        if path and suffix_of(path) in _WRONG_SUFFIXES[flag].split():
            raise UserError(f"{flag} is {path}, but that would be read as another format. Name it .jsonl.")
        output_format(path, WriteOptions(), flag)
    if output and rest and output.resolve() == rest.resolve():
        raise UserError(f"--output and --rest are both {rest}. Name two files.")
    whole = read_whole(data, ReadOptions.pick(given))
    drawn, others = sample(whole.records, options)
    with contextlib.ExitStack() as files:  # Neither appears unless both are written.
        if rest:
            file = files.enter_context(open_output(rest))
            if suffix_of(rest) in (".txt", ".words"):
                write_texts(others, file)
            else:
                write_records(map(without_label_columns, others), file, rest, WriteOptions())
        write_records(drawn, files.enter_context(open_output(output)), output, WriteOptions())
    report_losses(whole._replace(records=drawn, shared=Shared()), output_format(output, WriteOptions()))
    log.info(f"Drew {counted(len(drawn), 'record')}, and left {len(others):,}.")
