"""Feeds records to the pipeline, and turns its output back into records."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tfner.corpus.records import Entity, Record
from tfner.heads.calibration import Calibration
from tfner.tagging.base import RedactionOptions, entity_at, refusal_reason, with_entities, with_text

if TYPE_CHECKING:
    from tfner.tagging.pipeline import Pipeline, Reading
    from tfner.text.reading.spans import Entities
    from tfner.text.reading.words import Words


class Decoding(NamedTuple):
    """The settings of one call of the pipeline."""

    calibration: Calibration
    xla: bool | None = None  # As `Finder.find` takes it.


class Predictions:
    """A model's predictions for some records. Each `decode` runs the network, unless `with_outputs` has done so."""

    def __init__(self, pipeline: "Pipeline", records: Sequence[Record]) -> None:
        self._pipeline = pipeline
        self._records = records
        self._errors = [refusal_reason(record) for record in records]
        accepted = [index for index, error in enumerate(self._errors) if not error]
        self._readings: list[tuple[list[int], Reading]] = []  # Of the raw and of the tokenised records, by index.
        raw = [index for index in accepted if records[index].tokens is None]
        if raw:
            self._readings.append((raw, pipeline.read_texts(np.array([records[index].text for index in raw], object))))
        tokenised = [index for index in accepted if records[index].tokens]
        if tokenised:
            rows = token_rows([records[index] for index in tokenised])
            self._readings.append((tokenised, pipeline.read_tokens(*rows)))

    def by_word(self, values_of: Callable[["Words"], Iterable]) -> list[list]:
        """Returns the values for each record's words, without those of the breaks."""
        results: list[list] = [[] for _ in self._records]
        for indices, (_, _, words) in self._readings:
            texts = np.repeat(words.texts, words.lengths)
            for text, value in itertools.compress(zip(texts, values_of(words), strict=True), ~words.is_break.numpy()):
                results[indices[text]].append(value)
        return results

    def passages(self) -> list[list[list[str]]]:
        """Returns the words that the encoder reads, for each passage of each record."""
        passages: list[list] = [[] for _ in self._records]
        for indices, (_, _, words) in self._readings:
            values = map(bytes.decode, words.values.numpy())
            for text, length in zip(words.texts.numpy(), words.lengths.numpy(), strict=True):
                passages[indices[text]].append(list(itertools.islice(values, length)))
        return passages

    def unread_counts(self) -> list[int]:
        """Returns how many of each record's words are in a script that the model cannot read."""
        counts = np.zeros(len(self._records), int)
        unread = self._pipeline.finder.unread
        for indices, (_, words, _) in self._readings:
            if unread.scripts and not b"".join(words.values.numpy()).isascii():  # This spares most sentences a call.
                counts[indices] = unread.count(words, len(indices))
        return counts.tolist()

    def with_outputs(self, known: Sequence[np.ndarray] | None) -> "Predictions":
        """Replaces the words by the head's outputs: the `known` ones of each record's `passages`, or new ones."""
        readings = [(indices, reading) for indices, reading in self._readings if len(reading.inputs.values)]
        self._readings = []
        for indices, reading in readings:
            words = reading.inputs
            if known:
                outputs = np.concatenate([known[index] for index in indices])
            else:
                outputs = self._pipeline.finder.outputs(words.values, words.lengths)
            self._readings.append((indices, reading._replace(inputs=words._replace(values=outputs))))
        return self

    def decode(self, calibration: Calibration) -> list[Record]:
        """Returns the records with the model's own entities, or with the reason why they were refused."""
        return self._with_entities(self._pipeline.find, Decoding(calibration))

    def tag(self, decoding: Decoding) -> list[Record]:
        """Like `decode`, but the rules apply too."""
        return self._with_entities(self._pipeline.tag, decoding)

    def _with_entities(self, step: Callable[..., "Entities"], decoding: Decoding) -> list[Record]:
        found: list[list[Entity]] = [[] for _ in self._records]
        labels = self._pipeline.labels
        for indices, reading in self._readings:
            columns = (column.numpy().tolist() for column in step(reading, decoding))
            for row, start, end, label, score in zip(*columns, strict=True):
                index = indices[row]
                found[index].append(entity_at(self._records[index], start, end, labels[label], score))
        return list(map(with_entities, self._records, found, self._errors))

    def redact(self, decoding: Decoding, options: RedactionOptions) -> list[Record]:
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
    """Returns the records' own tokens, as `end_to_end` does."""
    return end_to_end([[record.text[start:end] for start, end in record.tokens or ()] for record in records])


def end_to_end(rows: Sequence[Sequence[str]]) -> tuple[np.ndarray, np.ndarray]:
    """Returns the words of all rows in one array, and how many each row has."""
    return np.array([word for row in rows for word in row], object), np.array(list(map(len, rows)), np.int32)
