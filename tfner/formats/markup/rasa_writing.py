"""Writes Rasa's NLU data as YAML. Rasa has no escapes, so some texts cannot be written."""

import json
import math
import re
from collections.abc import Iterable
from typing import Any

from tfner.core.files import is_text
from tfner.core.messages import UserError, counted, log
from tfner.corpus.highlight import segments
from tfner.corpus.records import Record
from tfner.formats.base import Target
from tfner.formats.containers.cells import as_json, as_plain, as_text
from tfner.formats.markup.rasa import ATTRIBUTES, INTENT, parse_example

HOLDS = (INTENT, ATTRIBUTES, "synonym", "regex", "lookup")
_DEFAULT_INTENT = "inform"
_MAX_LISTED = 20
# Rasa takes more for a mark than tfner's reader does, such as `[1][2]`, or `[[Oslo](city)` from its first bracket.
# Group 1 is what follows the mark's text. A match without it only passes over brackets that open no mark.
_MARK_TO_RASA = re.compile(r"\[[^]]+(?:\](\([^:)]+(?::[^)]+)?\)|\{[^}]+\}|\[[^]\n]*\]))?")
_PLAIN_NAME = re.compile(r"(?!(?i:true|false|null|yes|no|on|off|y|n)$)[A-Za-z][\w/.-]*")


def write(records: Iterable[Record], target: Target) -> None:
    """Writes the examples in order, each under its intent, and then the input's synonyms, regexes and lookups."""
    left_out = []
    block = None
    target.file.write('version: "3.1"\nnlu:\n')
    for record in records:
        example = _marked_up(record)
        if not example:
            left_out.append(record.where)
            continue
        intent = as_text((record.extra or {}).get(INTENT)).strip() or _DEFAULT_INTENT
        is_plain = example.isprintable()
        if block != (intent, is_plain):
            block = (intent, is_plain)
            target.file.write(f"- intent: {_name(intent)}\n  examples:{' |' if is_plain else ''}\n")
        target.file.write(f"    - {example}\n" if is_plain else f"  - text: {_double_quoted(example)}\n")
    for (kind, name), items in target.shared.word_lists.items():
        if all(map(str.isprintable, items)):
            content = "|" + "".join(f"\n    - {item}" for item in items)
        else:
            content = _double_quoted("".join(f"- {item}\n" for item in items))
        target.file.write(f"- {kind}: {_name(name)}\n  examples: {content}\n")
    if left_out:
        places = ", ".join(left_out[:_MAX_LISTED]) + (", ..." if len(left_out) > _MAX_LISTED else "")
        log.warning(
            f"Left out {counted(len(left_out), 'text')} that Rasa cannot hold (empty, unlabelled, or with brackets "
            f"that it would take for a mark): {places}."
        )


def _marked_up(record: Record) -> str:
    """Returns a record as an example, or "" if Rasa or tfner would not read that back as the same."""
    if record.entities is None:
        return ""
    attributes = _attributes(record)
    example = ""
    places = []
    for part, entity in segments(record.text, record.entities):
        if entity:
            part = _mark(part, entity.label, attributes.get(entity.start, {}))
            places.append((len(example), len(example) + len(part)))
        example += part
    if not is_text(example) or places != [mark.span() for mark in _MARK_TO_RASA.finditer(example) if mark[1]]:
        return ""
    example = example.strip()
    try:
        back = parse_example(example, "", record.where)
    except UserError:
        return ""
    found = [(back.text[span.start : span.end], span.label) for span in back.spans or ()]
    return example if (back.text, found) == (record.text.strip(), [(e.text, e.label) for e in record.entities]) else ""


def _attributes(record: Record) -> dict[int, dict[str, Any]]:
    """Returns the role, group and value of each entity that has some, by its start. A table fills gaps with null."""
    column = as_plain((record.extra or {}).get(ATTRIBUTES))
    return {
        each["start"]: {key: value for key, value in each.items() if key != "start" and value is not None}
        for each in (column if isinstance(column, list) else ())
        if isinstance(each, dict) and isinstance(each.get("start"), int)
    }


def _mark(text: str, label: str, attributes: dict[str, Any]) -> str:
    if not attributes and re.fullmatch(r"[^:()]+", label):
        return f"[{text}]({label})"
    return f"[{text}]" + json.dumps({"entity": label} | attributes, ensure_ascii=False, default=as_json)


def _name(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) else _double_quoted(name)


def _double_quoted(text: str) -> str:
    import yaml  # Only YAML pays for the import.

    return yaml.dump(text, default_style='"', allow_unicode=True, width=math.inf).rstrip()
