"""The targets of the head that reads names. It needs no TensorFlow."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tfner.pretrained.type_names import NameVectors, Wording


class NamedSpan(NamedTuple):
    start: int
    end: int
    wording: Wording | None  # None if no name on offer fits, so that its words are O.
    undecided: Sequence[Wording]  # Names on offer that may fit too, and so do not compete.


class NamedRow(NamedTuple):
    """A row of a task, whose words choose among the `offered` names."""

    words: list[str]
    spans: list[NamedSpan]
    offered: list[Wording]
    recased: list[str]  # The same words in another case, or none.


class NameTargets(NamedTuple):
    """The targets of a batch whose words lie end to end."""

    vectors: Any  # float32[names, name size]: the names that the batch uses.
    offered: Any  # bool[words, names]
    types: Any  # int32[words]: the index into the names, counted from 1, or 0 for O.
    is_inner: Any  # bool[words]: whether the word continues an entity.
    originals: Any  # int32[words]: for a re-cased word, the word that it copies, and for any other, itself.


def lay_out(batch: Sequence[NamedRow], vectors: NameVectors) -> tuple[list[list[str]], NameTargets]:
    """Returns the texts that the encoder reads, in which a re-cased copy follows its row, and their targets."""
    names = sorted({name for row in batch for name in row.offered})
    places = {name: place for place, name in enumerate(names)}
    texts = [words for row in batch for words in (row.words, row.recased) if words]
    types, is_inner, originals = np.zeros((3, sum(map(len, texts))), np.int32)
    offered = np.zeros((len(types), len(names)), bool)
    first = 0
    for row in batch:
        size = len(row.words)
        original = np.arange(first, first + size)
        for _ in range(2 if row.recased else 1):
            originals[first : first + size] = original
            offered[first : first + size, [places[name] for name in row.offered]] = True
            for start, end, wording, undecided in row.spans:
                offered[first + start : first + end, [places[name] for name in undecided]] = False
                if wording:
                    types[first + start : first + end] = places[wording] + 1
                    is_inner[first + start + 1 : first + end] = True
            first += size
    return texts, NameTargets(vectors.of(names), offered, types, is_inner > 0, originals)
