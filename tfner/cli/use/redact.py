"""Hide the names and other personal data in a file or a folder.

usage: tfner redact (--model_dir=D | --server=URL) [--input=F] [--output=F] [--style=label|mask|pseudonym]
                    [--types=A,B] [--rules=F]

Writes the kind of thing that it got. A text file is one document, and of a table or JSONL --text_field is redacted.
What is refused or not understood is left out, and the run exits with status 1. No model finds every name.
"""

from pathlib import Path
from typing import Any

from tfner.cli import tagger_flags
from tfner.cli.flags import Flag, option_flags
from tfner.cli.streams import more_waiting
from tfner.documents.rewriting import Rewriting
from tfner.formats.options import RewriteOptions
from tfner.tagging.base import RedactionOptions

FLAGS = [
    *tagger_flags.SOURCES,
    Flag("input", "A text file, CSV, JSONL, Parquet, Arrow, xlsx or a folder of them. Default: standard input."),
    Flag("output", "File or folder to write. Default: standard output."),
    Flag("overwrite", "Replace --output.", bool),
    *option_flags(RedactionOptions, RewriteOptions),
    *tagger_flags.SETTINGS,
]


def run(output: Path | None = None, overwrite: bool = False, **given: Any) -> None:
    tagger_flags.check_one_of(given, "model_dir", "server")
    source = given.get("input")
    options = RewriteOptions.pick(given)
    redaction = RedactionOptions.pick(given)
    open_tagger = tagger_flags.prepare(given)
    rewriting = Rewriting(source, output, options, overwrite=overwrite, other_inputs=tagger_flags.model_files(given))
    tagger = open_tagger()
    rewriting.run(lambda records: tagger.redact_records(records, more_waiting(source), **vars(redaction)))
