"""Reads --types: the types' labels, each with any words that describe it."""

import contextlib
import os
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path

from tfner.core.files import PathLike, expand_home, is_text, suffix_of
from tfner.core.messages import UserError, quoted
from tfner.formats.type_files import ADVICE, FILE_SUFFIXES, Entry, parse_entry, read_type_file
from tfner.tagging.base import MAX_TYPES

Types = PathLike | Iterable[str] | Mapping[str, str]


def read_types(types: Types | None, *, may_repeat: bool = False) -> dict[str, list[str]]:
    """Returns each label's descriptions. One that has none is its own.

    >>> read_types("person, ORG: a company or agency")
    {'person': ['person'], 'ORG': ['a company or agency']}
    """
    found: dict[str, list[str]] = {}
    for where, label, description in () if types is None else _entries(types):
        if not (is_text(label) and is_text(description)):
            raise UserError(f"{where}: {quoted(label)} is not a name with a description. {ADVICE}")
        label = unicodedata.normalize("NFC", label.strip())
        if not label or label == "O":
            raise UserError(f"{where}: {quoted(label)} cannot be the name of a type. {ADVICE}")
        if label in found and not may_repeat:
            raise UserError(f"{where}: {quoted(label)} is listed twice. Keep one.")
        found.setdefault(label, []).append(description.strip() or label)
    if types is not None and not 0 < len(found) <= MAX_TYPES:
        raise UserError(f"--types has {len(found):,} types. Give from 1 to {MAX_TYPES:,}.")
    return found


def _entries(types: Types) -> list[Entry]:
    if isinstance(types, Mapping):
        return [Entry("--types", label, description) for label, description in types.items()]
    if isinstance(types, os.PathLike) or (isinstance(types, str) and _is_path(types)):
        return read_type_file(expand_home(os.fspath(types)))
    if not isinstance(types, str):
        return [_listed_entry(name) for name in types]
    entries = [parse_entry("--types", name) for name in types.split(",")]
    for entry in entries:
        if suffix_of(Path(entry.label)) in FILE_SUFFIXES:
            raise UserError(f"--types: {quoted(entry.label)} is a file's name in a list. Give one file, or only names.")
    return entries


def _listed_entry(name: str) -> Entry:
    """A Python list has already set its names apart, so they may hold any character."""
    label, _, description = name.partition(": ") if isinstance(name, str) else (name, "", "")
    return Entry("--types", label, description)


def _is_path(value: str) -> bool:
    """Returns whether a value is meant as a path, so that a mistyped one is not taken for the name of a type."""
    path = expand_home(value)
    with contextlib.suppress(OSError, ValueError):  # A long list of names is no valid path.
        if path.exists() and not path.is_dir():
            return True
    if "," in value or ": " in value:
        return False
    return suffix_of(path) in FILE_SUFFIXES or "/" in value
