"""Training records as words and spans, and the batches of each epoch. Nothing here imports TensorFlow."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tfner.corpus import schemes
from tfner.corpus.records import Offsets, Record
from tfner.corpus.schemes import Span
from tfner.corpus.spans import SpanAccount, word_spans
from tfner.corpus.words import split_words
from tfner.messages import UserError, counted, log
from tfner.training.options import TrainOptions

_LONGEST_EXAMPLE = 128  # Words. A longer record is a document, and is cut into sentences.
_LONGEST_JOIN = 64
_SENTENCE_ENDS = frozenset(".!?。！？؟।")


class Example(NamedTuple):
    """A sentence, or several."""

    words: list[str]
    spans: list[Span]


class Examples:
    """Each record in one or two splits: by its own tokens, and by the pattern that will split raw text.

    Attributes:
        splits: For each record, each of its splits as a list of examples.
        types: The entity types, sorted.
    """

    def __init__(self, records: Sequence[Record], pattern: str, scheme: str, options: TrainOptions) -> None:
        self._options = options
        account = SpanAccount()
        self.splits = [splits for record in records if (splits := _splits(record, pattern, account))]
        account.report("--train")
        own = [example for splits in self.splits for example in splits[0]]
        self.types = sorted({span.label for example in own for span in example.spans})
        if not self.types:
            raise UserError("--train has no entity that covers a word. Label at least one.")
        if merged := sum(schemes.merged_by(example.spans, scheme) for example in own):
            log.warning(f"--scheme={scheme} joins {counted(merged, 'entity', 'entities')} to a neighbour of its type.")

    def word_counts(self) -> Counter[str]:
        """How often each word occurs. A word that both splits of a record have counts once."""
        counts: Counter[str] = Counter()
        for splits in self.splits:
            own, *others = (Counter(word for example in split for word in example.words) for split in splits)
            counts.update(own | others[0] if others else own)
        return counts

    def batches(self, epoch: int) -> list[list[Example]]:
        """Every record once, in batches of like length. The seed and the epoch alone decide them."""
        options = self._options
        random = np.random.default_rng([options.seed, epoch])
        resplit = random.random(len(self.splits)) < options.resplit_rate
        chosen = [example for splits, raw in zip(self.splits, resplit, strict=True) for example in splits[-int(raw)]]
        examples = self._joined([chosen[index] for index in random.permutation(len(chosen))], random)

        # The jitter mixes neighbouring lengths, so that a batch is not all one kind of sentence.
        lengths = np.array([len(example.words) for example in examples])
        batches: list[list[Example]] = [[]]
        longest = 0
        for index in np.argsort(lengths * random.uniform(0.95, 1.05, len(lengths))):
            longest = max(longest, lengths[index])
            size = len(batches[-1]) + 1
            if size > 1 and (size > options.batch_size or size * longest > options.batch_words):
                batches.append([])
                longest = lengths[index]
            batches[-1].append(examples[index])
        return [batches[index] for index in random.permutation(len(batches))]

    def _joined(self, examples: Sequence[Example], random: np.random.Generator) -> list[Example]:
        """Strings examples together in runs of two or more, and leaves the others alone."""
        draws = random.random((len(examples), 2))
        alone = [example for example, draw in zip(examples, draws, strict=True) if draw[0] >= self._options.join_rate]
        runs: list[Example] = []
        is_open = False
        for example, (choice, going_on) in zip(examples, draws, strict=True):
            if choice >= self._options.join_rate:
                continue
            if is_open:
                words, spans = runs[-1]
                shifted = [Span(start + len(words), end + len(words), label) for start, end, label in example.spans]
                runs[-1] = Example(words + example.words, spans + shifted)
            else:
                runs.append(example)
            is_open = len(runs[-1].words) < _LONGEST_JOIN and (not is_open or going_on < 0.7)
        return alone + runs


def _splits(record: Record, pattern: str, account: SpanAccount) -> list[list[Example]]:
    """The record by its own words and, if they differ and fit its entities, by the pattern's too."""
    raw = split_words(record.text, pattern)
    own = raw if record.tokens is None else record.tokens
    spans = word_spans(record, own, account)
    if not own or (record.entities and not spans):  # Lost spans must not leave a negative example behind.
        return []
    splits = [list(_cut(record.text, own, spans))]
    if raw and raw != own:
        fit = SpanAccount()
        raw_spans = word_spans(record, raw, fit)
        if not (fit.adjusted or fit.rejected):
            splits.append(list(_cut(record.text, raw, raw_spans)))
    return splits


def _cut(text: str, offsets: Sequence[Offsets], spans: Sequence[Span]) -> Iterator[Example]:
    """Cuts a document at line breaks and sentence ends, and where those are far apart, but never inside an entity."""
    words = [text[start:end] for start, end in offsets]
    cuts = [0]
    if len(words) > _LONGEST_EXAMPLE:
        inside = {position for start, end, _ in spans for position in range(start + 1, end)}
        for position in range(1, len(words)):
            gap = text[offsets[position - 1][1] : offsets[position][0]]
            size = position - cuts[-1]
            ends_sentence = words[position - 1] in _SENTENCE_ENDS and size > 3 and not words[position].islower()
            if position not in inside and ("\n" in gap or ends_sentence or size >= _LONGEST_JOIN):
                cuts.append(position)
    remaining = list(spans)[::-1]
    for first, last in itertools.pairwise([*cuts, len(words)]):
        own = []
        while remaining and remaining[-1].start < last:
            start, end, label = remaining.pop()
            own.append(Span(start - first, end - first, label))
        yield Example(words[first:last], own)
