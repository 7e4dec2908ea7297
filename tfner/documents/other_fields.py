"""Deals with the columns and keys beside a block's texts, and tells the user what became of them."""

import functools
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from tfner.core.messages import log, quoted
from tfner.formats.containers.cells import as_plain

_ANNOTATION_KEYS = {"entities", "ents", "spans", "mentions", "annotations", "predictions", "tokens", "words"}
_WORD = re.compile(r"\w{3,}")
_MIN_COPY_CHARACTERS = 20  # A shorter text may be part of another value by chance.
_MAX_NAMES_SHOWN = 100


class OtherFields:
    """The names of a run's other columns and keys, by what happened to them in at least one row."""

    def __init__(self) -> None:
        self.passed: set[str] = set()
        self.revealing: set[str] = set()  # Those of `passed` that hold a hidden word.
        self.copies: set[str] = set()
        self.emptied: set[str] = set()

    def report(self) -> None:
        for names, message in (
            (self.passed, "Passed through unredacted: {}. To redact one, add it to --text_field."),
            (self.revealing, "Words that were hidden in the text are still readable in {}."),
            (self.copies, "A copy of the text was redacted too, in {}."),
            (self.emptied, "Set to null, as annotations that quote the text: {}."),
        ):
            shown = ", ".join(map(quoted, sorted(names)[:_MAX_NAMES_SHOWN]))
            if len(names) > _MAX_NAMES_SHOWN:
                shown += f" and {len(names) - _MAX_NAMES_SHOWN:,} more"
            if names:
                log.warning(message.format(shown))


class RedactedBlock:
    """The edit of one block, given the contexts of its texts and what each text has been `redacted` to."""

    def __init__(self, contexts: Collection[str], redacted: Mapping[str, str], others: OtherFields) -> None:
        self._contexts = contexts
        self._redacted = redacted
        self._others = others
        # The longest come first, as one text may be part of another.
        self._changed = sorted((old for old, new in redacted.items() if old != new), key=len, reverse=True)

    def edit(self, context: str, value: Any) -> Any:
        old = as_plain(value)
        if old is None or old == "":
            return value
        if context in self._contexts:
            new = self._redacted[old]
        elif isinstance(old, list | dict) and context.casefold() in _ANNOTATION_KEYS and self._quotes_a_text(old):
            self._others.emptied.add(context)
            return None
        else:
            new = self._without_copies(context, old)
        return value if new == old else new

    def _quotes_a_text(self, value: Any) -> bool:
        texts = "\n".join(self._redacted).casefold()
        return any(string and string.casefold() in texts for string in map(str.strip, _strings(value)))

    def _without_copies(self, name: str, value: Any) -> Any:
        """Returns the value of another field, which is unchanged unless it holds a copy of a whole text."""
        if isinstance(value, list | tuple):
            return type(value)(self._without_copies(name, item) for item in value)
        if isinstance(value, dict):
            return {key: self._without_copies(name, item) for key, item in value.items()}
        if isinstance(value, str):
            for text in self._changed:
                if text == value or (len(text) >= _MIN_COPY_CHARACTERS and text in value):
                    self._others.copies.add(name)
                    if text == value:
                        return self._redacted[text]
                    value = value.replace(text, self._redacted[text])
            if name not in self._others.revealing and self._hidden_words & _words(value):
                self._others.revealing.add(name)
        self._others.passed.add(name)
        return value

    @functools.cached_property
    def _hidden_words(self) -> set[str]:
        return {word for text in self._changed for word in _words(text) - _words(self._redacted[text])}


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))
