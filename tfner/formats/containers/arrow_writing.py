"""Writes rows as Parquet or Arrow, in bounded memory.

A file needs its columns and their types before its first row, but any row may bring a new key or another kind of value.
So batches wait on disk, each with its own types, until all have been seen.
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from tfner.core.scratch import scratch_folder
from tfner.formats.containers.arrow_files import Layout
from tfner.formats.containers.cells import as_text

_BATCH_ROWS = 10_000
_BATCH_CHARACTERS = 10_000_000
_UNFIT = (ValueError, TypeError, OverflowError, NotImplementedError)  # pyarrow's errors derive from these.


@contextlib.contextmanager
def writing_table(
    file: IO[bytes], layout: Layout, types: Mapping[str, Any], path: Path | None, metadata: Any = None
) -> Iterator[Callable[[dict[str, Any]], None]]:
    """Yields a function that adds a row. A column that `types` lacks gets its values' type, or text if they differ."""
    import pyarrow.ipc
    import pyarrow.parquet

    with scratch_folder(path.parent if path and (path.is_file() or not path.exists()) else None) as folder:
        rows: list[dict[str, Any]] = []
        schemas: list[Any] = []
        characters = 0

        def set_aside() -> None:
            nonlocal characters
            names = dict.fromkeys([*(name for row in rows for name in row), *types])
            batch = pyarrow.table({name: _column([row.get(name) for row in rows], types.get(name)) for name in names})
            with pyarrow.ipc.new_stream(str(folder / str(len(schemas))), batch.schema) as part:
                part.write(batch)
            schemas.append(batch.schema)
            rows.clear()
            characters = 0

        def add_row(row: dict[str, Any]) -> None:
            nonlocal characters
            rows.append(row)
            characters += sum(len(value) for value in row.values() if type(value) is str)
            if len(rows) == _BATCH_ROWS or characters > _BATCH_CHARACTERS:
                set_aside()

        yield add_row
        if rows or not schemas:
            set_aside()
        names = dict.fromkeys(name for schema in schemas for name in schema.names)
        schema = pyarrow.schema({name: _common_type(name, schemas) for name in names}, metadata)
        openers = {
            "parquet": pyarrow.parquet.ParquetWriter,
            "file": pyarrow.ipc.new_file,
            "stream": pyarrow.ipc.new_stream,
        }
        with openers[layout](file, schema) as writer:
            for number in range(len(schemas)):
                with pyarrow.OSFile(str(folder / str(number))) as part:
                    batch = pyarrow.ipc.open_stream(part).read_all()
                writer.write(pyarrow.table([_converted(batch, field) for field in schema], schema=schema))
                (folder / str(number)).unlink()


def _column(values: Sequence[Any], type: Any) -> Any:
    """Returns an array of Python's values or Arrow's scalars."""
    import pyarrow

    scalars = {value.type for value in values if isinstance(value, pyarrow.Scalar)}
    present = [None if isinstance(value, pyarrow.Scalar) and not value.is_valid else value for value in values]
    try:
        column = pyarrow.array(present, type or (scalars.pop() if len(scalars) == 1 else None))
        if "struct<>" not in str(column.type):  # Parquet cannot hold a mapping without keys.
            return column
    except _UNFIT:
        pass
    return _text_column(present)


def _text_column(values: Sequence[Any]) -> Any:
    import pyarrow

    return pyarrow.array([None if value is None else as_text(value) for value in values], pyarrow.string())


def _common_type(name: str, schemas: Sequence[Any]) -> Any:
    import pyarrow

    found = [pyarrow.schema([schema.field(name)]) for schema in schemas if name in schema.names]
    try:
        return pyarrow.unify_schemas(found, promote_options="permissive").field(name).type
    except _UNFIT:
        return pyarrow.string()


def _converted(batch: Any, field: Any) -> Any:
    import pyarrow

    if field.name not in batch.schema.names:
        return pyarrow.nulls(batch.num_rows, field.type)
    column = batch[field.name]
    if column.type == field.type:
        return column
    return _text_column(column.to_pylist()) if field.type == pyarrow.string() else column.cast(field.type, safe=False)
