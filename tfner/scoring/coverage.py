"""Coverage, which is what matters in redaction: how much of a text the predicted entities would hide.

Only letters and digits count, and a predicted entity covers them whatever its type and its boundaries.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tfner.corpus.highlight import segments
from tfner.corpus.records import Entity, Record


class Coverage(NamedTuple):
    gold: Counter[str]  # The number of gold entities of each type.
    hidden: Counter[str]  # Those of them whose every letter and digit lies in a predicted entity.
    over_covered: float  # The share of the letters and digits outside gold entities that do.

    def covered(self, label: str | None = None) -> float:
        """Returns the share of the gold entities that are hidden, of one type or of all. With none it is 0."""
        if label is None:
            return self.hidden.total() / max(self.gold.total(), 1)
        return self.hidden[label] / max(self.gold[label], 1)


def measure_coverage(gold: Sequence[Record], predicted: Sequence[Sequence[Entity]]) -> Coverage:
    """Compares the entities that were predicted in each record with the record's own."""
    entities: Counter[str] = Counter()
    hidden: Counter[str] = Counter()
    others = others_left = 0
    for record, found in zip(gold, predicted, strict=True):
        truth = record.entities or ()
        left = _blanked(record.text, found)
        entities.update(entity.label for entity in truth)
        hidden.update(entity.label for entity in truth if not _count_letters(left[entity.start : entity.end]))
        others += _count_letters(_blanked(record.text, truth))
        others_left += _count_letters(_blanked(left, truth))
    return Coverage(entities, hidden, (others - others_left) / max(others, 1))


def share_hidden(tagged: Sequence[Record]) -> float:
    """Returns the share of the records' letters and digits that lie in their entities."""
    inside = sum(_count_letters(entity.text) for record in tagged for entity in record.entities or ())
    return inside / max(sum(_count_letters(record.text) for record in tagged), 1)


def _blanked(text: str, entities: Sequence[Entity]) -> str:
    """Returns the text with spaces in place of the entities, which are sorted and do not overlap."""
    return "".join(" " * len(part) if entity else part for part, entity in segments(text, entities))


def _count_letters(text: str) -> int:
    return sum(map(str.isalnum, text))
