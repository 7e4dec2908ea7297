"""Aligns spans with texts and words, reporting each span that changes, and converts offsets between units."""

import bisect
import dataclasses
import itertools
import unicodedata
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import Any

import regex

from tfner.core.messages import UserError, counted, log, quoted
from tfner.corpus import problems
from tfner.corpus.problems import Problem
from tfner.corpus.records import Entity, Offsets, Record
from tfner.corpus.schemes import Span

UNITS = ("codepoint", "utf16", "utf8", "grapheme")
_UNITS_DIFFER = regex.compile(r"[\r\p{M}\u200c\u200d\u1100-\u11ff\U00010000-\U0010ffff]")


@dataclasses.dataclass
class SpanAccount:
    """Counts what happens to spans: each one is kept, adjusted or rejected."""

    kept: int = 0
    adjusted: list[Problem] = dataclasses.field(default_factory=list)
    rejected: list[Problem] = dataclasses.field(default_factory=list)

    def accept(self, record: Record, entity: Entity, start: int, end: int, verb: str) -> None:
        if (start, end) == (entity.start, entity.end):
            self.kept += 1
        else:
            message = f"{verb} {quoted(entity.text)} to {quoted(record.text[start:end])}."
            self.adjusted.append(Problem(verb, record.where_of(entity), message))

    def reject(self, record: Record, entity: Entity, reason: str) -> None:
        message = f"rejected {quoted(entity.text)} ({quoted(entity.label)}): {reason}."
        self.rejected.append(Problem("rejected", record.where_of(entity), message))

    def report(self, name: object) -> None:
        """Reports each changed span and the totals, unless every span was kept."""
        changes = self.adjusted + self.rejected
        if changes:
            for problem in changes:
                problems.report(*problem)
            totals = f"{self.kept:,} kept + {len(self.adjusted):,} adjusted + {len(self.rejected):,} rejected"
            log.warning(f"{name}: {counted(self.kept + len(changes), 'span')} = {totals}.")


def clean_spans(records: Iterable[Record], name: object) -> list[Record]:
    """Like `tidy_spans`, for records that come from a caller's code, and so need checking first."""
    return tidy_spans((_checked(record, name) for record in records), name)


def tidy_spans(records: Iterable[Record], name: object, account: SpanAccount | None = None) -> list[Record]:
    """Trims and sorts each record's entities. Reports the changes, after any that `account` holds."""
    account = account or SpanAccount()
    cleaned = [_clean(record, account) for record in records]
    account.report(name)
    return cleaned


def _checked(record: Record, name: object) -> Record:
    if not (isinstance(record, Record) and all(isinstance(entity, Entity) for entity in record.entities or ())):
        raise UserError(f"{name} holds {quoted(record)}. Give a tfner.Record whose entities are tfner.Entity.")
    for entity in record.entities or ():
        found = record.text[entity.start : entity.end]
        if found != entity.text or not 0 <= entity.start <= entity.end <= len(record.text):
            raise UserError(mismatch_message(record.where, entity.start, entity.end, found, entity.text))
    return record


def new_entity(text: str, start: int, end: int, label: str, score: Any = None) -> Entity:
    """Returns an entity from a file, with its type in standard form, and without a score that is no probability."""
    is_probability = type(score) in (int, float) and 0 <= score <= 1
    label = unicodedata.normalize("NFC", label.strip())
    return Entity(start, end, text[start:end], label, score if is_probability else None)


def mismatch_message(where: str, start: int, end: int, found: str, stored: object) -> str:
    """Returns the message for offsets that do not give their entity's text."""
    return (
        f"{where}: offsets {start} to {end} give {quoted(found)}, but the entity's text is {quoted(stored)}. "
        "Count code points from 0, with the end excluded."
    )


def _clean(record: Record, account: SpanAccount) -> Record:
    """Trims the entities and removes overlaps. The longer entity stays, or else the earlier.

    A record that loses all of its entities becomes unlabelled, so that it is not taken for a negative example.
    """
    if not record.entities or _is_clean(record.entities):
        account.kept += len(record.entities or ())
        return record
    taken = bytearray(len(record.text))
    kept = []
    for entity in sorted(record.entities, key=lambda entity: (-len(entity.text.strip()), entity.start)):
        text = entity.text.strip()
        start = entity.end - len(entity.text.lstrip())
        end = start + len(text)
        if not text:
            account.reject(record, entity, "it is empty")
        elif taken.find(1, start, end) >= 0:
            account.reject(record, entity, "it overlaps a longer or earlier span")
        else:
            taken[start:end] = b"\1" * len(text)
            account.accept(record, entity, start, end, "trimmed")
            kept.append(Entity(start, end, text, entity.label, entity.score, entity.broader))
    return dataclasses.replace(record, entities=tuple(sorted(kept)) or None)


def _is_clean(entities: Sequence[Entity]) -> bool:
    done = 0
    for entity in entities:
        if entity.start < done or not entity.text or entity.text != entity.text.strip():
            return False
        done = entity.end
    return isinstance(entities, tuple)


def word_spans(record: Record, words: Sequence[Offsets], account: SpanAccount) -> list[Span]:
    """Returns the record's entities as ranges of `words`, each widened to whole words."""
    spans: list[Span] = []
    for entity in record.entities or ():
        first = bisect.bisect_right(words, entity.start, key=itemgetter(1))
        last = bisect.bisect_left(words, entity.end, key=itemgetter(0))
        if first >= last:
            account.reject(record, entity, "it covers no token")
        elif spans and first < spans[-1].end:
            account.reject(record, entity, "it shares a word with the span before it")
        else:
            start, end = words[first][0], words[last - 1][1]
            account.accept(record, entity, start, end, "trimmed" if end - start < len(entity.text) else "widened")
            spans.append(Span(first, last, entity.label))
    return spans


def report_joins(rows: Iterable[Sequence[Span]], scheme: str) -> None:
    """Warns of the entities that a scheme without boundaries merges."""
    if scheme not in ("io", "bare"):
        return
    pairs = itertools.chain.from_iterable(map(itertools.pairwise, rows))
    merged = sum(first.end == second.start and first.label == second.label for first, second in pairs)
    if merged:
        log.warning(f"--scheme={scheme} joins {counted(merged, 'entity', 'entities')} to a neighbour of its type.")


def units_agree(text: str) -> bool:
    """Returns whether code points, UTF-16 units and graphemes give the same offsets in this text."""
    return not _UNITS_DIFFER.search(text)


class Ruler:
    """Converts one text's offsets between a unit and code points. An offset inside a character moves past it."""

    def __init__(self, text: str, unit: str) -> None:
        self._in_unit: Sequence[int] = range(len(text) + 1)  # The positions that both can express.
        self._in_code_points: Sequence[int] = self._in_unit
        if unit == "grapheme":
            self._in_code_points = [0, *(match.end() for match in regex.finditer(r"\X", text))]
            self._in_unit = range(len(self._in_code_points))
        elif unit != "codepoint" and not text.isascii():
            limits = (0x10000,) if unit == "utf16" else (0x80, 0x800, 0x10000)
            self._in_unit = [0, *itertools.accumulate(1 + bisect.bisect(limits, ord(char)) for char in text)]
        self.length = self._in_unit[-1]

    def to_code_points(self, offset: int) -> int:
        return self._in_code_points[bisect.bisect_left(self._in_unit, offset)]

    def to_unit(self, offset: int) -> int:
        return self._in_unit[bisect.bisect_left(self._in_code_points, offset)]
