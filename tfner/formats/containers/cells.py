"""Converts the values of a table's cells to text, and parses the lists and mappings that cells spell."""

import ast
import contextlib
import json
import math
import re
import warnings
from typing import Any

from tfner.formats.containers.json_files import Objects

_ITEM = r"""'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*"|-?[0-9]{1,9}"""
_FLAT_LIST = re.compile(rf"\[\s*(?:(?:{_ITEM})(?:,\s*|\s+|(?=\])))*\]")  # NumPy prints one without commas.
_ITEMS = re.compile(_ITEM)
_TEXT_COLUMNS = ("text", "sentence", "content", "utterance")  # In these, only a list of words is not plain text.
_KEPT_COLUMNS = (*_TEXT_COLUMNS, "id")
_TEXT_HEADING = re.compile(r"(\w+[ _])?(text|sentence|token|word|content|utterance|source|query|document)s?")
PARSE_ERRORS = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)  # Those of `parse_python`.


def as_plain(value: Any) -> Any:
    """Returns the Python value of an Arrow scalar, and any other value as it is."""
    return value.as_py() if hasattr(value, "as_py") else value


def as_json(value: Any) -> Any:
    """Returns what stands for a value that JSON lacks, such as a date. It is the `default` of `json.dumps`."""
    if hasattr(value, "as_py"):
        return finite(value.as_py())
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def finite(value: Any) -> Any:
    """Returns a value with None for each NaN and infinity in it, since JSON has neither."""
    if isinstance(value, list | tuple):
        return list(map(finite, value))
    if isinstance(value, dict):
        return {key: finite(item) for key, item in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_text(value: Any) -> str:
    """Returns a value as a cell of text that UTF-8 can encode. A list or a mapping becomes JSON."""
    if type(value) is str and value.isascii():
        return value
    value = as_plain(value)
    if isinstance(value, list | tuple | dict):
        value = json.dumps(value, ensure_ascii=False, default=as_json)
    text = "" if value is None else str(value)
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def is_text_heading(name: str) -> bool:
    return _TEXT_HEADING.fullmatch(name) is not None


def with_parsed_cells(objects: Objects) -> Objects:
    """Parses the strings that spell a list or a mapping, as in a DataFrame that was read from CSV. Texts stay."""
    for where, row in objects:
        spelled = (name for name, cell in row.items() if type(cell) is str and cell.startswith(("[", "{")))
        yield where, row | {name: parsed_cell(name, row[name]) for name in spelled if name not in _KEPT_COLUMNS}


def parsed_cell(column: str, cell: str) -> Any:
    """Returns the list or the mapping that a cell spells in JSON or Python, or else the cell. An empty one is None."""
    is_text = column in _TEXT_COLUMNS
    bare = cell.strip()
    if not bare.startswith(("['", '["') if is_text else ("[", "{")):
        return cell if bare or is_text else None
    with contextlib.suppress(*PARSE_ERRORS):
        return json.loads(bare)
    with contextlib.suppress(*PARSE_ERRORS):
        if _FLAT_LIST.fullmatch(bare):
            return list(map(_item, _ITEMS.findall(bare)))
        if not is_text:
            return as_lists(ast.literal_eval(parse_python(bare, "eval")))
    return cell


def _item(written: str) -> str | int:
    if written[0] not in "'\"":
        return int(written)
    return ast.literal_eval(parse_python(written, "eval")) if "\\" in written else written[1:-1]


def parse_python(code: str, mode: str) -> Any:
    """Returns the syntax tree of Python code, which is never run."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # A stray backslash in a string is text.
        return ast.parse(code, mode=mode)


def as_lists(value: Any) -> Any:
    """Returns a value as JSON would give it: tuples and arrays become lists, and NumPy's numbers Python's."""
    if isinstance(value, str):
        return value
    if isinstance(value, list | tuple):
        return list(map(as_lists, value))
    if isinstance(value, dict):
        return {str(key): as_lists(item) for key, item in value.items()}
    return as_lists(value.tolist()) if hasattr(value, "tolist") else value
