"""A part of a file, such as a row, with the texts in it that are to be redacted."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple


class Piece(NamedTuple):
    where: str
    texts: Sequence[str]
    render: Callable[
        [Sequence[str]], Any
    ]  # Returns what to write, which is text or a table's row, given the redacted texts.
    blank: Any = None  # What keeps its place if it is refused. With None, its whole file is refused.
    error: str | None = None  # Why it is refused before any redaction, starting with its place.


def unchanged(content: str) -> Piece:
    """Returns a piece that holds no text, such as a header or a closing bracket."""
    return Piece("", (), lambda _: content)


def refused(error: str, blank: str | None = None) -> Piece:
    return Piece("", (), lambda _: "", blank, error)
