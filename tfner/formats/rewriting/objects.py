"""Cuts a JSON or JSONL file into objects.

Values are replaced within the file's own text. Writing parsed objects would round numbers and merge repeated keys.
"""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tfner.core.messages import quoted
from tfner.formats.containers.json_files import read_objects
from tfner.formats.options import RewriteOptions
from tfner.formats.rewriting.other_fields import JSON_STRING, OtherFields, RedactedRow
from tfner.formats.rewriting.pieces import Piece, refused, unchanged
from tfner.formats.unlabelled.text_tables import check_fields

_NON_ASCII_ESCAPE = re.compile(r"\\u(?!00[0-7])")
_BETWEEN = re.compile(r"[\s,:]*")
_SPACE = re.compile(r"\s*")
_decode = json.JSONDecoder().raw_decode


class _Member(NamedTuple):
    before: str  # The file's text from the end of the previous value, with the key in it.
    key: str
    value: Any
    written: str  # The value as the file has it.


def cut_objects(
    lines: Iterator[str], path: Path | None, options: RewriteOptions, others: OtherFields
) -> Iterator[Piece]:
    """Yields a piece for each object. `read_objects` has checked all the text that a piece is cut from."""
    unread: list[str] = []

    def recorded() -> Iterator[str]:
        for line in lines:
            unread.append(line)
            yield line.rstrip("\r\n")

    text, done = "", 0
    for index, (where, value) in enumerate(read_objects(recorded(), path or "standard input")):
        if index == 0:
            check_fields(list(value), where, [("--text_field", field) for field in options.text_field], may_quote=False)
        if unread:
            text, done = text[done:] + "".join(unread), 0
            unread.clear()
        start = text.index("{", done)
        members, last, end = _members(text, start)
        before, done = text[done:start], _after(_SPACE, text, end)
        blank = before + "{}" + text[end:done]
        yield _piece(where, members, (before, text[last:done]), blank, options, others)
    yield unchanged(text[done:] + "".join(unread))


def _after(pattern: re.Pattern[str], text: str, position: int) -> int:
    return pattern.match(text, position).end()  # type: ignore[union-attr]


def _members(text: str, start: int) -> tuple[list[_Member], int, int]:
    """Returns the members of the valid object at `start`, the end of its last value, and its own end."""
    members, done, position = [], start, start + 1
    while text[position := _after(_BETWEEN, text, position)] != "}":
        key, position = _decode(text, position)
        first = _after(_BETWEEN, text, position)
        value, position = _decode(text, first)
        members.append(_Member(text[done:first], key, value, text[first:position]))
        done = position
    return members, done, position + 1


def _piece(
    where: str,
    members: Sequence[_Member],
    around: tuple[str, str],
    blank: str,
    options: RewriteOptions,
    others: OtherFields,
) -> Piece:
    for field in options.text_field:
        values = [member.value for member in members if member.key == field]
        if not values or not all(isinstance(value, str | None) for value in values):
            return refused(f"{where}: {quoted(field)} is {'not a string' if values else 'missing'}.", blank)
    texts = [member.value for member in members if member.key in options.text_field and member.value]

    def render(redacted: Sequence[str]) -> str:
        row, remaining, parts = RedactedRow(texts, redacted, others), iter(redacted), []
        for before, key, value, written in members:
            if key in options.text_field:
                written = _respelled(written, value, next(remaining), options) if value else written
            elif isinstance(value, list | dict) and row.empties(key, written):
                written = "null"
            else:
                written = _other_value(key, written, row, options)
            parts += [before, written]
        return around[0] + "".join(parts) + around[1]

    return Piece(where, texts, render, blank)


def _other_value(key: str, written: str, row: RedactedRow, options: RewriteOptions) -> str:
    """Returns the value of a key that is no text field, having shown each string in it to the `row`."""

    def replace(found: re.Match[str]) -> str:
        old = json.loads(found[1])
        return _respelled(found[1], old, row.other_value(key, old), options) + (found[2] or "")

    return JSON_STRING.sub(replace, written) if '"' in written else row.other_value(key, "") + written


def _respelled(written: str, old: str, new: str, options: RewriteOptions) -> str:
    """Returns `new` as JSON. It is escaped to ASCII if `old` was `written` so, or if the encoding may require it."""
    is_escaped, is_unicode = bool(_NON_ASCII_ESCAPE.search(written)), options.encoding.lower().startswith("utf")
    return written if new == old else json.dumps(new, ensure_ascii=is_escaped or not is_unicode)
