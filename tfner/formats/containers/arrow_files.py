"""Streams the rows of Parquet and Arrow files, and of a folder that `datasets` has saved.

pyarrow is imported only where a file needs it, since that takes longer than many commands do.
"""

import contextlib
import json
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, Literal

from tfner.core.files import check_exists, suffix_of
from tfner.core.messages import UserError, listed, printable
from tfner.formats.containers.json_files import Objects, first_bytes, list_json_files

Layout = Literal["parquet", "file", "stream"]  # The last two are Arrow's.
SUFFIXES = (".parquet", ".arrow", ".feather")
STATE = "state.json"  # This file and the next make a folder a saved dataset.
INFO = "dataset_info.json"
_SPLITS = "dataset_dict.json"
_SIGNATURES: dict[Layout, bytes] = {"parquet": b"PAR1\x15", "file": b"ARROW1\0\0", "stream": b"\xff\xff\xff\xff"}
_BATCH_ROWS = 1024


def is_saved_dataset(path: Path) -> bool:
    return path.is_dir() and ((path / _SPLITS).is_file() or ((path / STATE).is_file() and (path / INFO).is_file()))


def holds_table(path: Path) -> bool:
    """Returns whether this is such a file, a saved dataset, or a folder with the parts of one table."""
    if path.is_dir():
        return is_saved_dataset(path) or (bool(list_parts(path)) and not list_json_files(path))
    return _signed_layout(path) is not None


def list_parts(path: Path) -> list[Path]:
    """Returns the files of a table, in order."""
    if not path.is_dir():
        return [path]
    if (path / _SPLITS).is_file():
        splits = listed(str(state.parent) for state in path.glob(f"*/{STATE}"))
        raise UserError(f"{path} holds the splits of a dataset. Name one of them: {splits}.")
    if is_saved_dataset(path):  # Other Arrow files in it are caches.
        with _reading(path / STATE):
            return [
                path / Path(part["filename"]).name for part in json.loads((path / STATE).read_bytes())["_data_files"]
            ]
    return sorted(file for file in path.iterdir() if suffix_of(file) in SUFFIXES and file.name[0] not in "._")


def layout_of(file: Path) -> Layout:
    return _signed_layout(file) or "parquet"


def schema_of(path: Path) -> Any:
    parts = list_parts(path)
    if not parts:
        raise UserError(f"{path}: the dataset has no rows. Check that it was saved whole.")
    with _opened(parts[0]) as (schema, _):
        return schema


def plain_type(type: Any) -> Any:
    """Returns the type of a column's scalars: a dictionary of categories is only a way to store them."""
    return type.value_type if hasattr(type, "index_type") else type


def read_rows(path: Path, columns: Collection[str] | None = None, *, as_scalars: bool = False) -> Objects:
    """Yields each row after its `file:number`, with those of `columns` that it has, or else with all.

    Values are Python's, with each class label under its name, or with `as_scalars` Arrow's, which keep their types.
    """
    for file in list_parts(path):
        with _opened(file, columns) as (schema, batches):
            features = {} if as_scalars else _features(file, schema)
            number = 0
            for batch in batches:
                names = [name for name in batch.schema.names if columns is None or name in columns]
                values = [
                    batch[name].cast(plain_type(batch[name].type))
                    if as_scalars
                    else with_label_names(batch[name].to_pylist(), [features.get(name)])
                    for name in names
                ]
                for row in zip(*values, strict=True) if values else [()] * batch.num_rows:
                    number += 1
                    yield f"{file}:{number}", dict(zip(names, row, strict=True))


def with_label_names(value: Any, feature: Any) -> Any:
    """Replaces each class label's number by its name. `feature` describes the value as `datasets` does in JSON."""
    if isinstance(value, list):
        inner = feature[0] if isinstance(feature, list) else (feature or {}).get("feature")
        if not inner or (isinstance(inner, dict) and inner.get("_type") == "Value"):
            return value
        return [with_label_names(item, inner) for item in value]
    if isinstance(value, dict) and isinstance(feature, dict):
        if feature.get("_type") == "Sequence":  # A sequence of mappings is stored as a mapping of lists.
            feature = {key: [inner] for key, inner in feature["feature"].items()}
        return {key: with_label_names(item, feature.get(key)) for key, item in value.items()}
    names = (feature.get("names") or ()) if isinstance(feature, dict) else ()
    return names[value] if type(value) is int and 0 <= value < len(names) else value


def class_labels(path: Path) -> dict[str, list[str]]:
    """Returns the names of the class labels at any depth of each column that has some."""
    schema = schema_of(path)
    with _reading(path):
        found = {name: _label_names(feature) for name, feature in _features(list_parts(path)[0], schema).items()}
    return {column: names for column, names in found.items() if names}


def _label_names(feature: Any) -> list[str]:
    if isinstance(feature, dict) and feature.get("_type") == "ClassLabel":
        return feature["names"]
    inner = list(feature.values()) if isinstance(feature, dict) else feature
    return [name for each in inner for name in _label_names(each)] if isinstance(inner, list) else []


def _features(file: Path, schema: Any) -> dict[str, Any]:
    info = json.loads(file.with_name(INFO).read_bytes()) if is_saved_dataset(file.parent) else {}
    embedded = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {})
    return info.get("features") or embedded.get("features") or {}


def _signed_layout(file: Path) -> Layout | None:
    start = first_bytes(file, 8)
    return next((layout for layout, signature in _SIGNATURES.items() if start.startswith(signature)), None)


@contextlib.contextmanager
def _opened(file: Path, columns: Collection[str] | None = None) -> Iterator[tuple[Any, Iterator[Any]]]:
    """Yields a file's schema and its batches of rows. Of Parquet, it decodes only `columns`, a page at a time."""
    import pyarrow.ipc
    import pyarrow.parquet

    check_exists(file)
    with _reading(file), pyarrow.OSFile(str(file)) as opened:
        layout = layout_of(file)
        if layout == "file":
            reader = pyarrow.ipc.open_file(opened)
            yield reader.schema, _in_small_batches(map(reader.get_batch, range(reader.num_record_batches)))
        elif layout == "stream":
            reader = pyarrow.ipc.open_stream(opened)
            yield reader.schema, _in_small_batches(reader)
        else:
            reader = pyarrow.parquet.ParquetFile(opened, buffer_size=1 << 20, pre_buffer=False)
            names = None if columns is None else [name for name in reader.schema_arrow.names if name in columns]
            yield reader.schema_arrow, reader.iter_batches(_BATCH_ROWS, columns=names, use_threads=False)


def _in_small_batches(batches: Iterator[Any]) -> Iterator[Any]:
    return (batch.slice(start, _BATCH_ROWS) for batch in batches for start in range(0, batch.num_rows, _BATCH_ROWS))


@contextlib.contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError, OverflowError, NotImplementedError) as error:
        cause = "a value is not UTF-8" if isinstance(error, UnicodeError) else printable(str(error))[:200].rstrip(".")
        raise UserError(f"{file}: cannot read the table ({cause}). Check that it was saved whole.") from None
