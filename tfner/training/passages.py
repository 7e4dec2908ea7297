"""Reads labelled records through the pipeline, so that a model learns from a text as it will be tagged."""

import bisect
import itertools
from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tfner.corpus.records import Record
from tfner.corpus.schemes import Span
from tfner.tagging.predictions import token_rows

if TYPE_CHECKING:
    from tfner.text.reading.words import Words

_RECORDS_AT_ONCE = 4096


class Example(NamedTuple):
    """A passage, a sentence or several. `soft_labels` are a teacher's probabilities: float[words, width]."""

    words: list[str]
    spans: list[Span]
    soft_labels: np.ndarray | None = None

    def followed_by(self, other: "Example") -> "Example":
        shift = len(self.words)
        spans = [Span(start + shift, end + shift, label) for start, end, label in other.spans]
        labels = None
        if self.soft_labels is not None and other.soft_labels is not None:
            labels = np.vstack([self.soft_labels, other.soft_labels])
        return Example(self.words + other.words, self.spans + spans, labels)


def read_raw(
    texts: Sequence[str],
    spans: Sequence[Sequence[Span]],
    pattern: str,
    multiline_types: Collection[str],
    segmenter: str = "",
) -> Iterator[list[Example]]:
    """Yields each text's passages. The `spans` that it takes count characters, and those that it yields count words.

    A span is cut at each break, unless its type is multi-line. It is widened to the whole words of a `segmenter`.
    """
    from tfner.text.reading.segmenter import open_segmenter
    from tfner.text.reading.words import text_reader

    for first in range(0, len(texts), _RECORDS_AT_ONCE):
        part = slice(first, first + _RECORDS_AT_ONCE)
        words = text_reader(pattern)(np.array(texts[part], object), np.bool_(not multiline_types))
        words = open_segmenter(segmenter)(words) if segmenter else words
        yield from _passages(words, spans[part], multiline_types)


def read_tokenised(records: Sequence[Record], spans: Sequence[Sequence[Span]]) -> Iterator[list[Example]]:
    """Yields the one passage of each record that has tokens. Its `spans` count those."""
    from tfner.text.reading.words import read_tokens

    for first in range(0, len(records), _RECORDS_AT_ONCE):
        part = slice(first, first + _RECORDS_AT_ONCE)
        yield from _passages(read_tokens(*token_rows(records[part])), spans[part], ())


def _passages(
    words: "Words", spans: Sequence[Sequence[Span]], multiline_types: Collection[str]
) -> Iterator[list[Example]]:
    values, starts, ends, is_break, _, lengths, texts = (field.numpy().tolist() for field in words)
    edges = [0, *itertools.accumulate(lengths)]
    for text, own_spans in enumerate(spans):
        numbers = range(bisect.bisect_left(texts, text), bisect.bisect_right(texts, text))
        passages = [Example([word.decode() for word in values[edges[n] : edges[n + 1]]], []) for n in numbers]
        indices = range(edges[numbers.start], edges[numbers.stop]) if own_spans else ()
        in_order = sorted((index for index in indices if not is_break[index]), key=starts.__getitem__)
        last = 0
        for start, end, label in own_spans:
            first = max(bisect.bisect_right(in_order, start, key=ends.__getitem__), last)  # No word is in two spans.
            last = bisect.bisect_left(in_order, end, key=starts.__getitem__)
            inside = in_order[first:last]
            # The words of an aside have the highest indices. Those that the span only encloses stay outside it.
            inside = sorted(index for index in inside if index <= inside[-1])
            for index in inside:
                number = bisect.bisect_right(edges, index) - 1
                own = passages[number - numbers.start].spans
                position = index - edges[number]
                if index == inside[0] or position == 0 or (is_break[index - 1] and label not in multiline_types):
                    own.append(Span(position, position + 1, label))
                else:
                    own[-1] = own[-1]._replace(end=position + 1)
        yield passages
