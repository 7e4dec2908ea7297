"""A trained tagger: text in, entities out."""

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfner import folder
from tfner.corpus.records import Entity, Offsets, Record
from tfner.corpus.words import CHARACTER_PATTERN, WORD_PATTERN, split_words
from tfner.files import SURROGATE, PathLike
from tfner.messages import UserError, shown
from tfner.models import saving
from tfner.models.network import Network
from tfner.models.precision import tagging_dtype
from tfner.scoring.f1 import Scores, score
from tfner.text.vocabulary import pad_rows

ROWS = (tf.TensorSpec([None], tf.string), tf.TensorSpec([None], tf.int32))  # Words end to end, and the rows' lengths.
MAX_CHARACTERS = 1_000_000  # In one text.
_CHUNK_CHARACTERS = 300_000  # Read ahead so far, to find texts of like length.
_CHUNK_RECORDS = 4096
_BATCH_WORDS = 4096  # Padding included.


class Tagger:
    """Finds entities. `tfner.train` and `tfner.load` make one.

    Attributes:
        network: The Keras model.
        word_pattern: The regular expression that splits raw text.
        temperature: Divides all scores before they become probabilities. It never changes which entities are found.
        training: The settings and results of the run that made the model.
    """

    def __init__(
        self, network: Network, word_pattern: str, temperature: float = 1.0, training: dict[str, Any] | None = None
    ) -> None:
        self.network, self.word_pattern, self.temperature = network, word_pattern, temperature
        self.training = training or {}
        self._logits = traced(network.word_logits, *ROWS)
        self._entities = traced(
            lambda logits, lengths, temperature: network.decoder.entities(
                pad_rows(logits, lengths), lengths, temperature
            ),
            tf.TensorSpec([None, len(network.tags)]),
            ROWS[1],
            tf.TensorSpec([]),
        )

    @property
    def types(self) -> tuple[str, ...]:
        """The entity types that the model knows."""
        return self.network.tags.types

    def tag(self, texts: Iterable[str]) -> list[list[Entity]]:
        """The entities of each text. A text that is refused raises `UserError`."""
        if isinstance(texts, str):
            raise UserError("tag takes a list of texts. For one text, write tag([text])[0].")
        records = [Record(text) for text in texts]
        for index, record in enumerate(records):
            if refusal := _refusal(record.text):
                raise UserError(f"Text {index}: {refusal}")
        return [list(record.entities or ()) for record in self.tag_records(records)]

    def tag_records(
        self, records: Iterable[Record], more_waiting: Callable[[], bool] = lambda: True
    ) -> Iterator[Record]:
        """Streams each record back, in order, with the model's entities or with an error.

        Args:
            records: Those with tokens are tagged on them, and the others are split into words.
            more_waiting: If it says no, what has been read is answered before another record is asked for.
        """
        chunk: list[Record] = []
        characters = 0
        for record in records:
            chunk.append(record)
            characters += len(record.text)
            if characters >= _CHUNK_CHARACTERS or len(chunk) >= _CHUNK_RECORDS or not more_waiting():
                yield from self.encode(chunk)(self.temperature)
                chunk, characters = [], 0
        yield from self.encode(chunk)(self.temperature)

    def evaluate(self, records: Iterable[Record]) -> Scores:
        """The model's scores on labelled records."""
        gold = list(records)
        return score(gold, list(self.tag_records(gold)))

    def save(self, model_dir: PathLike, *, overwrite: bool = False) -> None:
        """Writes a model folder, which appears whole or not at all."""
        folder.check_destination(Path(model_dir), overwrite=overwrite)
        manifest = {"temperature": self.temperature, "word_pattern": self.word_pattern, "training": self.training}
        folder.write_model(saving.to_saved(self.network, Path(model_dir), manifest))

    @classmethod
    def from_saved(cls, saved: folder.SavedModel, precision: str = "auto") -> "Tagger":
        """Raises `ValueError`, `LookupError` or `TypeError` if the folder's parts do not fit together."""
        manifest = saved.manifest
        if manifest["word_pattern"] not in (WORD_PATTERN, CHARACTER_PATTERN):  # A strange one could run for ever.
            raise ValueError("its word pattern is not one of tfner's")
        if not 0 < manifest["temperature"] < math.inf:
            raise ValueError(f"its temperature is {shown(manifest['temperature'])}")
        network = saving.from_saved(saved, tagging_dtype(precision))
        return cls(network, manifest["word_pattern"], manifest["temperature"], manifest["training"])

    def encode(self, records: Sequence[Record]) -> Callable[[float], list[Record]]:
        """Runs the encoder now, and gives a function that decodes its results at any temperature."""
        errors = [record.error or _refusal(record.text) for record in records]
        words = [() if error else self._words(record) for record, error in zip(records, errors, strict=True)]
        rows = [[record.text[start:end] for start, end in own] for record, own in zip(records, words, strict=True)]
        batches = [(indices, self._logits(flat, lengths), lengths) for indices, flat, lengths in in_batches(rows)]

        def decode(temperature: float) -> list[Record]:
            found: list[list[Entity]] = [[] for _ in records]
            for indices, logits, lengths in batches:
                spans, scores = self._entities(logits, lengths, tf.constant(temperature, tf.float32))
                for (row, first, last, kind), value in zip(
                    spans.numpy().tolist(), scores.numpy().tolist(), strict=True
                ):
                    index = indices[row]
                    start, end = words[index][first][0], words[index][last - 1][1]
                    found[index].append(Entity(start, end, records[index].text[start:end], self.types[kind], value))
            return [
                Record(record.text, None if error else tuple(entities), record.tokens, record.id, error, record.where)
                for record, entities, error in zip(records, found, errors, strict=True)
            ]

        return decode

    def marginals(self, rows: Sequence[Sequence[str]]) -> list[np.ndarray]:
        """For each row of words, float32[words, tags]: the probability of each tag, before the temperature."""
        results = [np.zeros((0, len(self.network.tags)), np.float32)] * len(rows)
        for indices, words, lengths in in_batches(rows):
            padded = self.network.decoder.marginals(pad_rows(self._logits(words, lengths), lengths), lengths).numpy()
            for index, row in zip(indices, padded, strict=True):
                results[index] = row[: len(rows[index])]
        return results

    def _words(self, record: Record) -> Sequence[Offsets]:
        return split_words(record.text, self.word_pattern) if record.tokens is None else record.tokens


