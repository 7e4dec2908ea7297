"""Reads labelled data with all else that its input holds, and counts what an output format cannot keep of that."""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tfner.core.files import rereadable
from tfner.core.messages import log, quoted
from tfner.core.process import garbage_collection_paused
from tfner.corpus.records import Record
from tfner.corpus.schemes import OUTSIDE
from tfner.formats.base import Shared, Source
from tfner.formats.containers.cells import as_plain
from tfner.formats.detection import BY_OBJECT, detect_format
from tfner.formats.markup import rasa
from tfner.formats.options import ReadOptions
from tfner.formats.reading import read_source
from tfner.formats.registry import WRITERS
from tfner.formats.tables.other_columns import count_unused_cells, with_other_columns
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
        tag_names: Sequence[str] = options.labels if OUTSIDE in options.labels else ()
        if format.name in BY_OBJECT:
            records, unread, stored_names = with_other_columns(records, source, format)
            return Whole(records, Shared(tag_names or stored_names), unread)
        if format.name == "rasa":
            word_lists, unread = rasa.read_rest(source)
            return Whole(records, Shared(tag_names, word_lists), unread)
        return Whole(records, Shared(tag_names), count_unused_cells(source, format))


def report_losses(whole: Whole, to: str) -> None:
    """Names each kind of value that the format `to` has no place for, or that was not read, with its count."""
    lost: Counter[str] = Counter()
    for (kind, _), items in whole.shared.word_lists.items():
        lost[kind] += len(items)
    if not WRITERS[to].keeps_columns:
        for record in whole.records:
            lost.update(name for name, value in (record.extra or {}).items() if as_plain(value) is not None)
            lost["id"] += record.id is not None
            lost["score"] += sum(entity.score is not None for entity in record.entities or ())
    _warn(f"cannot write as {to}", {name: count for name, count in lost.items() if name not in WRITERS[to].holds})
    _warn("does not read", whole.unread)


def _warn(reason: str, counts: Mapping[str, int]) -> None:
    parts = [f"{count:,} of {quoted(str(name))}" for name, count in counts.items() if count]
    if len(parts) > _MAX_LISTED:
        parts[_MAX_LISTED:] = [f"and those of {len(parts) - _MAX_LISTED:,} more keys"]
    if parts:
        log.warning(f"Left out values that tfner {reason}: {', '.join(parts)}.")


def without_label_columns(record: Record) -> Record:
    """Returns a record without the other columns that hold spans or tags."""
    kept = {name: value for name, value in (record.extra or {}).items() if not span_key({name: as_plain(value)})}
    return dataclasses.replace(record, extra=kept)
