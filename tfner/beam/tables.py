"""The two kinds of file that the pipeline reads and writes. Each turns its rows into records, and records into rows."""

import dataclasses
from pathlib import Path
from typing import Any

import apache_beam as beam
import pyarrow
import pyarrow.parquet
from apache_beam.io.filesystems import FileSystems

from tfner.core.files import suffix_of
from tfner.core.messages import UserError
from tfner.corpus.records import Record
from tfner.documents.fields import Fields, find_fields
from tfner.formats.containers.json_files import JSON_SUFFIXES, read_objects
from tfner.formats.containers.tables import folded
from tfner.formats.offsets.jsonl import to_json
from tfner.formats.tables.arrow_records import record_types, to_row


class JsonLines:
    """A line that is not a JSON object becomes a refused record, since one such line must not stop a long run."""

    def __init__(self, first_file: str, text_field: str, id_field: str | None) -> None:
        self._fields = Fields([text_field], id_field or "id")
        with FileSystems.open(first_file) as file:
            for line in iter(file.readline, b""):
                objects = _objects_in(line)
                if objects is None:
                    raise UserError(
                        f"{first_file}: the first line is not a JSON object in UTF-8. Write one object a line."
                    )
                if objects:
                    find_fields(objects[0], first_file, [text_field], id_field)
                    break

    def read(self, pipeline: beam.Pipeline, pattern: str) -> beam.PCollection:
        lines = pipeline | beam.io.ReadFromText(pattern, coder=beam.coders.BytesCoder())
        return lines | "To records" >> beam.FlatMap(self._records)

    def write(self, records: beam.PCollection, prefix: str, field: str) -> None:
        records | f"Format {field}" >> beam.Map(to_json) | f"Write {field}" >> beam.io.WriteToText(prefix, ".jsonl")

    def _records(self, line: bytes) -> list[Record]:
        objects = _objects_in(line)
        if objects is None:
            return [Record(line.decode(errors="backslashreplace"), error="The line is not a JSON object in UTF-8.")]
        return list(map(self._fields.record, objects))


def _objects_in(line: bytes) -> list[dict[str, Any]] | None:
    """Reads a line as `tfner tag` does, so a comment has no object. Returns None for an array or broken JSON."""
    try:
        text = line.decode("utf-8-sig")
        return None if text.lstrip().startswith("[") else [value for _, value in read_objects([text], "", lenient=True)]
    except (UnicodeError, UserError):
        return None


class Parquet:
    """An id keeps the type that it has in the first file."""

    def __init__(self, first_file: str, text_field: str, id_field: str | None) -> None:
        try:
            with FileSystems.open(first_file) as file:
                schema = pyarrow.parquet.read_schema(file)
        except pyarrow.ArrowInvalid:
            raise UserError(f"{first_file}: this is not a Parquet file. Check that it was saved whole.") from None
        self._fields = find_fields(schema.names, first_file, [text_field], id_field, header=folded(schema.names))
        self._columns = list({*self._fields.texts, self._fields.id}.intersection(schema.names))
        self._id = {"id": schema.field(self._fields.id).type} if self._fields.id in schema.names else {}

    def read(self, pipeline: beam.Pipeline, pattern: str) -> beam.PCollection:
        rows = pipeline | beam.io.ReadFromParquet(pattern, columns=self._columns)
        return rows | "To records" >> beam.Map(self._record)

    def _record(self, row: dict[str, Any]) -> Record:
        """An id such as a date stays what it is, to be written in its column's type."""
        return dataclasses.replace(self._fields.record(row), id=row.get(self._fields.id))

    def write(self, records: beam.PCollection, prefix: str, field: str) -> None:
        """`field` is the last column: entities, or error."""
        schema = pyarrow.schema(self._id | {name: record_types()[name] for name in ("text", field)})
        sink = beam.io.WriteToParquet(prefix, schema, codec="snappy", file_name_suffix=".parquet")
        (
            records
            | f"Format {field}" >> beam.Map(lambda record: dict.fromkeys(schema.names) | to_row(record))
            | f"Write {field}" >> sink
        )


def kind_of(file: str) -> type[JsonLines | Parquet]:
    if file.lower().endswith(".parquet"):
        return Parquet
    if suffix_of(Path(file)) in JSON_SUFFIXES:
        return JsonLines
    raise UserError(f"--input: {file} is not a .parquet or .jsonl file. Give a pattern such as 'texts/*.parquet'.")
