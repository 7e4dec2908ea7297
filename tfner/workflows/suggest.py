"""Chooses the texts that are most worth labelling next. Nothing here imports TensorFlow."""

import heapq
import itertools
import math
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tfner.core.messages import UserError, counted, log, quoted
from tfner.corpus.records import Record, text_records
from tfner.tagging.base import in_chunks, refusal_reason

if TYPE_CHECKING:
    from tfner.tagging.tagger import Tagger

_MIN_JACCARD = 0.7  # Near-duplicates share at least this much of their distinct words.
_REPEAT_DISCOUNT = 0.5  # A word's weight is multiplied by this for each chosen text that has the word.
_WORDS_PER_COST = 40  # A longer text costs more to label, so its uncertainty is per this many words.
_DIGITS = re.compile(r"\d+")


class _Candidate(NamedTuple):
    record: Record
    forms: tuple[str, ...]  # Its distinct words.
    uncertainty: np.ndarray  # For each of those, the highest probability that its likeliest tag is wrong.


def suggest(
    tagger: "Tagger", texts: Iterable[str | Record], count: int, *, exclude: Iterable[str | Record] = ()
) -> list[Record]:
    """Returns up to `count` of `texts` to label next, best first, with the entities that `tagger` finds in them.

    Each pick is the text with the most uncertainty in words that earlier picks do not cover. `exclude` lists the texts
    that are labelled already. Neither they nor their near-duplicates are picked.

    >>> [record.text for record in suggest(tagger, ["Mira left", "Ana came"], 1, exclude=["Mira left"])]
    ['Ana came']
    """
    if type(count) is not int or count < 1:
        raise UserError(f"--count is {quoted(count)}; give a whole number of 1 or more.")
    covered = _DuplicateIndex()
    for chunk in in_chunks(text_records(exclude, "exclude")):
        for words in tagger.words(chunk):
            covered.add(_forms(words))
    candidates = list(_candidates(tagger, text_records(texts, "suggest")))
    frequencies = Counter(form for candidate in candidates for form in candidate.forms)
    weights = {form: math.log(1 + frequency) for form, frequency in frequencies.items()}  # Common words matter more.

    def gain(index: int) -> float:
        _, forms, uncertainty = candidates[index]
        return float(uncertainty @ [weights[form] for form in forms])

    # Lazy greedy selection: gains only fall, so one that is still the best after its update is the best of all.
    heap = [(-gain(index), index) for index in range(len(candidates))]
    heapq.heapify(heap)
    chosen: list[Record] = []
    while heap and len(chosen) < count:
        _, index = heapq.heappop(heap)
        entry = (-gain(index), index)
        forms = candidates[index].forms
        if heap and entry > heap[0]:
            heapq.heappush(heap, entry)
        elif not covered.has_near_duplicate(forms):
            covered.add(forms)
            chosen.append(candidates[index].record)
            for form in forms:
                weights[form] *= _REPEAT_DISCOUNT
    if len(chosen) < count:
        log.warning(f"Found only {counted(len(chosen), 'text')}: any others are empty, excluded or near-duplicates.")
    return list(tagger.tag_records(chosen))


class _DuplicateIndex:
    """An inverted index of sets of words, to find near-duplicates without comparing with every set."""

    def __init__(self) -> None:
        self._by_word: dict[str, list[frozenset[str]]] = {}

    def add(self, forms: Iterable[str]) -> None:
        words = frozenset(forms)
        for form in words:
            self._by_word.setdefault(form, []).append(words)

    def has_near_duplicate(self, forms: Sequence[str]) -> bool:
        """Checks only the sets with one of the rarest words, as a near-duplicate lacks few of the words."""
        words = set(forms)
        lists = sorted((self._by_word.get(form, []) for form in forms), key=len)
        others = itertools.chain.from_iterable(lists[: math.ceil((1 - _MIN_JACCARD) * len(words)) + 1])
        return any(len(words & other) >= _MIN_JACCARD * len(words | other) for other in others)


def _candidates(tagger: "Tagger", records: Iterator[Record]) -> Iterator[_Candidate]:
    seen = set()
    for chunk in in_chunks(records):
        distinct = []
        for record, words in zip(chunk, tagger.words(chunk), strict=True):
            key = " ".join(_forms(words))
            if error := refusal_reason(record):
                log.warning(f"{record.where}: passed over. {error}")
            elif words and key not in seen:
                seen.add(key)
                distinct.append((record, words))
        confidences = tagger.confidences([record for record, _ in distinct])
        for (record, words), best in zip(distinct, confidences, strict=True):
            uncertainty: dict[str, float] = {}
            for form, value in zip(_forms(words), best, strict=True):
                uncertainty[form] = max(uncertainty.get(form, 1e-6), 1 - value)  # Never 0, so new words count.
            cost = max(len(words) / _WORDS_PER_COST, 1)
            yield _Candidate(record, tuple(uncertainty), np.array(list(uncertainty.values()), np.float32) / cost)


def _forms(words: Iterable[str]) -> list[str]:
    """Normalises case and numbers, because texts that differ only in those teach a model the same."""
    return [sys.intern(_DIGITS.sub("0", word.casefold())) for word in words]
