"""Writes records in any of the formats of --to, or as lines of text."""

import contextlib
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from tfner.core.extras import import_extra
from tfner.core.files import is_gzip_name, suffix_of
from tfner.core.messages import UserError, listed
from tfner.core.outputs import atomic_folder, check_output, open_output
from tfner.corpus.records import Record
from tfner.formats.base import Shared, Target
from tfner.formats.containers.arrow_files import INFO, STATE
from tfner.formats.options import WriteOptions
from tfner.formats.registry import WRITERS
from tfner.formats.tables.saved_dataset import DATA_FILE

_FOREIGN_SUFFIXES = (  # These promise a format, so they are refused unless a writer lists them.
    *(".avro", ".orc", ".h5", ".npy", ".npz", ".pkl", ".pickle", ".tfrecord"),
    *(".xls", ".ods", ".docx", ".doc", ".odt", ".rtf", ".pdf", ".html", ".htm", ".db", ".sqlite"),
    *(".conllu", ".ann", ".xml", ".xmi", ".toml"),
    *(".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".7z"),
)


def output_format(path: Path | None, options: WriteOptions, flag: str = "--output") -> str:
    """Returns the name of the format to write, and refuses a file name that promises another format."""
    suffix = suffix_of(path) if path else ""
    allowed = [name for name, writer in WRITERS.items() if suffix in writer.suffixes]
    if suffix in _FOREIGN_SUFFIXES and not allowed:
        raise UserError(f"{flag} is {path}, but tfner cannot write {suffix} files. Name it .jsonl, .csv or .parquet.")
    name = options.to
    if name == "auto":
        name = "conll" if options.scheme != "auto" else next(iter(allowed), "jsonl")
    if allowed and name not in allowed:
        raise UserError(f"{flag} is {path}, but a {suffix} file does not hold {name}. Change the name or the format.")
    if WRITERS[name].is_binary and (path is None or is_gzip_name(path)):
        raise UserError(f"{name} is not text, so it is neither printed nor gzipped. Give {flag}, without .gz.")
    return name


def check_destination(
    path: Path | None, options: WriteOptions, *, overwrite: bool, inputs: Iterable[Path], keep_columns: bool = False
) -> None:
    """Refuses an output that could not be written as asked, or whose writing would lose something."""
    name = output_format(path, options)
    if keep_columns and not WRITERS[name].keeps_columns:
        others = listed(other for other, writer in WRITERS.items() if writer.keeps_columns)
        raise UserError(f"--keep_columns is set, but {name} has no place for them. Write one of {others}.")
    if name == "spacy":
        import_extra("spacy", "spacy", f"Writing {path}")
    if name == "datasets" and path and path.exists():
        if not path.is_dir() or {file.name for file in path.iterdir()} - {DATA_FILE, INFO, STATE}:
            raise UserError(f"--output: {path} exists, and is not only a dataset that tfner wrote. Name a new folder.")
        if Path.cwd() == path.resolve():
            raise UserError(f"--output: {path} is in use, and cannot be replaced whole. Name a new folder inside it.")
        path /= DATA_FILE
    check_output(path, overwrite=overwrite, inputs=inputs)


def save_records(
    records: Iterable[Record], path: Path | None, options: WriteOptions, shared: Shared | None = None
) -> None:
    """Writes a file or a folder that appears whole or not at all, or to standard output if `path` is None."""
    name = output_format(path, options)
    with contextlib.ExitStack() as stack:
        if path and name == "datasets":
            path = stack.enter_context(atomic_folder(path.resolve())) / DATA_FILE
        WRITERS[name].write(records, Target(stack.enter_context(open_output(path)), path, options, shared or Shared()))


def write_records(records: Iterable[Record], file: IO[str], path: Path | None, options: WriteOptions) -> None:
    """Writes the records to `file`, which is the opened `path`, or standard output if that is None."""
    WRITERS[output_format(path, options)].write(records, Target(file, path, options))


def write_texts(records: Iterable[Record], file: IO[str]) -> None:
    for record in records:
        if "\n" in record.text or "\r" in record.text:
            raise UserError(f"{record.where}: the text has a line break, so it cannot be one line. Write .jsonl.")
        file.write(record.text + "\n")
