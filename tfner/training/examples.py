"""Turns records into training examples: runs of words, with spans that count words.

Checking the records needs no TensorFlow. Making the examples does, and waits until they are first used.
"""

import copy
import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tfner.core.messages import UserError
from tfner.corpus.alignment import SpanAccount, word_spans
from tfner.corpus.records import Offsets, Record
from tfner.corpus.schemes import Span
from tfner.corpus.splits import count_types
from tfner.corpus.words import split_words, word_offsets, word_texts
from tfner.heads.kinds import HeadOptions
from tfner.tagging.base import MAX_TYPES
from tfner.training.passages import Example, read_raw, read_tokenised

SENTENCE_WORDS = 64  # Cutting a long passage, and joining sentences, both aim at about this length.
_MAX_UNCUT_WORDS = 128
_MULTILINE_SHARE = 0.1  # Fewer of a type's entities may cross a break by accident, as where a wrapped line was missed.
_SENTENCE_ENDS = frozenset(".!?。！？؟।")
_MAY_HOLD_BREAK = re.compile(r'[^\S ]| {3}|[<&\\"]|,\S')


class Tokenisations(NamedTuple):
    """One record's examples, split by its own tokens and split as raw text. Often the two are the same list."""

    as_tokenised: list[Example]
    as_raw: list[Example]


class _Aligned(NamedTuple):
    """A record, with the offsets of its words and its entities as ranges of those."""

    record: Record
    words: Sequence[Offsets]
    spans: list[Span]

    def character_spans(self) -> list[Span]:
        return [Span(self.words[start][0], self.words[end - 1][1], label) for start, end, label in self.spans]


class Examples:
    """The `records` that have something to learn from, their `tokenisations`, and the sorted `types`."""

    def __init__(
        self,
        records: Sequence[Record],
        pattern: str,
        types: Sequence[str] = (),
        multiline_types: Sequence[str] = (),
        segmenter: str = "",  # As `Tagger` has it. It may be set later, until the examples are first used.
    ) -> None:
        self.pattern = pattern
        self.segmenter = segmenter
        self._inherited_multiline_types = multiline_types
        self._account = SpanAccount()
        aligned = (_align(record, word_offsets(record, pattern), self._account) for record in records)
        # Lost spans must not leave a negative example behind.
        self._aligned = [each for each in aligned if each.words and (each.spans or not each.record.entities)]
        self.labelled_types = sorted({span.label for each in self._aligned for span in each.spans})
        self.types = sorted(types or self.labelled_types)

    @property
    def records(self) -> list[Record]:
        return [each.record for each in self._aligned]

    @functools.cached_property
    def crossings(self) -> list[tuple[str, str]]:
        """The type of each entity that crosses a break, and where its record is."""
        records = (r for r in self.records if any(_MAY_HOLD_BREAK.search(entity.text) for entity in r.entities or ()))
        raw = [_align(record, split_words(record.text, self.pattern), SpanAccount()) for record in records]
        # With its own number as its label, an entity that was cut shows as a label that occurs twice.
        numbered = [[span._replace(label=str(n)) for n, span in enumerate(each.character_spans())] for each in raw]
        found = []
        for each, passages in zip(raw, read_raw([e.record.text for e in raw], numbered, self.pattern, ()), strict=True):
            parts = Counter(span.label for passage in passages for span in passage.spans)
            found += [(each.spans[int(n)].label, each.record.where) for n, count in parts.items() if count > 1]
        return found

    @functools.cached_property
    def multiline_types(self) -> list[str]:
        """The types that often cross a break, as a postal address does. Any other entity is cut at the break."""
        totals = count_types(self.records)
        crossing = Counter(label for label, _ in self.crossings)
        usual = (label for label, count in crossing.items() if count >= _MULTILINE_SHARE * totals[label])
        return sorted({*usual, *self._inherited_multiline_types})

    @property
    def are_documents(self) -> bool:
        """Whether most of the text is in records of several lines."""
        texts = [record.text.strip() for record in self.records]
        return 2 * sum(len(text) for text in texts if len(text.splitlines()) > 1) > sum(map(len, texts))

    @functools.cached_property
    def passages(self) -> list[list[Example]]:
        """Each record's whole passages, as tagging reads them. A record with tokens of its own is one passage."""
        of_raw = self._read_raw([each for each in self._aligned if each.record.tokens is None])
        tokenised = [each for each in self._aligned if each.record.tokens is not None]
        of_tokenised = read_tokenised([each.record for each in tokenised], [each.spans for each in tokenised])
        return [next(of_raw if each.record.tokens is None else of_tokenised) for each in self._aligned]

    @property
    def all_passages(self) -> list[Example]:
        return list(itertools.chain.from_iterable(self.passages))

    @functools.cached_property
    def tokenisations(self) -> list[Tokenisations]:
        """Each record's examples. One with tokens is split as raw text too, if its entities fit those words."""
        results = [Tokenisations(examples, examples) for examples in map(_cut_all, self.passages)]
        resplit = {index: raw for index, each in enumerate(self._aligned) if (raw := self._resplit(each))}
        rows = self._read_raw(list(resplit.values()))
        for index, passages in zip(resplit, rows, strict=True):
            results[index] = results[index]._replace(as_raw=_cut_all(passages))
        return results

    @functools.cached_property
    def as_tokenised(self) -> list[Example]:
        """Every example, split by its record's own tokens if it has any."""
        return _cut_all(self.all_passages)

    def _read_raw(self, aligned: Sequence[_Aligned]) -> Iterator[list[Example]]:
        texts = [each.record.text for each in aligned]
        spans = [each.character_spans() for each in aligned]
        return read_raw(texts, spans, self.pattern, self.multiline_types, self.segmenter)

    def _resplit(self, aligned: _Aligned) -> _Aligned | None:
        record = aligned.record
        account = SpanAccount()
        raw = () if record.tokens is None else split_words(record.text, self.pattern)
        if not raw or (raw == record.tokens and not _MAY_HOLD_BREAK.search(record.text)):
            return None
        aligned = _align(record, raw, account)
        return None if account.adjusted or account.rejected else aligned

    def without(self, records: Sequence[Record]) -> "Examples":
        """Returns a copy without these record objects, and with the same types."""
        other = copy.copy(self)
        dropped = set(map(id, records))
        other._aligned = [each for each in self._aligned if id(each.record) not in dropped]
        other.multiline_types = self.multiline_types
        for name in ("passages", "tokenisations", "as_tokenised"):
            vars(other).pop(name, None)
        return other

    def written_words(self) -> Iterator[str]:
        """Yields the words as they are written, in both tokenisations of each record. This needs no TensorFlow."""
        for record, words, _ in self._aligned:
            yield from word_texts(record, words)
            if record.tokens is not None:
                yield from word_texts(record, split_words(record.text, self.pattern))

    def report(self, flag: str, model: HeadOptions) -> None:
        """Lists the spans that did not fit the words or the head."""
        self._account.report(flag)
        model.report_unlearnable(each.spans for each in self._aligned)

    def check(self, flag: str, model: HeadOptions) -> None:
        """Reports as `report` does, and refuses examples that no model could learn from."""
        self.report(flag, model)
        if not self.types:
            raise UserError(f"{flag} has no entity that covers a word. Label at least one.")
        if len(self.types) > MAX_TYPES:
            raise UserError(f"{flag} has {len(self.types):,} types, and the limit is {MAX_TYPES:,}. Merge some.")
        if all(sum(end - start for start, end, _ in spans) == len(words) for _, words, spans in self._aligned):
            raise UserError(
                f"{flag} has no word outside an entity, so a model would tag every word. Put the names in sentences."
            )

    def word_counts(self) -> Counter[str]:
        """Counts the words. One that both tokenisations of a record have counts once."""
        counts: Counter[str] = Counter()
        for tokenised, raw in self.tokenisations:
            counts.update(count_words(tokenised) if raw is tokenised else count_words(tokenised) | count_words(raw))
        return counts


