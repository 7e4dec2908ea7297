"""Writes records as Parquet or Arrow. The columns are the keys of a JSONL record, so `jsonl` reads them back."""

from collections.abc import Iterable
from typing import Any

from tfner.corpus.records import Record
from tfner.formats.base import Target, binary_of
from tfner.formats.containers.arrow_files import Layout
from tfner.formats.containers.arrow_writing import writing_table
from tfner.formats.containers.cells import as_text
from tfner.formats.offsets.jsonl import to_object


def record_types() -> dict[str, Any]:
    """Returns the columns that every table of records has, with their types."""
    import pyarrow

    text = pyarrow.string()
    number = pyarrow.int64()
    entity = pyarrow.struct({"start": number, "end": number, "text": text, "label": text, "score": pyarrow.float64()})
    return {"text": text, "entities": pyarrow.list_(entity), "error": text}


def to_row(record: Record) -> dict[str, Any]:
    return to_object(record) | {"text": as_text(record.text)}


def write(layout: Layout, records: Iterable[Record], target: Target) -> None:
    with writing_table(binary_of(target.file), layout, record_types(), target.path) as add_row:
        for record in records:
            add_row(to_row(record))
