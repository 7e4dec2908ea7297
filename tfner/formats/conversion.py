"""Reads labelled data with all else that its input holds, and counts what an output format cannot keep of that."""

import dataclasses
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from tfner.core.files import rereadable
from tfner.core.messages import log, quoted
from tfner.core.process import garbage_collection_paused
from tfner.corpus.records import Record
from tfner.corpus.schemes import OUTSIDE
from tfner.formats.base import Shared, Source
from tfner.formats.containers.cells import as_plain
from tfner.formats.detection import detect_format
from tfner.formats.markup import rasa
from tfner.formats.options import ReadOptions
from tfner.formats.reading import read_source
from tfner.formats.registry import WRITERS
from tfner.formats.tables.other_columns import with_other_columns
from tfner.formats.unknown import span_key

_MAX_LISTED = 30


class Whole(NamedTuple):
    records: list[Record]  # With their other columns in `extra`.
    shared: Shared
    unread: Counter[str]  # What no output can keep: the number of values under each key.


def read_whole(path: Path, options: ReadOptions) -> Whole:
    with rereadable(path) as copy, garbage_collection_paused():
        format = detect_format(copy, options)
        source = Source(copy, options, seen={})
        records = read_source(source, format)
        shared = Shared(options.labels if OUTSIDE in options.labels else ())
        unread: Counter[str] = Counter()
        if format.read is rasa.read:
            word_lists, unread = rasa.read_rest(source)
            shared = shared._replace(word_lists=word_lists)
        elif format.detect_object or format.reads_tables:
            records, unread, stored_names = with_other_columns(records, source, format)
            shared = shared._replace(tag_names=shared.tag_names or stored_names)
    return Whole(records, shared, unread)


def report_losses(whole: Whole, to: str) -> None:
    """Names each kind of value that the format `to` has no place for, or that was not read, with its count."""
    writer = WRITERS[to]
    lost: Counter[str] = Counter()
    for kind, _, items in whole.shared.word_lists:
        lost[kind] += len(items)
    for record in () if writer.keeps_columns else whole.records:
        lost.update(name for name, value in (record.extra or {}).items() if as_plain(value) is not None)
        lost["id"] += record.id is not None
        lost["score"] += sum(entity.score is not None for entity in record.entities or ())
    if lost := Counter({name: count for name, count in lost.items() if count and name not in writer.holds}):
        log.warning(f"Left out values that tfner cannot write as {to}: {_with_counts(lost)}.")
    if whole.unread:
        log.warning(f"Left out values that tfner does not read: {_with_counts(whole.unread)}.")


def _with_counts(counts: Mapping[str, int]) -> str:
    parts = [f"{count:,} of {quoted(str(name))}" for name, count in counts.items()]
    more = f", and those of {len(parts) - _MAX_LISTED:,} more keys" if len(parts) > _MAX_LISTED else ""
    return ", ".join(parts[:_MAX_LISTED]) + more


def without_label_columns(record: Record) -> Record:
    """Returns a record without the other columns that hold spans or tags."""
    if not record.extra:
        return record
    kept = {name: value for name, value in record.extra.items() if not span_key({name: as_plain(value)})}
    return dataclasses.replace(record, extra=kept)
