"""Texts and their entities. Offsets count code points of the untouched text, and an end is exclusive."""

import bisect
import dataclasses
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from tfner.core.messages import UserError

Offsets = tuple[int, int]


@dataclasses.dataclass(frozen=True, order=True, slots=True)
class Entity:
    """A typed span. `score` is the probability of exactly this span and type; gold data has none.

    `broader` is a broader name for its type, which only pre-training with names reads.

    >>> entity = Entity(start=0, end=4, text="Mira", label="PER")
    >>> "Mira left"[entity.start : entity.end]
    'Mira'
    """

    start: int
    end: int
    text: str
    label: str
    score: float | None = None
    broader: str | None = dataclasses.field(default=None, compare=False, repr=False)


@dataclasses.dataclass(frozen=True, slots=True)
class Record:
    """A sentence or a whole document.

    Attributes:
        text: The text as it was given.
        entities: Sorted and never overlapping. None means unlabelled, and an empty tuple means no entities.
        tokens: The words of a tokenised source.
        id: The source's name for this record, passed on unchanged.
        error: Why the text was refused.
        where: `file:line`, for messages.
        lines: Sorted pairs of an entity's start and its line, for a format that gives each span its own line.
        extra: The other columns of the text's row, or what else its format says about it, to be written with it.

    >>> Record("Mira left", (Entity(0, 4, "Mira", "PER"),)).entities[0].label
    'PER'
    """

    text: str
    entities: tuple[Entity, ...] | None = None
    tokens: tuple[Offsets, ...] | None = None
    id: Any = None
    error: str | None = None
    where: str = dataclasses.field(default="record", compare=False)
    lines: tuple[tuple[int, int], ...] = dataclasses.field(default=(), compare=False, repr=False)
    extra: Mapping[str, Any] | None = dataclasses.field(default=None, compare=False, repr=False)

    def with_extra(self, extra: Mapping[str, Any]) -> Self:
        """Returns a copy with this `extra`, in a third of the time that `dataclasses.replace` takes."""
        return type(self)(self.text, self.entities, self.tokens, self.id, self.error, self.where, self.lines, extra)

    def where_of(self, entity: Entity) -> str:
        index = bisect.bisect(self.lines, (entity.start + 1,))
        return f"{self.where.rpartition(':')[0]}:{self.lines[index - 1][1]}" if index else self.where


def text_records(texts: Iterable[str | Record], name: str) -> Iterator[Record]:
    """Wraps a caller's texts in records. Refuses a string or a table, which would iterate as something else."""
    if isinstance(texts, str | bytes | os.PathLike):
        raise UserError(f"{name} takes a list of texts. For one text, write [text].")
    if isinstance(texts, Mapping) or hasattr(type(texts), "columns"):
        raise UserError(
            f'{name} takes a list of texts, and not a {type(texts).__name__}. Give one column, as in table["text"].'
        )
    return (item if isinstance(item, Record) else Record(item) for item in texts)


def entity_keys(records: Iterable[Record]) -> set[tuple[int, int, int, str]]:
    """Returns each entity as its record's index, its offsets and its label."""
    return {(index, e.start, e.end, e.label) for index, record in enumerate(records) for e in record.entities or ()}
