"""Makes the batches of pre-training with names. It needs no TensorFlow.

A batch holds a few tasks. A task is some sentences of one corpus, with a choice of that corpus's types, each under one
of its wordings. So a word outside the entities counts only against types that its own corpus labels, and a corpus may
be partly labelled.
"""

import itertools
import random
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tfner.corpus.schemes import Span
from tfner.heads.name_targets import NamedRow
from tfner.training.examples import Example

TASKS = 4  # In a batch.
_MAX_ABSENT = 24  # Types that a task offers, though its sentences have none of them.
_MAX_CLOSED_TYPES = 100  # A corpus with more names its types freely, so that several names may fit one entity.
_SYNONYMS = 0.5  # In such a corpus, names whose cosine is above this do not compete.
_JOIN_RATE = 0.25
_MAX_JOINED_WORDS = 100
_RECASE_RATE = 0.5


class Names(NamedTuple):
    """The `wordings` of each type, as indices into the `vectors`, which are float32[wordings, size]."""

    wordings: Mapping[str, Sequence[int]]
    vectors: np.ndarray


def make_task(examples: Sequence[Example], types: Sequence[str], names: Names, draws: random.Random) -> list[NamedRow]:
    """Turns examples of a corpus that has these `types` into the rows of a task."""
    present = sorted({span.label for example in examples for span in example.spans})
    absent = [
        name for name in draws.sample(types, min(len(types), draws.randint(1, _MAX_ABSENT))) if name not in present
    ]
    # A user names only some of the types in a text, and the others are no entities.
    if present and draws.random() < 0.5:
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


def case_forms(word: str) -> set[str]:
    """Returns every form that a task may give a word."""
    return {word, word.lower(), word.upper(), word.capitalize()}


def _choose(wordings: Sequence[int], draws: random.Random) -> int:
    return wordings[0] if draws.random() < 0.2 else draws.choice(wordings)


def _join(examples: Sequence[Example], draws: random.Random) -> list[Example]:
    """Joins some sentences to the one before, as in a document. A comma stands for the end of a line."""
    joined: list[Example] = []
    rate = draws.choice((0, _JOIN_RATE, 3 * _JOIN_RATE))
    for example in examples:
        if joined and draws.random() < rate and len(joined[-1].words) + len(example.words) <= _MAX_JOINED_WORDS:
            if joined[-1].words[-1][-1].isalnum() or draws.random() < 0.2:
                joined[-1] = joined[-1].followed_by(Example([","], []))
            joined[-1] = joined[-1].followed_by(example)
        else:
            joined.append(example)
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