def traced(function: Callable, *signature: tf.TensorSpec) -> Callable:
    """Traces on the first call. A plain `tf.function` would warn of retracing once a process has several taggers."""
    graph = functools.cache(lambda: tf.function(function, autograph=False).get_concrete_function(*signature))
    return lambda *tensors: graph()(*tensors)


def in_batches(rows: Sequence[Sequence[str]]) -> Iterator[tuple[list[int], tf.Tensor, tf.Tensor]]:
    """The rows that have words, in groups of like length: their indices, and then as in `ROWS`."""
    batches: list[list[int]] = []
    for index in sorted(filter(rows.__getitem__, range(len(rows))), key=lambda index: len(rows[index])):
        if not batches or (len(batches[-1]) + 1) * len(rows[index]) > _BATCH_WORDS:
            batches.append([])
        batches[-1].append(index)
    for batch in batches:
        words = tf.constant([word for index in batch for word in rows[index]])
        yield batch, words, tf.constant([len(rows[index]) for index in batch])


def _refusal(text: str) -> str | None:
    if not isinstance(text, str):
        return f"{shown(text)} is not a string."
    if len(text) > MAX_CHARACTERS:
        return f"The text has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}. Split it."
    if SURROGATE.search(text):
        return "The text holds half of a UTF-16 surrogate pair. Mend or remove that character."
    return None
