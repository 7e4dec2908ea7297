"""Reads labelled data in any format."""

import dataclasses
import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from tfner.core.files import PathLike, rereadable, suffix_of, walk
from tfner.core.messages import UserError, counted, log
from tfner.core.process import garbage_collection_paused
from tfner.core.settings import from_keywords
from tfner.corpus import problems
from tfner.corpus.alignment import clean_spans
from tfner.corpus.records import Record
from tfner.formats import unknown
from tfner.formats.base import Skipped, Source
from tfner.formats.containers import arrow_files, frames
from tfner.formats.containers.json_files import JSON_SUFFIXES, announce_files, list_json_files
from tfner.formats.detection import BY_OBJECT, BY_PATH, detect_content, detect_format, first_match
from tfner.formats.markup import typed
from tfner.formats.offsets import label_studio
from tfner.formats.options import ReadOptions
from tfner.formats.registry import FORMATS, Format
from tfner.formats.split_names import of_one_split

Data = PathLike | Iterable[Any]  # Records, typed strings, dicts, spaCy's pairs, a DataFrame or a Dataset.


def read(path: Data, **options: Any) -> list[Record]:
    """Reads labelled data in any format, from a path or from memory. The keywords are the fields of `ReadOptions`.

    >>> _ = Path("examples.txt").write_text("[Mira](PER) left")
    >>> read("examples.txt")[0].entities
    (Entity(start=0, end=4, text='Mira', label='PER', score=None),)
    >>> read([{"tokens": ["Mira", "left"], "ner_tags": ["B-PER", "O"]}])[0].text
    'Mira left'
    """
    return read_data(path, from_keywords(options, ReadOptions)[0], "data")


def read_records(path: Path, options: ReadOptions, *, keep_skipped: bool = False) -> list[Record]:
    """Reads the records that count, or with `keep_skipped` one for every text, of whatever split."""
    with rereadable(path) as copy:
        source = Source(copy, options)
        format = detect_format(copy, options)
        return read_everything(source, format, may_mix_splits=True) if keep_skipped else read_source(source, format)


def read_source(source: Source, format: Format) -> list[Record]:
    """Like `read_records`, for a path that can be read more than once, in a known format."""
    if format.name == "jsonl":
        unknown.refuse_unread_labels(source)
    records = read_everything(source, format)
    if records and all(record.entities is None and not record.error for record in records):
        unknown.report_unlabelled(source, records[0].where, has_objects=format.name in BY_OBJECT)
    records = list(_without_skipped(records))
    empty = sum(record.entities == () for record in records)
    if format.hides_unfinished and empty:
        log.info(
            f"{source.path}: {counted(empty, 'text')} without a span will count as having no entity. "
            f"{format.name} writes untouched texts in the same way, so export only finished ones."
        )
    return records


def read_everything(source: Source, format: Format, *, may_mix_splits: bool = False) -> list[Record]:
    """Returns a record for every text, also for those that are `Skipped`."""
    problems.current().format = format.name
    with garbage_collection_paused():
        records = list(format.read(source))
    if source.rows is not None:
        return records
    path = source.path
    if not may_mix_splits:
        records = list(of_one_split(records, path))
    if path.is_dir() and format.name in BY_OBJECT and not arrow_files.is_saved_dataset(path):
        if source.is_table:
            announce_files(path, arrow_files.list_parts(path), *arrow_files.SUFFIXES)
        else:
            announce_files(path, list_json_files(path), *JSON_SUFFIXES)
    if not records:
        raise UserError(f"{path}: the file is empty or has no rows of data. Check that it was saved whole.")
    return records


def _without_skipped(records: Iterable[Record]) -> Iterator[Record]:
    for record in records:
        if isinstance(record, Skipped):
            problems.report("skipped", record.where, f"left out, as {record.error}.")
        else:
            yield record


def read_gold_and_predictions(
    gold: Path, predictions: Path, options: ReadOptions, tag_column: int | None
) -> tuple[list[Record], list[Record], bool]:
    """Returns the records of both, and whether reading may have skipped or merged texts of the gold data."""
    with rereadable(gold) as copy:
        format = detect_format(copy, options)
        everything = read_everything(Source(copy, options), format)
    records = list(_without_skipped(everything))
    may_skip = len(records) < len(everything) or format.skips_texts
    if suffix_of(predictions) == ".jsonl":  # `tfner tag` writes UTF-8, whatever the gold data is in.
        options = ReadOptions(labels=options.labels)
    else:  # The file was probably made from the gold one, so only its format and its tag column may differ.
        options = dataclasses.replace(options, format="auto", tag_column=tag_column)
    with rereadable(predictions) as copy:
        source = Source(copy, options)
        name = detect_format(copy, options).name
        if name == "label_studio":
            name = label_studio.for_predictions(source, gold)
        return records, read_source(source, FORMATS[name]), may_skip


def read_labelled(data: Data, options: ReadOptions, flag: str, *, needs_entities: bool = False) -> list[Record]:
    """Returns the labelled records of a path or an iterable, and warns of the unlabelled ones."""
    records = read_data(data, options, flag)
    labelled = [record for record in records if record.entities is not None]
    if not labelled:
        raise UserError(f'{flag} has no labelled record. Finish an annotation, or give records an "entities" list.')
    unlabelled = [record.where for record in records if record.entities is None]
    if unlabelled:
        log.warning(f"{flag}: left out {counted(len(unlabelled), 'unlabelled record')}, first {unlabelled[0]}.")
    if needs_entities and not any(record.entities for record in labelled):
        raise UserError(f"{flag} has no entity in its {counted(len(labelled), 'record')}. Label at least one.")
    return labelled


def read_data(data: Data, options: ReadOptions, flag: str) -> list[Record]:
    """Returns the records of a path, of a table in memory, or of a list of records, typed strings, dicts or pairs."""
    if isinstance(data, str | os.PathLike):
        return read_records(Path(data), options)
    items = frames.items_of(data, flag)
    if not items or isinstance(items[0], Record):
        return clean_spans(items, flag)
    if all(isinstance(item, str) for item in items):
        return typed.read_strings(items, Source(Path(flag), options))
    source = Source(Path(flag), dataclasses.replace(options, format="auto"), rows=frames.as_objects(items, flag))
    # A format that is not one of objects is meant for the run's files.
    return read_source(source, FORMATS[options.format if options.format in BY_OBJECT else detect_content(source)])


def prefetch_first(records: Iterator[Record]) -> Iterator[Record]:
    """Reads the first record at once, so that most errors in a file show before any slow work starts."""
    return itertools.chain(list(itertools.islice(records, 1)), records)


def input_files(path: Path, *, as_texts: bool = False) -> list[Path]:
    """Returns the files that reading `path` in any format may open, which an output must not overwrite."""
    files = [file for file, _ in walk(path)] if path.is_dir() else [path]
    if path.is_dir() and not as_texts and first_match(BY_PATH, path):
        files = [file for file in files if suffix_of(file) != ".jsonl"]  # The folder is not read as JSON.
    return files + [file for format in FORMATS.values() for file in format.companions(path)]


def stream_records(path: Path, options: ReadOptions) -> Iterator[Record]:
    """Yields the records that `read_records` returns. A format that cannot stream is read whole."""
    with rereadable(path) as copy:
        format = detect_format(copy, options)
        source = Source(copy, options, streaming=format.streams)
        if format.streams:
            yield from _without_skipped(of_one_split(format.read(source), copy))
        else:
            yield from read_source(source, format)
