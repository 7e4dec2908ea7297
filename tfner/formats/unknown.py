"""Says why objects gave no labelled record, so that a format that tfner lacks never passes for unlabelled data."""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Any

from tfner.core.messages import UserError, listed, quoted
from tfner.corpus import problems
from tfner.corpus.schemes import OUTSIDE, is_tag
from tfner.formats.base import Source

EXAMPLE = '{"text": "Mira left.", "entities": [{"start": 0, "end": 4, "label": "PER"}]}'
_MAX_OBJECTS = 1000  # This and the next two say how far to look.
_MAX_ITEMS = 5
_MAX_DEPTH = 8
_START = re.compile(r"(?i:.*(start|begin|offset|span|position|range).*|from|s|pos|loc)")
_TYPE = re.compile(r"(?i:.*(label|type|tag|class|category|entity|ner).*)")
_SPELLED_SPANS = re.compile(
    r"""\[\s*(\{[^{}]{0,200}["']\w*(start|begin)\w*["']\s*:|[(\[]\s*[0-9]+,\s*[0-9]+,\s*["'])"""
)
_NUMBERS = re.compile(r"[\[']+[0-9]")  # The start of a printed list of them, also as strings or in pairs.
_MARK = re.compile(r"\]\(\w+\)|</[A-Z_]{2,}>")
_OTHER_XML = {  # What shows a format near the start of a file, and the advice.
    re.compile(r"BioC\.dtd|<passage>\s*<(infon|offset)\b"): (
        "BioC XML, which tfner does not read. Export the articles in the PubTator format"
    ),
    re.compile(r"uima/cas\.ecore|<xmi:XMI\b|<typeSystemDescription\b"): (
        "part of a UIMA CAS XMI export, which tfner does not read. In INCEpTION or WebAnno, export WebAnno TSV 3"
    ),
}


def span_key(value: dict[str, Any]) -> str | None:
    """Returns the first key that seems to hold spans or tags, with the keys above it, as in "result.marks"."""
    return next(map(".".join, _span_paths(value, ())), None)


def _span_paths(value: Any, path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    if isinstance(value, dict) and len(path) < _MAX_DEPTH:
        for key, inner in value.items():
            if key != "tokens":
                yield from _span_paths(inner, (*path, key))
    elif isinstance(value, list) and value:
        if any(map(_is_span, value[:_MAX_ITEMS])) or _are_tags(value):
            yield path
        for item in value[:_MAX_ITEMS]:
            if isinstance(item, dict):
                yield from _span_paths(item, path)
    elif isinstance(value, str):
        may_be_tags = len(value) < 10_000 and " " in value
        if _SPELLED_SPANS.match(value) or (may_be_tags and _are_tags(value.split())):
            yield path


def _is_span(item: Any) -> bool:
    if isinstance(item, list):
        return len(item) < 6 and any(isinstance(each, str) for each in item) and sum(type(e) is int for e in item) >= 2
    if not isinstance(item, dict):
        return False
    has_offset = any(_START.fullmatch(key) and not isinstance(inner, dict) for key, inner in item.items())
    has_name = sum(isinstance(inner, str) for inner in item.values()) >= 2
    has_positions = any(isinstance(inner, list) and _NUMBERS.match(str(inner[:1])) for inner in item.values())
    return (has_offset and len(item) > 1) or ((has_name or has_positions) and any(map(_TYPE.fullmatch, item)))


def _are_tags(items: list[Any]) -> bool:
    return all(isinstance(item, str) and is_tag(item) for item in items) and set(items) != {OUTSIDE}


def has_own_entities(value: dict[str, Any]) -> bool:
    """Returns whether an object has a text, and an entity as tfner writes one."""
    entities = value.get("entities")
    first = entities[0] if isinstance(entities, list) and entities else None
    return isinstance(first, dict) and {"start", "label"} <= first.keys() and isinstance(value.get("text"), str)


def refuse_unread_labels(source: Source) -> None:
    """Refuses objects that seem to hold labels in another layout, unless one has entities in tfner's own."""
    objects = source.objects()
    for where, value in itertools.islice(objects, _MAX_OBJECTS):
        if has_own_entities(value):
            return
        # An empty list means what it says if the user names the format, or if tfner wrote it beside the input's own.
        is_confirmed = source.options.format != "auto" or "input_entities" in value
        if not value.get("error") and not (is_confirmed and value.get("entities") == []) and span_key(value):
            if not any(has_own_entities(later) for _, later in objects):
                refuse_spans_in(value, where)
            return


def refuse_spans_in(value: dict[str, Any], where: str) -> None:
    """Refuses an object in which a reader has found no labels, if it seems to have some."""
    key = span_key(value)
    if key:
        raise UserError(
            f"{where}: the labels seem to be under {quoted(key)}, in a layout that tfner does not read. "
            f"Write {EXAMPLE}."
        )


def other_xml(lines: Iterable[str]) -> str | None:
    """Names the format of an annotation tool's XML that tfner does not read, and says what to export in its place."""
    start = "\n".join(itertools.islice(lines, 50))[:2000]
    return next((advice for signature, advice in _OTHER_XML.items() if signature.search(start)), None)


def report_unlabelled(source: Source, where: str, *, has_objects: bool) -> None:
    """Reports that no record has labels, with the keys that were not read."""
    objects = [value for _, value in itertools.islice(source.objects(), _MAX_OBJECTS)] if has_objects else []
    keys = sorted({key for value in objects for key in value} - {"text", "id", "tokens", "entities", "error"})
    message = "no record has labels."
    if keys:
        message += f" Its other keys are {listed(keys[:20])}."
    if any(isinstance(value.get("text"), str) and _MARK.search(value["text"]) for value in objects):
        message += " To read the marks in the texts, give each text as a line of its own."
    problems.report("unlabelled", where, message)
