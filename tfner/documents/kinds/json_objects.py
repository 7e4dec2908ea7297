"""JSONL, a JSON array or a lone object. Each object is a block, and each of its top-level values a part.

Values are replaced within the file's own text. Writing parsed objects would round numbers and merge repeated keys.
"""

import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from tfner.core.files import read_lines
from tfner.core.messages import UserError
from tfner.documents.base import Block, Edit, TextDocument, unchanged
from tfner.documents.fields import Fields
from tfner.formats.containers.json_files import JSON_SUFFIXES, Objects, is_zip, objects_at, read_objects, skip_spaces
from tfner.formats.options import TextOptions

_START = re.compile(r'\s*(\[\s*)?(\{\s*)?$|\s*(\[\s*)?\{\s*"')
_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"')
_NON_ASCII_ESCAPE = re.compile(r"\\u(?!00[0-7])")
_decode = json.JSONDecoder().raw_decode


class _Member(NamedTuple):
    before: str  # The file's text from the end of the previous value, with the key in it.
    key: str
    value: Any
    written: str  # The value as the file has it.


class JsonObjects(TextDocument):
    kind = "jsonl"
    suffixes = JSON_SUFFIXES

    @classmethod
    def recognises(cls, path: Path, options: TextOptions) -> bool:
        """A file with another name is JSON if it starts with an object."""
        if super().recognises(path, options) or is_zip(path):
            return True
        with contextlib.suppress(UserError):
            first_line = next(filter(str.strip, read_lines(path, options.encoding)), "")
            return bool(_START.match(first_line) and next(objects_at(path, options.encoding), None))
        return False

    def may_be_labelled(self) -> bool:
        """It may be, unless the first object has a text. A list of words is none."""
        if self.path and not is_zip(self.path):
            with contextlib.suppress(UserError):
                for _, first in objects_at(self.path, self.options.encoding):
                    return isinstance(first.get(self.options.text_field, []), list)
        return True

    def blocks(self) -> Iterator[Block]:
        """Unless it is `rewritten`, the JSON may be in a zip, and may have comments and trailing commas."""
        if self.rewritten:
            return super().blocks()
        objects = self._with_fields(objects_at(self.path, self.options.encoding))
        return (Block(where, value.items(), fields=fields) for where, value, fields in objects)

    def _with_fields(self, objects: Objects) -> Iterator[tuple[str, dict[str, Any], Fields]]:
        """Adds the fields, which the first object must have."""
        fields = None
        for where, value in objects:
            fields = fields or self.find_fields(value, where)
            yield where, value, fields

    def split(self, lines: Iterator[str]) -> Iterator[Block]:
        """`read_objects` checks each object before it is cut out of the lines that were read for it."""
        unread: list[str] = []

        def recorded() -> Iterator[str]:
            for line in lines:
                unread.append(line)
                yield line.rstrip("\r\n")

        text = ""
        done = 0
        for where, _, fields in self._with_fields(read_objects(recorded(), self.name)):
            if unread:
                text = text[done:] + "".join(unread)
                done = 0
                unread.clear()
            block, done = self._cut_object(where, fields, text, done)
            yield block
        yield unchanged(text[done:] + "".join(unread))

    def _cut_object(self, where: str, fields: Fields, text: str, start: int) -> tuple[Block, int]:
        """Returns the next object with the text around it, and the end of that."""
        members = []
        opening = text.index("{", start)
        position = opening + 1
        done = start
        while text[position := skip_spaces(text, position)] != "}":
            key, position = _decode(text, text.index('"', position))
            first = skip_spaces(text, text.index(":", position) + 1)
            value, position = _decode(text, first)
            members.append(_Member(text[done:first], key, value, text[first:position]))
            done = position
        end = skip_spaces(text, position + 1)

        def render(edit: Edit) -> str:
            return "".join(member.before + self._edited(member, edit) for member in members) + text[done:end]

        parts = [(member.key, member.value) for member in members]
        blank = text[start:opening] + "{" + text[position:end]
        return Block(where, parts, render, blank, fields), end

    def _edited(self, member: _Member, edit: Edit) -> str:
        """Edits each string as it is written, so that none is hidden behind a repeated key."""

        def respelled(string: re.Match[str]) -> str:
            old = json.loads(string[0])
            new = edit(member.key, old)
            needs_ascii = _NON_ASCII_ESCAPE.search(string[0]) or not self.options.encoding.lower().startswith("utf")
            return string[0] if new == old else json.dumps(new, ensure_ascii=bool(needs_ascii))

        if not isinstance(member.value, str) and edit(member.key, member.value) is None:
            return "null"
        return _STRING.sub(respelled, member.written)
