"""Sorts a model's mistakes into kinds."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tfner.corpus.records import Entity

RIGHT = "right"
KINDS = ("missed", "spurious", "wrong_type", "wrong_boundary")


class Match(NamedTuple):
    """`kind` is `RIGHT` or one of `KINDS`."""

    kind: str
    gold: Entity | None
    predicted: Entity | None


def match(gold: Sequence[Entity], predicted: Sequence[Entity]) -> list[Match]:
    """Every entity of one text, in exactly one match.

    Two entities can pair if they overlap. Those of one type pair first, and then those with the most in common. A pair
    of two types has the wrong type, whatever its boundaries.
    """

    def rank(pair: tuple[Entity, Entity]) -> tuple[bool, int]:
        first, second = pair
        return first.label != second.label, max(first.start, second.start) - min(first.end, second.end)

    matches = []
    lone_gold, lone_predicted = ({entity.start: entity for entity in side} for side in (gold, predicted))
    for truth, guess in sorted(_overlapping(gold, predicted), key=rank):
        if truth.start in lone_gold and guess.start in lone_predicted:
            del lone_gold[truth.start], lone_predicted[guess.start]
            is_exact = (truth.start, truth.end) == (guess.start, guess.end)
            kind = "wrong_type" if truth.label != guess.label else RIGHT if is_exact else "wrong_boundary"
            matches.append(Match(kind, truth, guess))
    matches += [Match("missed", truth, None) for truth in lone_gold.values()]
    return matches + [Match("spurious", None, guess) for guess in lone_predicted.values()]


def count_kinds(matches: Iterable[Iterable[Match]]) -> dict[str, int]:
    counts = Counter(one.kind for own in matches for one in own)
    return {kind: counts[kind] for kind in KINDS}


def _overlapping(gold: Sequence[Entity], predicted: Sequence[Entity]) -> Iterator[tuple[Entity, Entity]]:
    """Each side is sorted and has no overlap of its own, so one pass finds them all."""
    left = right = 0
    while left < len(gold) and right < len(predicted):
        truth, guess = gold[left], predicted[right]
        if truth.start < guess.end and guess.start < truth.end:
            yield truth, guess
        left, right = (left + 1, right) if truth.end <= guess.end else (left, right + 1)
