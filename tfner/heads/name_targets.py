"""The targets of the head that reads names. It needs no TensorFlow."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np


class NamedRow(NamedTuple):
    """A row of a task. Its spans' labels, like the `offered` names among which its words choose, are wordings."""

    words: list[str]
    spans: list[tuple[int, int, int]]
    offered: list[int]
    recased: list[str]  # The same words in another case, or none.


class NameTargets(NamedTuple):
    """The targets of a batch whose words lie end to end. Each may be padded with zeros along any axis."""

    names: Any  # int32[names]: the wordings that the batch uses.
    offered: Any  # bool[rows, names]
    rows: Any  # int32[words]: each word's row, counted from 1.
    types: Any  # int32[words]: the index into `names`, counted from 1, or 0 for O.
    is_inner: Any  # bool[words]: whether the word continues an entity.
    originals: Any  # int32[words]: for a re-cased word, the word that it copies, counted from 1.


def lay_out(batch: Sequence[NamedRow]) -> tuple[list[list[str]], NameTargets]:
    """Returns the texts that the encoder reads, in which a re-cased copy follows its row, and their targets."""
    names = sorted({name for row in batch for name in row.offered}) or [0]
    places = {name: place for place, name in enumerate(names)}
    texts = [words for row in batch for words in (row.words, row.recased) if words]
    rows, types, is_inner, originals = np.zeros((4, sum(map(len, texts))), np.int32)
    offered = np.zeros((len(batch), len(names)), bool)
    first = 0
    for number, row in enumerate(batch):
        offered[number, [places[name] for name in row.offered]] = True
        size = len(row.words)
        for is_copy in (False, True) if row.recased else (False,):
            rows[first : first + size] = number + 1
            for start, end, name in row.spans:
                types[first + start : first + end] = places[name] + 1
                is_inner[first + start + 1 : first + end] = True
            if is_copy:
                originals[first : first + size] = np.arange(first - size, first) + 1
            first += size
    return texts, NameTargets(np.array(names, np.int32), offered, rows, types, is_inner > 0, originals)