def count_words(examples: Iterable[Example]) -> Counter[str]:
    return Counter(word for example in examples for word in example.words)


def sentences(records: Sequence[Record], pattern: str, segmenter: str = "") -> list[Example]:
    """Turns unlabelled records into examples without spans. A long passage is cut at the end of each sentence."""
    unlabelled = Examples(
        [Record(record.text, tokens=record.tokens) for record in records], pattern, segmenter=segmenter
    )
    return [example for passage in unlabelled.all_passages for example in _cut(passage, least_words=4)]


def as_records(examples: Iterable[Example]) -> list[Record]:
    """Turns examples into unlabelled records, with the examples' words as their tokens."""
    records = []
    for words, *_ in examples:
        ends = itertools.accumulate(len(word) + 1 for word in words)
        tokens = tuple((end - 1 - len(word), end - 1) for word, end in zip(words, ends, strict=True))
        records.append(Record(" ".join(words), tokens=tokens))
    return records


def _align(record: Record, words: Sequence[Offsets], account: SpanAccount) -> _Aligned:
    return _Aligned(record, words, word_spans(record, words, account))


def _cut_all(passages: Iterable[Example]) -> list[Example]:
    return [example for passage in passages for example in _cut(passage, SENTENCE_WORDS)]


def _cut(passage: Example, least_words: int) -> Iterator[Example]:
    """Cuts a long passage at the ends of sentences, and where those are far apart, but never inside an entity."""
    words, spans, _ = passage
    if len(words) <= _MAX_UNCUT_WORDS:
        yield passage
        return
    cuts = [0]
    inside = {position for start, end, _ in spans for position in range(start + 1, end)}
    for position in range(1, len(words)):
        ends_sentence = words[position - 1] in _SENTENCE_ENDS and not words[position].islower()
        least = least_words if ends_sentence else least_words + SENTENCE_WORDS
        if position not in inside and position - cuts[-1] >= least:
            cuts.append(position)
    remaining = spans[::-1]
    for first, last in itertools.pairwise([*cuts, len(words)]):
        shifted = []
        while remaining and remaining[-1].start < last:
            start, end, label = remaining.pop()
            shifted.append(Span(start - first, end - first, label))
        yield Example(words[first:last], shifted)
