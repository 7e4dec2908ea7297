"""Reads --types: the types' labels, each with any words that describe it."""

import contextlib
import json
import os
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from tfner.core.files import PathLike, expand_home, is_text, suffix_of
from tfner.core.messages import UserError, listed, log, quoted
from tfner.formats.type_files import ADVICE, FILE_SUFFIXES, Entry, parse_lines, parse_list, read_type_file, with_colon
from tfner.pretrained.type_names import read_wording
from tfner.tagging.base import MAX_TYPES

Types = PathLike | Iterable[str] | Mapping[str, str]


def read_types(types: Types | None, *, may_repeat: bool = False) -> dict[str, list[str]]:
    """Returns each label's descriptions. One that has none is its own.

    >>> read_types("person, ORG: a company or agency")
    {'person': ['person'], 'ORG': ['a company or agency']}
    """
    return {} if types is None else _checked(_entries(types), may_repeat=may_repeat)


def parse_types(text: str) -> dict[str, list[str]]:
    """Like `read_types`, for what a file of types would hold. The text is never taken for a path."""
    return _checked(parse_lines(Path("types"), text.splitlines()), may_repeat=False)


def as_text(descriptions: Mapping[str, Sequence[str]]) -> str:
    """Returns the types as `parse_types` reads them: a line for each, or JSON if a label would be misread in that."""
    first = {label: " ".join(texts[0].split()) for label, texts in descriptions.items()}
    lines = "\n".join(label if text == label else f"{label}: {text}" for label, text in first.items())
    with contextlib.suppress(UserError):
        if parse_types(lines).keys() == first.keys():
            return lines
    return json.dumps([{"label": label, "description": text} for label, text in first.items()], ensure_ascii=False)


def _checked(entries: Iterable[Entry], *, may_repeat: bool) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for where, label, description in entries:
        if not (is_text(label) and is_text(description)):
            raise UserError(f"{where}: {quoted(label)} is not a name with a description. {ADVICE}")
        label = unicodedata.normalize("NFC", label.strip())
        if not label or label == "O":
            raise UserError(f"{where}: {quoted(label)} cannot be the name of a type. {ADVICE}")
        if label in found and not may_repeat:
            raise UserError(f"{where}: {quoted(label)} is listed twice. Keep one.")
        found.setdefault(label, []).append(description.strip() or label)
    if not 0 < len(found) <= MAX_TYPES:
        raise UserError(f"--types has {len(found):,} types. Give from 1 to {MAX_TYPES:,}.")
    return found


def _entries(types: Types) -> list[Entry]:
    if isinstance(types, Mapping):
        return [Entry("--types", label, description) for label, description in types.items()]
    if isinstance(types, os.PathLike) or (isinstance(types, str) and _is_path(types)):
        return read_type_file(expand_home(os.fspath(types)))
    if not isinstance(types, str):
        return [_listed_entry(name) for name in types]
    entries = parse_list("--types", types)
    for entry in entries:
        if values := read_wording(entry.label, entry.description).values:  # The last could be meant as a type.
            log.info(f"--types: {entry.label} has the example values {listed(values)}. A semicolon ends such a list.")
        if suffix_of(Path(entry.label)) in FILE_SUFFIXES:
            raise UserError(f"--types: {quoted(entry.label)} is a file's name in a list. Give one file, or only names.")
    return entries


def _listed_entry(name: str) -> Entry:
    """A Python list has already set its names apart, so they may hold any character."""
    label, _, description = with_colon(name).partition(": ") if isinstance(name, str) else (name, "", "")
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
