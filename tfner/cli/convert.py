"""Rewrite labelled data in another format or tag scheme.

usage: tfner convert --input=F [--output=F] [--to=jsonl|conll] [--scheme=...]

The input's own format and scheme are recognised.
"""

import dataclasses

from absl import flags

from tfner.cli import parsing
from tfner.corpus.options import ReadOptions
from tfner.corpus.reading import files_of, read_records
from tfner.corpus.schemes import SCHEMES
from tfner.corpus.writing import is_named_for_columns, write_columns, write_jsonl
from tfner.files import check_output, open_output
from tfner.messages import UserError
from tfner.options import Options, option


@dataclasses.dataclass(frozen=True)
class _WriteOptions(Options):
    to: str = option(
        "auto",
        "Format to write; auto is conll with a --scheme or an output named .conll or .bio, else jsonl.",
        choices=("auto", "jsonl", "conll"),
    )
    scheme: str = option("auto", "Scheme of a column file's tags; auto is bio.", choices=("auto", *SCHEMES))


def define_flags(values: flags.FlagValues) -> None:
    parsing.define_paths(values, input="Name the labelled data to read.")
    parsing.define_output(values)
    parsing.define_options(values, _WriteOptions, ReadOptions)


def run(values: flags.FlagValues) -> None:
    source, output = parsing.required_path(values, "input"), parsing.optional_path(values, "output")
    writing = _WriteOptions(**parsing.keywords(values, _WriteOptions))
    if writing.to == "jsonl" and writing.scheme != "auto":
        raise UserError(f"--scheme is {writing.scheme!r}, but JSONL holds spans and no tags. Use --to=conll.")
    wants_columns = writing.scheme != "auto" or is_named_for_columns(output)
    check_output(output, overwrite=values.overwrite, inputs=files_of(source))
    records = read_records(source, ReadOptions(**parsing.keywords(values, ReadOptions)))
    with open_output(output) as file:
        if writing.to == "conll" or (writing.to == "auto" and wants_columns):
            write_columns(records, file, "bio" if writing.scheme == "auto" else writing.scheme)
        else:
            write_jsonl(records, file)
