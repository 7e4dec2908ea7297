"""Feeds records to the pipeline, and turns its output back into records."""

import itertools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from tfner.core.process import check_not_forked
from tfner.corpus.records import Entity, Record
from tfner.tagging.base import RedactionOptions, entity_at, refusal_reason, with_entities, with_text

if TYPE_CHECKING:
    from tfner.tagging.finder import Decoding
    from tfner.tagging.pipeline import Pipeline, Reading
    from tfner.text.reading.spans import Entities
    from tfner.text.reading.words import Words


class Predictions:
    """A model's predictions for some records. Each `decode` runs the network, unless `with_logits` has done so."""

    def __init__(self, pipeline: "Pipeline", records: Sequence[Record]) -> None:
        check_not_forked()
        self._pipeline = pipeline
        self._records = records
        self._errors = [refusal_reason(record) for record in records]
        accepted = [index for index, error in enumerate(self._errors) if not error]
        self._readings: list[tuple[list[int], Reading]] = []  # Of the raw and of the tokenised records, by index.
        if raw := [index for index in accepted if records[index].tokens is None]:
            self._readings.append((raw, pipeline.read_texts(np.array([records[index].text for index in raw], object))))
        if tokenised := [index for index in accepted if records[index].tokens]:
            rows = token_rows([records[index] for index in tokenised])
            self._readings.append((tokenised, pipeline.read_tokens(*rows)))

    def passages(self) -> list[list[list[str]]]:
        """Returns the words that the encoder reads, for each passage of each record."""
        return self._by_passage(lambda words: [word.decode() for word in words.values.numpy()])

    def breaks(self) -> list[list[list[bool]]]:
        """Returns whether each word of `passages` stands for a break."""
        return self._by_passage(lambda words: words.is_break.numpy().tolist())

    def _by_passage(self, values_of: Callable[["Words"], list]) -> list[list[list]]:
        passages: list[list[list]] = [[] for _ in self._records]
        for indices, (_, _, words) in self._readings:
            values = values_of(words)
            edges = itertools.pairwise([0, *words.lengths.numpy().cumsum()])
            for text, (start, end) in zip(words.texts.numpy(), edges, strict=True):
                passages[indices[text]].append(values[start:end])
        return passages

    def unread_counts(self) -> list[int]:
        """Returns how many of each record's words are in a script that the model cannot read."""
        counts = np.zeros(len(self._records), int)
        unread = self._pipeline.unread
        for indices, (_, words, _) in self._readings:
            if unread.scripts and not b"".join(words.values.numpy()).isascii():  # This spares most sentences a call.
                counts[indices] = unread.count(words, len(indices))
        return counts.tolist()

    def with_logits(self, known: Sequence[np.ndarray] | None) -> "Predictions":
        """Replaces the words by their logits: the `known` ones of each record's `passages`, or else the network's."""
        readings = [(indices, reading) for indices, reading in self._readings if len(reading.inputs.values)]
        self._readings = []
        for indices, reading in readings:
            words = reading.inputs
            if known:
                logits = np.concatenate([known[index] for index in indices])
            else:
                logits = self._pipeline.finder.logits(words.values, words.lengths)
            self._readings.append((indices, reading._replace(inputs=words._replace(values=logits))))
        return self

    def decode(self, temperature: float = 1.0, outside_bias: float = 0.0) -> list[Record]:
        """Returns the records with the model's own entities, or with the reason why they were refused."""
        from tfner.tagging.finder import Decoding

        return self._with_entities(self._pipeline.find, Decoding(temperature, outside_bias))

    def tag(self, decoding: "Decoding") -> list[Record]:
        """Like `decode`, but the rules apply too."""
        return self._with_entities(self._pipeline.tag, decoding)

    def _with_entities(self, step: Callable[..., "Entities"], decoding: "Decoding") -> list[Record]:
        found: list[list[Entity]] = [[] for _ in self._records]
        labels = self._pipeline.labels
        for indices, reading in self._readings:
            columns = (column.numpy().tolist() for column in step(reading, decoding))
            for row, start, end, label, score in zip(*columns, strict=True):
                index = indices[row]
                found[index].append(entity_at(self._records[index], start, end, labels[label], score))
        return list(map(with_entities, self._records, found, self._errors))

    def redact(self, decoding: "Decoding", options: RedactionOptions) -> list[Record]:
        """Returns the records, none of which may have tokens, with their redacted texts."""
        redacted = [""] * len(self._records)
        for indices, reading in self._readings:
            styles = np.full(len(indices), options.style, object)
            types = np.full(len(indices), ",".join(options.types), object)
            result = self._pipeline.redact(reading, decoding, styles, types)
            for index, text in zip(indices, result.texts.numpy(), strict=True):
                redacted[index] = text.decode()
        return list(map(with_text, self._records, redacted, self._errors))


def token_rows(records: Sequence[Record]) -> tuple[np.ndarray, np.ndarray]:
    """Returns the records' own tokens end to end, and how many each record has."""
    tokens = np.array([record.text[start:end] for record in records for start, end in record.tokens or ()], object)
    return tokens, np.array([len(record.tokens or ()) for record in records], np.int32)
