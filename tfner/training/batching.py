"""Augments an epoch's examples and groups them into batches. The seed and the epoch's number alone decide them."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from tfner.core.settings import Settings
from tfner.corpus.schemes import Span
from tfner.training.examples import SENTENCE_WORDS, Example, Tokenisations
from tfner.training.options import AugmentationOptions, BatchOptions

_Item = TypeVar("_Item")
_KEEP_JOINING = 0.7  # The chance that another sentence follows two that have been joined.


def epoch_batches(
    records: Sequence[Tokenisations], settings: Settings, epoch: int, *, padded: bool
) -> list[list[Example]]:
    """Returns batches that hold every record once. If they will be `padded`, each has sentences of similar length."""
    options = BatchOptions.pick(settings)
    random = np.random.default_rng([settings["seed"], epoch])
    examples = _change_case(augment(records, settings, random), options.case_rate, random)
    examples = _join(shuffled(examples, random), options.join_rate, random)

    # The jitter mixes neighbouring lengths, so that a batch is not all one kind of sentence.
    lengths = np.array([len(example.words) for example in examples])
    batches: list[list[Example]] = []
    longest = total = 0
    for index in np.argsort((lengths if padded else 1) * random.uniform(0.95, 1.05, len(lengths))):
        longest = max(longest, lengths[index])
        total += lengths[index]
        size = len(batches[-1]) + 1 if batches else np.inf
        if size > settings["batch_size"] or (size * longest if padded else total) > options.batch_words:
            batches.append([])
            longest = total = lengths[index]
        batches[-1].append(examples[index])
    return shuffled(batches, random)


def augment(records: Sequence[Tokenisations], settings: Settings, random: np.random.Generator) -> list[Example]:
    """Takes each record in one of its two tokenisations, and swaps some mentions."""
    options = AugmentationOptions.pick(settings)
    choices = zip(records, random.random(len(records)) < options.resplit_rate, strict=True)
    examples = [example for both, is_raw in choices for example in (both.as_raw if is_raw else both.as_tokenised)]
    return _swap_mentions(examples, options.swap_rate, random) if options.swap_rate else examples


def shuffled(items: Sequence[_Item], seed: Sequence[int] | np.random.Generator) -> list[_Item]:
    return [items[index] for index in np.random.default_rng(seed).permutation(len(items))]


def _change_case(examples: list[Example], rate: float, random: np.random.Generator) -> list[Example]:
    """Puts a share of the examples in capitals or in lower case, so that case alone does not decide an entity."""
    for index in np.flatnonzero(random.random(len(examples)) < rate) if rate else ():
        change = str.lower if random.random() < 0.5 else str.upper
        examples[index] = examples[index]._replace(words=list(map(change, examples[index].words)))
    return examples


def _join(examples: Sequence[Example], rate: float, random: np.random.Generator) -> list[Example]:
    """Joins a share of the examples into runs of two or more, which teaches the model to read documents."""
    alone: list[Example] = []
    runs: list[Example] = []
    is_open = False
    for example, (choice, going_on) in zip(examples, random.random((len(examples), 2)), strict=True):
        if choice >= rate:
            alone.append(example)
        else:
            runs.append(runs.pop().followed_by(example) if is_open else example)
            is_open = len(runs[-1].words) < SENTENCE_WORDS and (not is_open or going_on < _KEEP_JOINING)
    return alone + runs


def _swap_mentions(examples: Sequence[Example], rate: float, random: np.random.Generator) -> list[Example]:
    """Replaces some mentions by others of their type, so that neither a word nor its context alone decides a type."""
    mentions: dict[str, list[list[str]]] = {}
    for words, spans, _ in examples:
        for start, end, label in spans:
            mentions.setdefault(label, []).append(words[start:end])
    results = []
    for words, spans, _ in examples:
        new = Example([], [])
        done = 0
        for start, end, label in spans:
            others = mentions[label]
            mention = others[random.integers(len(others))] if random.random() < rate else words[start:end]
            new.words.extend(words[done:start] + mention)
            new.spans.append(Span(len(new.words) - len(mention), len(new.words), label))
            done = end
        new.words.extend(words[done:])
        results.append(new)
    return results
