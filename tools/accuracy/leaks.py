"""Counts what a redaction leaves readable, and what it hides without need. Only letters and digits count."""

import itertools
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import tfner

Spans = Sequence[Sequence[int]]  # The start and the end of each hidden stretch of a text. They may overlap.
MASK = "█"


class Outcome(NamedTuple):
    entities: int
    leaks: int  # Entities with a letter or digit that is still visible.
    others: int  # Letters and digits outside every entity.
    others_hidden: int

    @property
    def covered(self) -> float:
        return 1 - self.leaks / max(self.entities, 1)

    @property
    def over_redaction(self) -> float:
        return self.others_hidden / max(self.others, 1)


def masked_spans(text: str, redacted: str) -> list[tuple[int, int]]:
    """Returns the stretches that the style "mask" hid. Raises `ValueError` if anything else has changed."""
    if len(text) != len(redacted) or any(new not in (old, MASK) for old, new in zip(text, redacted, strict=True)):
        raise ValueError("The redacted text is not the original with some of its characters masked.")
    return _runs(index for index, character in enumerate(redacted) if character == MASK)


def leaked(record: tfner.Record, hidden: Spans, types: Collection[str] | None = None) -> list[tfner.Entity]:
    """Returns the entities that are not wholly hidden, of the given types or else of all."""
    visible = _letters_and_digits(record.text) - _positions(hidden)
    return [entity for entity in _of_types(record, types) if not visible.isdisjoint(range(entity.start, entity.end))]


def over_redacted(record: tfner.Record, hidden: Spans) -> list[str]:
    """Returns the hidden stretches outside the entities that have a letter or digit."""
    runs = _runs(sorted(_positions(hidden) - _inside_entities(record)))
    return [record.text[start:end] for start, end in runs if _letters_and_digits(record.text[start:end])]


def count(records: Sequence[tfner.Record], hidden: Sequence[Spans], types: Collection[str] | None = None) -> Outcome:
    """Counts over the entities of `types`. An entity of another type is neither a leak nor over-redaction."""
    entities = leaks = others = others_hidden = 0
    for record, spans in zip(records, hidden, strict=True):
        outside = _letters_and_digits(record.text) - _inside_entities(record)
        entities += len(_of_types(record, types))
        leaks += len(leaked(record, spans, types))
        others += len(outside)
        others_hidden += len(outside & _positions(spans))
    return Outcome(entities, leaks, others, others_hidden)


def _of_types(record: tfner.Record, types: Collection[str] | None) -> list[tfner.Entity]:
    return [entity for entity in record.entities if types is None or entity.label in types]


def _letters_and_digits(text: str) -> set[int]:
    return {index for index, character in enumerate(text) if character.isalnum()}


def _inside_entities(record: tfner.Record) -> set[int]:
    return _positions([(entity.start, entity.end) for entity in record.entities])


def _positions(spans: Spans) -> set[int]:
    return {index for start, end in spans for index in range(start, end)}


def _runs(positions: Iterable[int]) -> list[tuple[int, int]]:
    """Joins ascending positions into spans."""
    groups = (list(group) for _, group in itertools.groupby(enumerate(positions), lambda pair: pair[1] - pair[0]))
    return [(group[0][1], group[-1][1] + 1) for group in groups]
