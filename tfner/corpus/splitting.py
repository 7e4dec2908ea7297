"""Splits a dev set off the training data."""

import random
from collections import Counter
from collections.abc import Sequence

from tfner.corpus.records import Record

_MOST_RECORDS = 2000
_FEWEST_ENTITIES = 10  # With fewer, the best epoch is chosen by luck.


def split_dev(records: Sequence[Record], seed: int, share: float = 0.1) -> tuple[list[Record], list[Record]]:
    """Training and dev records; no dev records if the data is too small to spare any.

    Records stay whole, copies of a text stay together, and training keeps more than half of each type's entities.
    """
    groups = copies(records)
    random.Random(seed).shuffle(groups)

    totals = _types(records)
    held: Counter[str] = Counter()
    chosen: set[int] = set()
    wanted = min(max(round(share * len(records)), share > 0), _MOST_RECORDS)
    for group in groups:
        types = _types([records[index] for index in group])
        if len(chosen) + len(group) <= wanted and all(2 * (held[name] + n) < totals[name] for name, n in types.items()):
            chosen.update(group)
            held += types
    if held.total() < _FEWEST_ENTITIES:
        return list(records), []
    return [record for index, record in enumerate(records) if index not in chosen], [records[i] for i in sorted(chosen)]


def copies(records: Sequence[Record]) -> list[list[int]]:
    """The indices of the records, grouped by their text without its case and its white space."""
    groups: dict[str, list[int]] = {}
    for index, record in enumerate(records):
        groups.setdefault("".join(record.text.casefold().split()), []).append(index)
    return list(groups.values())


def _types(records: Sequence[Record]) -> Counter[str]:
    return Counter(entity.label for record in records for entity in record.entities or ())
