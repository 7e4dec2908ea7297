"""Pairs gold entities with predicted ones, and sorts the errors into kinds."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tfner.corpus.records import Entity

RIGHT = "right"
KINDS = ("missed", "spurious", "wrong_type", "wrong_boundary")


class Match(NamedTuple):
    """A gold entity, a predicted one, or a pair of them. `kind` is `RIGHT` or one of `KINDS`."""

    kind: str
    gold: Entity | None
    predicted: Entity | None


def match(gold: Sequence[Entity], predicted: Sequence[Entity]) -> list[Match]:
    """Pairs the gold and predicted entities of one text. Every entity ends up in exactly one match.

    Two entities can pair if they overlap. Pairs of the same type are made first, and then those with the longest
    overlap. A pair whose types differ counts as "wrong_type", whatever its boundaries.
    """

    def rank(pair: tuple[Entity, Entity]) -> tuple[bool, int]:
        first, second = pair
        return first.label != second.label, max(first.start, second.start) - min(first.end, second.end)

    matches = []
    unpaired_gold = {entity.start: entity for entity in gold}
    unpaired_predicted = {entity.start: entity for entity in predicted}
    for truth, guess in sorted(_overlapping(gold, predicted), key=rank):
        if truth.start in unpaired_gold and guess.start in unpaired_predicted:
            del unpaired_gold[truth.start], unpaired_predicted[guess.start]
            kind = RIGHT if (truth.start, truth.end) == (guess.start, guess.end) else "wrong_boundary"
            if truth.label != guess.label:
                kind = "wrong_type"
            matches.append(Match(kind, truth, guess))
    matches += [Match("missed", truth, None) for truth in unpaired_gold.values()]
    return matches + [Match("spurious", None, guess) for guess in unpaired_predicted.values()]


def count_kinds(matches: Iterable[Iterable[Match]]) -> dict[str, int]:
    counts = Counter(match.kind for text_matches in matches for match in text_matches)
    return {kind: counts[kind] for kind in KINDS}


def find_renamed(matches: Sequence[Sequence[Match]]) -> dict[str, str]:
    """Returns the predictions' name for each gold type that they seem to know by another.

    Neither name occurs on the other side, and most of the gold type's entities are paired with the predicted type, in
    more than one pair. If the names differ only in case and punctuation, any pair is enough.
    """
    flat = [match for text_matches in matches for match in text_matches]
    gold = Counter(match.gold.label for match in flat if match.gold)
    predicted = {match.predicted.label for match in flat if match.predicted}
    pairs = Counter((truth.label, guess.label) for _, truth, guess in flat if truth and guess)
    return {
        name: other
        for (name, other), count in sorted(pairs.items())
        if name not in predicted and other not in gold
        if count > max(gold[name] / 2, 1) or _letters_and_digits(name) == _letters_and_digits(other)
    }


def _letters_and_digits(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def _overlapping(gold: Sequence[Entity], predicted: Sequence[Entity]) -> Iterator[tuple[Entity, Entity]]:
    """Yields the overlapping pairs. One pass is enough, as each side is sorted and has no overlap within itself."""
    left = right = 0
    while left < len(gold) and right < len(predicted):
        truth = gold[left]
        guess = predicted[right]
        if truth.start < guess.end and guess.start < truth.end:
            yield truth, guess
        if truth.end <= guess.end:
            left += 1
        else:
            right += 1
