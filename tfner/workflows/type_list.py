"""Reads --types: the types' labels, each with any words that describe it."""

import contextlib
import os
import unicodedata
from collections.abc import Iterable, Mapping

from tfner.core.files import SURROGATE, PathLike, expand_home, read_lines
from tfner.core.messages import UserError, quoted
from tfner.tagging.base import MAX_TYPES

Types = PathLike | Iterable[str] | Mapping[str, str]
_ADVICE = 'Give names, as in --types=person,city, or a file with lines such as "PER: the name of a person".'


def read_types(types: Types | None, *, may_repeat: bool = False) -> dict[str, list[str]]:
    """Returns each label's descriptions. One that has none is its own.

    >>> read_types("person, ORG: a company or agency")
    {'person': ['person'], 'ORG': ['a company or agency']}
    """
    found: dict[str, list[str]] = {}
    for where, label, description in () if types is None else _entries(types):
        if not (isinstance(label, str) and isinstance(description, str)) or SURROGATE.search(label + description):
            raise UserError(f"{where}: {quoted(label)} is not a name with a description. {_ADVICE}")
        label = unicodedata.normalize("NFC", label.strip())
        if not label or label == "O":
            raise UserError(f"{where}: {quoted(label)} cannot be the name of a type. {_ADVICE}")
        if label in found and not may_repeat:
            raise UserError(f"{where}: {quoted(label)} is listed twice. Keep one.")
        found.setdefault(label, []).append(description.strip() or label)
    if types is not None and not 0 < len(found) <= MAX_TYPES:
        raise UserError(f"--types has {len(found):,} types. Give from 1 to {MAX_TYPES:,}.")
    return found


def _entries(types: Types) -> list[tuple[str, object, object]]:
    """Returns each entry's place, label and description."""
    if isinstance(types, Mapping):
        return [("--types", label, description) for label, description in types.items()]
    if isinstance(types, os.PathLike) or (isinstance(types, str) and _is_file(types)):
        path = expand_home(os.fspath(types))
        lines = ((f"{path}:{number}", line.strip()) for number, line in enumerate(read_lines(path), 1))
        entries = [(where, line) for where, line in lines if line and not line.startswith("#")]
    else:
        entries = [("--types", entry) for entry in (types.split(",") if isinstance(types, str) else types)]
    return [
        (where, *(entry.partition(": ")[::2] if isinstance(entry, str) else (entry, ""))) for where, entry in entries
    ]


def _is_file(value: str) -> bool:
    """Returns whether a value is meant as a path, so that a mistyped one is not taken for the name of a type."""
    with contextlib.suppress(OSError, ValueError):  # A long list of names is no valid path.
        if expand_home(value).is_file():
            return True
    return "," not in value and value.endswith((".txt", ".md", ".csv", ".yaml"))
