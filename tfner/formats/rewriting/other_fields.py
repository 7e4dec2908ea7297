"""Deals with the columns and keys beside a row's texts, and tells the user what became of them."""

import dataclasses
import functools
import json
import re
from collections.abc import Sequence

from tfner.core.messages import log, quoted

_ANNOTATION_KEYS = {"entities", "ents", "spans", "mentions", "annotations", "predictions", "tokens", "words"}
JSON_STRING = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?')  # A key has the second group.
_WORD = re.compile(r"\w{3,}")
_MIN_COPY_CHARACTERS = 20  # A shorter text may be part of another value by chance.
_MAX_NAMES_SHOWN = 100


@dataclasses.dataclass
class OtherFields:
    """The names of a run's other columns and keys, by what happened to them in at least one row."""

    passed: set[str] = dataclasses.field(default_factory=set)
    revealing: set[str] = dataclasses.field(default_factory=set)  # Those of `passed` that hold a hidden word.
    copies: set[str] = dataclasses.field(default_factory=set)
    emptied: set[str] = dataclasses.field(default_factory=set)

    def report(self) -> None:
        for names, message in (
            (self.passed, "Passed through unredacted: {}. To redact one, add it to --text_field."),
            (self.revealing, "Words that were hidden in the text are still readable in {}."),
            (self.copies, "A copy of the text was redacted too, in {}."),
            (self.emptied, "Set to null, as annotations that quote the text: {}."),
        ):
            if names:
                more = f" and {len(names) - _MAX_NAMES_SHOWN:,} more" * (len(names) > _MAX_NAMES_SHOWN)
                log.warning(message.format(", ".join(map(quoted, sorted(names)[:_MAX_NAMES_SHOWN])) + more))


class RedactedRow:
    """A row's texts before and after redaction."""

    def __init__(self, texts: Sequence[str], redacted: Sequence[str], others: OtherFields) -> None:
        self._changes = [(old, new) for old, new in zip(texts, redacted, strict=True) if old != new]
        self._changes.sort(key=lambda change: -len(change[0]))  # One text may be part of another.
        self._texts, self._others = texts, others

    @functools.cached_property
    def _hidden_words(self) -> set[str]:
        return {word for old, new in self._changes for word in _words(old) - _words(new)}

    def empties(self, name: str, written: str) -> bool:
        """Returns whether a list or a mapping, `written` as JSON, is an annotation that quotes one of the texts."""
        if name.casefold() not in _ANNOTATION_KEYS:
            return False
        strings = (json.loads(string).strip().casefold() for string, colon in JSON_STRING.findall(written) if not colon)
        whole = "\n".join(self._texts).casefold()
        if quotes := any(string and string in whole for string in strings):
            self._others.emptied.add(name)
        return quotes

    def other_value(self, name: str, value: str) -> str:
        """Returns a string of another field, which is unchanged unless it holds a copy of a whole text."""
        for old, new in self._changes:
            if old == value or (len(old) >= _MIN_COPY_CHARACTERS and old in value):
                self._others.copies.add(name)
                if old == value:
                    return new
                value = value.replace(old, new)
        self._others.passed.add(name)
        if name not in self._others.revealing and self._hidden_words & _words(value):
            self._others.revealing.add(name)
        return value


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))
