"""Makes the batches of pre-training with names. It needs no TensorFlow.

A batch holds a few tasks. A task is some sentences of one corpus, with a choice of that corpus's names, each under one
of its wordings. So a word outside the entities counts only against types that its own corpus labels, and a corpus may
be partly labelled. A mention's target is the most specific of its names that is on offer, or else O.
"""

import functools
import itertools
import random
from collections.abc import Callable, Sequence

import numpy as np

from tfner.corpus.schemes import Span
from tfner.heads.name_targets import NamedRow, NamedSpan
from tfner.pretrained.type_names import NameVectors, Wording
from tfner.training.examples import Example
from tfner.training.names.label_sets import LabelSet

TASKS = 4  # In a batch.
_MAX_ABSENT = 24  # Names that are drawn from the whole corpus, and offered beside those of the mentions.
_NEAR_AMONG = 256  # In an open label set, the few names nearest to the mentions' own among this many are offered too.
# There, a name does not compete for a mention if its cosine with one of the mention's own is above a limit. It is
# higher for a mention that has a broader name, as fewer of its true names are then unknown.
_SYNONYMS = 0.5
_SYNONYMS_WITH_BROADER = 0.72
_VALUES_RATE = 0.25  # The share of the tasks whose names come with example values.
_JOIN_RATE = 0.25
_MAX_JOINED_WORDS = 100


def make_task(
    examples: Sequence[Example], labels: LabelSet, vectors: NameVectors, draws: random.Random, recase_rate: float = 0.5
) -> list[NamedRow]:
    """Turns examples of one corpus into the rows of a task. That share of the rows gets a copy in another case."""
    mentions = {" ".join(words[start:end]).lower() for words, spans, _ in examples for start, end, _ in spans}
    has_values = draws.random() < _VALUES_RATE

    @functools.cache
    def wording_of(name: str) -> Wording:
        wordings = labels.wordings[name]
        values = [value for value in labels.values.get(name, ()) if has_values and value not in mentions]
        values = draws.sample(values, min(len(values), draws.randint(1, 5)))
        return Wording(wordings[0] if draws.random() < 0.2 else draws.choice(wordings), tuple(values))

    def plain_vectors(names: Sequence[str]) -> np.ndarray:
        return vectors.of_texts([labels.wordings[name][0] for name in names])

    shared = [] if labels.is_open else _offer_closed(examples, labels, draws)
    rows = []
    for words, spans, _ in _join(examples, draws):
        offered = shared or _offer_open(spans, labels, plain_vectors, draws)
        named = []
        for start, end, label in spans:
            chain = labels.chains[label]
            target = next((wording_of(name) for name in chain if name in offered), None)
            undecided = map(wording_of, _undecided(chain, offered, labels, plain_vectors) if labels.is_open else ())
            named.append(NamedSpan(start, end, target, [wording for wording in undecided if wording != target]))
        recased = _recase(words, spans, draws) if draws.random() < recase_rate else words
        rows.append(NamedRow(words, named, list(map(wording_of, offered)), [] if recased == words else recased))
    return rows


def _offer_closed(examples: Sequence[Example], labels: LabelSet, draws: random.Random) -> list[str]:
    """Returns the names for all rows of a task."""
    present = sorted({name for example in examples for span in example.spans for name in labels.chains[span.label]})
    others = draws.sample(labels.names, min(len(labels.names), draws.randint(1, _MAX_ABSENT)))
    absent = [name for name in others if name not in present]
    # A user names only some of the types in a text, and the others are no entities.
    if present and draws.random() < 0.5:
        present = draws.sample(present, draws.randint((len(present) + 2) // 3, len(present)))
    return [*present, *absent]


def _offer_open(
    spans: Sequence[Span], labels: LabelSet, vectors_of: Callable[[Sequence[str]], np.ndarray], draws: random.Random
) -> list[str]:
    """Returns the names for one row: one or two of most mentions' own, and others, of which a few are near those."""
    chains = [labels.chains[label] for label in sorted({span.label for span in spans})]
    share = draws.uniform(0.35, 1.15)
    offered = []
    for chain in chains:
        if draws.random() < share:  # A mention's own two names are twice as likely as those that follow from them.
            offered += draws.choices([*chain[:2], *chain], k=draws.choice((1, 1, 1, 2)))
    others = draws.choices(labels.names, cum_weights=labels.weights, k=_NEAR_AMONG)
    offered += others[: draws.randint(2, _MAX_ABSENT)]
    if chains:
        nearness = (vectors_of(others) @ vectors_of([chain[0] for chain in chains]).T).max(axis=1)
        offered += [others[index] for index in np.argsort(-nearness, kind="stable")[: draws.randint(0, 4)]]
    return list(dict.fromkeys(offered))


def _undecided(
    chain: Sequence[str], offered: Sequence[str], labels: LabelSet, vectors_of: Callable[[Sequence[str]], np.ndarray]
) -> list[str]:
    """Returns the names on offer that a mention lacks, but which are near its own, or which others of its name have."""
    limit = _SYNONYMS if len(chain) == 1 else _SYNONYMS_WITH_BROADER
    is_near = (vectors_of(offered) @ vectors_of(chain).T).max(axis=1) > limit
    possible = {*itertools.compress(offered, is_near), *labels.above.get(chain[0], ())}
    return [name for name in offered if name in possible and name not in chain]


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
