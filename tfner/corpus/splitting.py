"""Splits a dev set off the training data."""

import random
from collections import Counter
from collections.abc import Sequence

from tfner.corpus.records import Record

_SHARE = 0.1
_MOST_RECORDS = 2000
_FEWEST_ENTITIES = 10  # With fewer, the best epoch is chosen by luck.


def split_dev(records: Sequence[Record], seed: int) -> tuple[list[Record], list[Record]]:
    """Training and dev records; no dev records if the data is too small to spare any.

    Records stay whole, copies of a text stay together, and training keeps more than half of each type's entities.
    """
    groups: dict[str, list[Record]] = {}
    for record in records:
        groups.setdefault(_key(record), []).append(record)
    keys = list(groups)
    random.Random(seed).shuffle(keys)

    totals = _types(records)
    held: Counter[str] = Counter()
    chosen, size = set(), 0
    wanted = min(max(round(_SHARE * len(records)), 1), _MOST_RECORDS)
    for key in keys:
        types = _types(groups[key])
        if size + len(groups[key]) <= wanted and all(2 * (held[name] + n) < totals[name] for name, n in types.items()):
            chosen.add(key)
            held += types
            size += len(groups[key])
    if held.total() < _FEWEST_ENTITIES:
        return list(records), []
    return [r for r in records if _key(r) not in chosen], [r for r in records if _key(r) in chosen]


def _key(record: Record) -> str:
    return "".join(record.text.casefold().split())


def _types(records: Sequence[Record]) -> Counter[str]:
    return Counter(entity.label for record in records for entity in record.entities or ())
