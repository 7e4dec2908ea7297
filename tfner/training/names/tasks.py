"""Makes the batches of pre-training with names. It needs no TensorFlow.

A batch holds a few tasks. A task is some sentences of one corpus, with a choice of that corpus's types, each under one
of its wordings. So a word outside the entities counts only against types that its own corpus labels, and a corpus may
be partly labelled.
"""

import itertools
import random
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfner.corpus.schemes import Span
from tfner.training.examples import Example

TASKS = 4  # In a batch.
_MAX_ABSENT = 24  # Types that a task offers, though its sentences have none of them.
_MAX_CLOSED_TYPES = 100  # A corpus with more names its types freely, so that several names may fit one entity.
_SYNONYMS = 0.5  # In such a corpus, names whose cosine is above this do not compete.
_JOIN_RATE, _MAX_JOINED_WORDS = 0.25, 100
_RECASE_RATE = 0.5


class Names(NamedTuple):
    """The `wordings` of each type, as indices into the `vectors`, which are float32[wordings, size]."""

    wordings: Mapping[str, Sequence[int]]
    vectors: np.ndarray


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


def make_task(examples: Sequence[Example], types: Sequence[str], names: Names, draws: random.Random) -> list[NamedRow]:
    """Turns examples of a corpus that has these `types` into the rows of a task."""
    present = sorted({span.label for example in examples for span in example.spans})
    absent = [
        name for name in draws.sample(types, min(len(types), draws.randint(1, _MAX_ABSENT))) if name not in present
    ]
    if present and draws.random() < 0.5:  # A user names only some of the types in a text, and the others are then O.
        present = draws.sample(present, draws.randint((len(present) + 2) // 3, len(present)))
    wordings = {name: _choose(names.wordings[name], draws) for name in (*present, *absent)}
    everything = sorted(set(wordings.values()))
    rows = []
    for words, spans, _ in _join(examples, draws):
        kept = [(start, end, wordings[label]) for start, end, label in spans if label in wordings]
        offered = everything
        if len(types) > _MAX_CLOSED_TYPES and spans:
            own = names.vectors[[wordings.get(span.label, names.wordings[span.label][0]) for span in spans]]
            others = draws.sample(everything, min(len(everything), _MAX_ABSENT))
            is_far = (names.vectors[others] @ own.T).max(axis=1) < _SYNONYMS
            offered = [*itertools.compress(others, is_far), *(name for _, _, name in kept)]
        recased = _recase(words, spans, draws) if draws.random() < _RECASE_RATE else words
        rows.append(NamedRow(words, kept, offered, [] if recased == words else recased))
    return rows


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
        for is_copy in (False, True)[: 1 + bool(row.recased)]:
            rows[first : first + size] = number + 1
            for start, end, name in row.spans:
                types[first + start : first + end] = places[name] + 1
                is_inner[first + start + 1 : first + end] = True
            if is_copy:
                originals[first : first + size] = np.arange(first - size, first) + 1
            first += size
    return texts, NameTargets(np.array(names, np.int32), offered, rows, types, is_inner > 0, originals)


def case_forms(word: str) -> set[str]:
    """Returns every form that a task may give a word."""
    return {word, word.lower(), word.upper(), word.capitalize()}


def _choose(wordings: Sequence[int], draws: random.Random) -> int:
    return wordings[0] if draws.random() < 0.2 else draws.choice(wordings)


def _join(examples: Sequence[Example], draws: random.Random) -> list[Example]:
    """Joins some sentences to the one before, as in a document. A comma stands for the end of a line."""
    joined: list[Example] = []
    rate = draws.choice((0, _JOIN_RATE, 3 * _JOIN_RATE))
    for words, spans, _ in examples:
        if joined and draws.random() < rate and len(joined[-1].words) + len(words) <= _MAX_JOINED_WORDS:
            before, earlier, _ = joined.pop()
            before = [*before, ","] if before[-1][-1].isalnum() or draws.random() < 0.2 else before
            spans = earlier + [Span(start + len(before), end + len(before), label) for start, end, label in spans]
            words = before + words
        joined.append(Example(words, spans))
    return joined


def _recase(words: list[str], spans: Sequence[Span], draws: random.Random) -> list[str]:
    """Returns the words in lower case, as a heading, or with capitals for the entities or for a stretch."""
    choice = draws.random()
    if choice < 0.8:
        return [word.lower() for word in words]
    if choice < 0.85:
        return [word.capitalize() if word.islower() else word for word in words]
    start = draws.randrange(len(words) // 2 + 1)
    stretches = [span[:2] for span in spans] if choice < 0.92 else [(start, start + 1 + 2 * len(words) // 3)]
    inside = {index for start, end in stretches for index in range(start, end)}
    return [word.upper() if index in inside else word for index, word in enumerate(words)]
