"""Reads labelled data in whichever format its content shows."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from tfner.corpus import parallel, wifine
from tfner.corpus.columns import read_columns
from tfner.corpus.jsonl import read_jsonl
from tfner.corpus.options import ReadOptions
from tfner.corpus.records import Record
from tfner.corpus.spans import tidy
from tfner.files import PathLike, read_lines
from tfner.messages import UserError, counted, log
from tfner.options import from_keywords

Data = PathLike | Iterable[Record]
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*(["\'][^\t]*:|\}?\s*$)')


def read(path: PathLike, **options: Any) -> list[Record]:
    """The records of a column file, parallel files or JSONL. The keywords are those of `ReadOptions`."""
    return read_records(Path(path), *from_keywords(options, ReadOptions))


def read_records(path: Path, options: ReadOptions) -> list[Record]:
    """All the records at `path`, which must have some."""
    check_exists(path)
    if wifine.is_wifine(path):
        records = list(wifine.read_wifine(path, options.encoding))
    elif is_parallel(path, options):
        records = parallel.read_parallel(path, options)
    else:
        lines = list(read_lines(path, options.encoding))
        if is_jsonl(path, next((line for line in lines if line.strip()), ""), options):
            records = read_jsonl(lines, path)
        else:
            records = read_columns(lines, path, options)
    if not records:
        raise UserError(f"{path}: the file is empty or has no rows of data. Check that it was saved whole.")
    return records


def read_labelled(data: Data, options: ReadOptions, flag: str, *, needs_entities: bool = False) -> list[Record]:
    """The labelled records of a path or an iterable. Unlabelled ones are counted and left out."""
    records = read_records(Path(data), options) if isinstance(data, str | os.PathLike) else tidy(data, flag)
    labelled = [record for record in records if record.entities is not None]
    if not labelled:
        raise UserError(f'{flag} has no labelled record. Give each record an "entities" list.')
    if unlabelled := [record for record in records if record.entities is None]:
        log.warning(f"{flag}: left out {counted(len(unlabelled), 'unlabelled record')}, first {unlabelled[0].where}.")
    if needs_entities and not any(record.entities for record in labelled):
        raise UserError(f"{flag} has no entity in its {counted(len(labelled), 'record')}. Label at least one.")
    return labelled


def begun(records: Iterator[Record]) -> Iterator[Record]:
    """Reads the first record now. Most faults of a file show at its start, and so before any slow work."""
    return itertools.chain(list(itertools.islice(records, 1)), records)


def check_exists(path: Path) -> None:
    if not path.exists():
        raise UserError(f"{path}: no such file or folder. Check the name.")


def is_parallel(path: Path, options: ReadOptions) -> bool:
    return options.format == "parallel" or (options.format == "auto" and (path.is_dir() or parallel.is_word_file(path)))


def is_jsonl(path: Path, first_line: str, options: ReadOptions) -> bool:
    """Content decides. The name only counts for a file whose first line is broken, so that its message fits."""
    if options.format != "auto":
        return options.format == "jsonl"
    named = path.suffix.lower() in (".jsonl", ".json", ".ndjson") and "\t" not in first_line
    return named or _JSON_START.match(first_line) is not None


def files_of(path: Path) -> list[Path]:
    """The files that reading `path` may open, which an output must therefore spare."""
    if path.is_dir():
        return [file for file in path.rglob("*") if file.suffix.lower() != ".jsonl"]
    return [path, *parallel.tag_files(path)]
