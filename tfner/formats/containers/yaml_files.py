"""Parses YAML into lists, dicts and strings that know their line. Tags are ignored, so no code is run."""

import dataclasses
from typing import Any

import yaml

from tfner.core.messages import UserError, printable

MAX_DEPTH = 100
MAX_REPEATED = 1_000_000  # The characters and values that a file's aliases may stand for, in all.


class Text(str):
    """A scalar of any type, as it is written."""

    line: int  # Where its content starts.
    keeps_lines: bool  # Whether it is a block under a bar.


@dataclasses.dataclass
class _Open:
    """A sequence or a mapping whose end has not been read."""

    anchor: str | None = None
    items: list[Any] = dataclasses.field(default_factory=list)
    size: int = 1  # With its aliases expanded.


def parse_yaml(text: str, name: object) -> list[Any]:
    """Returns the documents. It builds them from the parser's events, to stop as soon as a limit is passed."""
    stack = [_Open()]
    repeated = 0
    anchors: dict[str | None, tuple[Any, int]] = {}
    value: Any
    try:
        for event in yaml.parse(text, yaml.CSafeLoader):
            line = event.start_mark.line + 1 if event.start_mark else 1
            if isinstance(event, yaml.CollectionStartEvent):
                stack.append(_Open(event.anchor))
                if len(stack) > MAX_DEPTH:
                    raise UserError(f"{name}:{line}: this YAML is nested over {MAX_DEPTH} deep, so it is not read.")
                continue
            if isinstance(event, yaml.ScalarEvent):
                value = Text(event.value)
                value.keeps_lines = event.style == "|"
                value.line = line + 1 if value.keeps_lines else line
                size = len(value) + 1
                anchors[event.anchor] = value, size
            elif isinstance(event, yaml.CollectionEndEvent):
                closed = stack.pop()
                value = _as_mapping(closed.items, name) if isinstance(event, yaml.MappingEndEvent) else closed.items
                size = closed.size
                anchors[closed.anchor] = value, size
            elif isinstance(event, yaml.AliasEvent):
                if event.anchor not in anchors:
                    raise UserError(f"{name}:{line}: not valid YAML (an alias has no anchor before it).")
                value, size = anchors[event.anchor]
                repeated += size
                if repeated > MAX_REPEATED:
                    raise UserError(f"{name}:{line}: aliases expand past the limit of {MAX_REPEATED:,} characters.")
            else:
                continue
            stack[-1].items.append(value)
            stack[-1].size += size
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        nearby = "".join(text.split("\n")[max(line - 2, 0) : line])
        advice = "Replace the no-break spaces near it" if "\xa0" in nearby else "Check its indentation"
        raise UserError(f"{name}:{line}: not valid YAML ({printable(str(error.problem))}). {advice}.") from None
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        raise UserError(f"{name}:{line}: YAML may not hold the character U+{error.character:04X}. Remove it.") from None
    return stack[0].items


def _as_mapping(items: list[Any], name: object) -> dict[str, Any]:
    """Joins the lists of a repeated key, as in files that were pasted together, and refuses any other repeat."""
    mapping: dict[str, Any] = {}
    for key, value in zip(items[::2], items[1::2], strict=True):
        if isinstance(key, Text) and mapping.setdefault(key, value) != value:
            if not (isinstance(value, list) and isinstance(mapping[key], list)):
                raise UserError(
                    f"{name}:{key.line}: the key {printable(key)} is repeated. Start a new item with a dash."
                )
            mapping[key] = mapping[key] + value
    return mapping
