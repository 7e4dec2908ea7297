"""Says why objects gave no labelled record, so that a format that tfner lacks never passes for unlabelled data."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

from tfner.core.messages import UserError, listed, quoted
from tfner.corpus import problems
from tfner.formats.base import Source
from tfner.formats.tokens.to_records import is_tag

EXAMPLE = '{"text": "Mira left.", "entities": [{"start": 0, "end": 4, "label": "PER"}]}'
_MAX_OBJECTS, _MAX_ITEMS, _MAX_DEPTH = 1000, 5, 8  # How far to look.
_START = re.compile(r"(?i:.*(start|begin|offset|span|position|range).*|from|s|pos|loc)")
_TYPE = re.compile(r"(?i:.*(label|type|tag|class|category|entity|ner).*)")
_SPELLED_SPANS = re.compile(
    r"""\[\s*(\{[^{}]{0,200}["']\w*(start|begin)\w*["']\s*:|[(\[]\s*[0-9]+,\s*[0-9]+,\s*["'])"""
)
_MARK = re.compile(r"\]\(\w+\)|</[A-Z_]{2,}>")


def span_key(value: dict[str, Any]) -> str | None:
    """Returns the first key that seems to hold spans or tags, with the keys above it, as in "result.marks"."""
    return next((".".join(path) for path in _span_paths(value, ())), None)


def _span_paths(value: Any, path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    if isinstance(value, dict) and len(path) < _MAX_DEPTH:
        for key, inner in value.items():
            if key != "tokens":
                yield from _span_paths(inner, (*path, key))
    elif isinstance(value, list) and value:
        if any(map(_is_span, value[:_MAX_ITEMS])) or _are_tags(value):
            yield path
        for item in value[:_MAX_ITEMS]:
            yield from _span_paths(item, path) if isinstance(item, dict) else ()
    elif isinstance(value, str) and _spells_labels(value):
        yield path


def _spells_labels(text: str) -> bool:
    return bool(_SPELLED_SPANS.match(text)) or (len(text) < 10_000 and " " in text and _are_tags(text.split()))


def _is_span(item: Any) -> bool:
    if isinstance(item, list):
        return len(item) < 6 and any(isinstance(each, str) for each in item) and sum(type(e) is int for e in item) >= 2
    if not isinstance(item, dict):
        return False
    has_offset = any(_START.fullmatch(key) and not isinstance(inner, dict) for key, inner in item.items())
    has_name = sum(isinstance(inner, str) for inner in item.values()) >= 2 and any(map(_TYPE.fullmatch, item))
    return (has_offset and len(item) > 1) or has_name


def _are_tags(items: list[Any]) -> bool:
    return all(isinstance(item, str) and is_tag(item) for item in items)


def has_own_entities(value: dict[str, Any]) -> bool:
    """Returns whether an object has a text, and an entity as tfner writes one."""
    entities = value.get("entities")
    first = entities[0] if isinstance(entities, list) and entities else None
    return isinstance(first, dict) and {"start", "label"} <= first.keys() and isinstance(value.get("text"), str)


def refuse_unread_labels(source: Source) -> None:
    """Refuses objects that seem to hold labels in another layout, unless one has entities in tfner's own."""
    first = None
    for where, value in itertools.islice(source.objects(), _MAX_OBJECTS):
        if has_own_entities(value):
            return
        if not (first or value.get("error") or value.get("entities") == []) and (key := span_key(value)):
            first = where, key
    if first:
        raise UserError(
            f"{first[0]}: the labels seem to be under {quoted(first[1])}, in a layout that tfner does not read. "
            f"Write {EXAMPLE}."
        )


def report_unlabelled(source: Source, where: str, *, has_objects: bool) -> None:
    """Reports that no record has labels, with the keys that were not read."""
    objects = [value for _, value in itertools.islice(source.objects(), _MAX_OBJECTS)] if has_objects else []
    keys = sorted({key for value in objects for key in value} - {"text", "id", "tokens", "entities", "error"})
    message = "no record has labels." + f" Its other keys are {listed(keys[:20])}." * bool(keys)
    if any(isinstance(value.get("text"), str) and _MARK.search(value["text"]) for value in objects):
        message += " To read the marks in the texts, give each text as a line of its own."
    problems.report("unlabelled", where, message)
