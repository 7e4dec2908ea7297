"""Turns a caller's table or list into objects like those of a JSON file. It imports no library of data frames."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from tfner.core.messages import UserError, listed, quoted
from tfner.corpus.records import Entity
from tfner.formats.containers.arrow_files import with_label_names
from tfner.formats.containers.cells import as_lists
from tfner.formats.containers.json_files import as_object


def items_of(data: Any, name: str) -> list[Any]:
    """Returns the rows of a table of pandas, Polars, Arrow or `datasets` as dicts, or else the iterable's items."""
    if isinstance(data, Mapping):
        keys = quoted(listed(map(str, data)))
        raise UserError(f"{name} is a mapping with the keys {keys}. Give one split, a DataFrame or a list of rows.")
    if not isinstance(data, Iterable) and not hasattr(data, "to_pylist"):
        raise UserError(f"{name} is {quoted(data)}. Give a path, a table, or a list of examples.")
    if hasattr(type(data), "features"):  # A Dataset, whose format may hide columns or turn them into tensors.
        features = data.features.to_dict() if data.features else {}
        return [with_label_names(row, features) for row in data.with_format(None)]
    if hasattr(type(data), "itertuples"):  # pandas has several values that mean "missing".
        return data.astype(object).where(data.notna(), None).to_dict("records")
    for method in ("to_dicts", "to_pylist"):
        if hasattr(type(data), method):
            return getattr(data, method)()
    return list(data)


def as_objects(items: Iterable[Any], name: str) -> list[dict[str, Any]]:
    """Returns dicts, and spaCy's pairs of a text and its annotations, with only JSON's kinds of list."""
    objects = []
    for number, item in enumerate(items, 1):
        value = as_object(as_lists(dict(item) if isinstance(item, Mapping) else item))
        if not isinstance(value, dict):
            raise UserError(
                f"{name}:{number} is {quoted(item)}. Give only tfner.Record, only strings, or only dicts and pairs."
            )
        if isinstance(spans := value.get("entities"), list):
            value["entities"] = [dataclasses.asdict(span) if isinstance(span, Entity) else span for span in spans]
        objects.append(value)
    return objects
