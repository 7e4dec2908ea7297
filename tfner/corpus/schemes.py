"""Tag schemes: spans of words to tags, and tags back to spans."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

OUTSIDE = "O"
UNTYPED = "ENTITY"  # The type of plain B, I and O tags.

# The prefix of an entity's first word, inner words and last word, and of an entity of one word.
PREFIXES = {
    "bio": ("B-", "I-", "I-", "B-"),
    "iobes": ("B-", "I-", "E-", "S-"),
    "io": ("I-", "I-", "I-", "I-"),
    "iob1": ("I-", "I-", "I-", "I-"),  # With B- where an entity follows one of the same type.
    "bilou": ("B-", "I-", "L-", "U-"),
    "bmes": ("B-", "M-", "E-", "S-"),
    "bare": ("", "", "", ""),
}
SCHEMES = tuple(PREFIXES)
PREFIXED = re.compile(r"([BIESLUM])(?:[-_](\S.*))?")
_SURELY_PREFIXED = re.compile(r"[BIbi][-_].*|[BI]|.*[-_][BI]")
_INTEGER = re.compile(r"-?[0-9]+")


class Span(NamedTuple):
    """An entity as a range of words; `end` is exclusive."""

    start: int
    end: int
    label: str


def is_tag(cell: str) -> bool:
    """Returns whether `cell` is O or has a scheme's prefix."""
    return cell == OUTSIDE or PREFIXED.fullmatch(cell) is not None


def is_integer(cell: str) -> bool:
    return _INTEGER.fullmatch(cell) is not None


def is_bare(tags: Collection[str]) -> bool:
    """Returns whether these distinct tags are types without prefixes. `E-MAIL` alone counts as such a type."""
    types = [tag for tag in tags if tag != OUTSIDE]
    if OUTSIDE not in tags or any(map(_SURELY_PREFIXED.fullmatch, types)):
        return False
    return 2 * sum(tag.startswith(("S-", "U-")) for tag in types) < len(types)


def encode(spans: Iterable[Span], length: int, scheme: str) -> list[str]:
    """Returns the tags of `length` words, given sorted spans that do not overlap."""
    first, inner, last, single = PREFIXES[scheme]
    tags = [OUTSIDE] * length
    for start, end, label in spans:
        prefixes = [single] if end - start == 1 else [first, *[inner] * (end - start - 2), last]
        if scheme == "iob1" and start and tags[start - 1][2:] == label:
            prefixes[0] = "B-"
        tags[start:end] = [prefix + label for prefix in prefixes]
    return tags


def decode(tags: Sequence[str], *, bare: bool = False) -> list[Span]:
    """Returns the spans of tags in any scheme. As in conlleval, a tag that cannot continue an entity starts one."""
    spans: list[Span] = []
    open_label = None
    for position, tag in enumerate(tags):
        if tag == OUTSIDE:
            open_label = None
            continue
        prefix = "I" if bare else tag[0]
        label = tag if bare else tag[2:]
        if label == open_label and prefix not in "BSU":
            spans[-1] = Span(spans[-1].start, position + 1, label)
        else:
            spans.append(Span(position, position + 1, label))
        open_label = None if prefix in "ELSU" else label
    return spans
