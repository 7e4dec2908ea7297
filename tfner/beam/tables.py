"""The two kinds of file that the pipeline reads and writes. Each turns its rows into records, and records into rows."""

import json
from pathlib import Path
from typing import Any

import apache_beam as beam
import pyarrow
import pyarrow.parquet
from apache_beam.io.filesystems import FileSystems

from tfner.core.files import suffix_of
from tfner.core.messages import UserError
from tfner.corpus.records import Record
from tfner.formats.containers.json_files import JSON_SUFFIXES
from tfner.formats.offsets.jsonl import to_json
from tfner.formats.options import FieldOptions
from tfner.formats.tables.arrow_records import record_types, to_row
from tfner.formats.unlabelled.text_tables import check_fields, fields_wanted, record_of


class JsonLines:
    """A line that is not a JSON object becomes a refused record, since one such line must not stop a long run."""

    def __init__(self, first_file: str, fields: FieldOptions) -> None:
        self._fields = fields
        with FileSystems.open(first_file) as file:
            line = next((line for line in iter(file.readline, b"") if line.strip()), None)
        if line and (value := _parse(line)) is None:
            raise UserError(f"{first_file}: the first line is not a JSON object in UTF-8. Write one object a line.")
        if line and value is not None:
            check_fields(list(value), first_file, fields_wanted(fields))

    def read(self, pipeline: beam.Pipeline, pattern: str) -> beam.PCollection:
        lines = pipeline | beam.io.ReadFromText(pattern, coder=beam.coders.BytesCoder())
        return lines | "To records" >> beam.FlatMap(self._records)

    def write(self, records: beam.PCollection, prefix: str, field: str) -> None:
        records | f"Format {field}" >> beam.Map(to_json) | f"Write {field}" >> beam.io.WriteToText(prefix, ".jsonl")

    def _records(self, line: bytes) -> list[Record]:
        if (value := _parse(line)) is not None:
            return [record_of(value, self._fields)]
        error = "The line is not a JSON object in UTF-8."
        return [Record(line.decode(errors="backslashreplace"), error=error)] if line.strip() else []


class Parquet:
    """An id keeps the type that it has in the first file."""

    def __init__(self, first_file: str, fields: FieldOptions) -> None:
        try:
            with FileSystems.open(first_file) as file:
                schema = pyarrow.parquet.read_schema(file)
        except pyarrow.ArrowInvalid:
            raise UserError(f"{first_file}: this is not a Parquet file. Check that it was saved whole.") from None
        check_fields(schema.names, first_file, fields_wanted(fields))
        self._fields, id_field = fields, fields.id_field or "id"
        self._columns = list({fields.text_field, id_field}.intersection(schema.names))
        self._id = {"id": schema.field(id_field).type} if id_field in schema.names else {}

    def read(self, pipeline: beam.Pipeline, pattern: str) -> beam.PCollection:
        rows = pipeline | beam.io.ReadFromParquet(pattern, columns=self._columns)
        return rows | "To records" >> beam.Map(record_of, self._fields)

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


def _parse(line: bytes) -> dict[str, Any] | None:
    try:
        value = json.loads(line.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
