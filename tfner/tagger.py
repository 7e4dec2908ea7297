"""A trained tagger: text in, entities out."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf

from tfner import folder
from tfner.corpus.records import Entity, Offsets, Record
from tfner.corpus.words import CHARACTER_PATTERN, WORD_PATTERN, split_words
from tfner.files import SURROGATE, PathLike
from tfner.messages import UserError, shown
from tfner.models.network import Network
from tfner.models.options import ModelOptions
from tfner.scoring.f1 import Scores, score
from tfner.text.vocabulary import Vocabulary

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
        signature = [tf.TensorSpec([None], tf.string), tf.TensorSpec([None], tf.int32), tf.TensorSpec([], tf.float32)]
        self._entities = tf.function(network.entities, input_signature=signature, autograph=False)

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
                yield from self._tag_chunk(chunk)
                chunk, characters = [], 0
        yield from self._tag_chunk(chunk)

    def evaluate(self, records: Iterable[Record]) -> Scores:
        """The model's scores on labelled records."""
        gold = list(records)
        return score(gold, list(self.tag_records(gold)))

    def save(self, model_dir: PathLike, *, overwrite: bool = False) -> None:
        """Writes a model folder, which appears whole or not at all."""
        folder.check_destination(Path(model_dir), overwrite=overwrite)
        network = self.network
        manifest = {
            "types": self.types,
            "model": dataclasses.asdict(network.options),
            "temperature": self.temperature,
            "word_pattern": self.word_pattern,
            "training": self.training,
        }
        words, characters = list(network.vocabulary.words), network.vocabulary.characters
        vocabulary = {"tuned": words[: network.tuned], "frozen": words[network.tuned :], "characters": characters}
        weights = {name: weight.numpy() for name, weight in network.named_weights().items()}
        folder.write_model(folder.SavedModel(Path(model_dir), manifest, vocabulary, weights))

    @classmethod
    def from_saved(cls, saved: folder.SavedModel) -> "Tagger":
        """The tagger in a folder that has been read."""
        try:
            manifest, tuned = saved.manifest, saved.vocabulary["tuned"]
            if manifest["word_pattern"] not in (WORD_PATTERN, CHARACTER_PATTERN):  # A strange one could run for ever.
                raise ValueError("its word pattern is not one of tfner's")
            if not 0 < manifest["temperature"] < math.inf:
                raise ValueError(f"its temperature is {shown(manifest['temperature'])}")
            vocabulary = Vocabulary(tuned + saved.vocabulary["frozen"], saved.vocabulary["characters"])
            network = Network(ModelOptions(**manifest["model"]), manifest["types"], vocabulary, len(tuned))
            weights = network.named_weights()
            if {name: tuple(w.shape) for name, w in weights.items()} != {n: w.shape for n, w in saved.weights.items()}:
                raise ValueError(f"the weights do not fit the types and sizes in {folder.MANIFEST}")
            for name, weight in weights.items():
                weight.assign(saved.weights[name])
            return cls(network, manifest["word_pattern"], manifest["temperature"], manifest["training"])
        except (ValueError, LookupError, TypeError) as error:
            raise folder.damaged(saved.path, error) from None

    def _tag_chunk(self, records: Sequence[Record]) -> Iterator[Record]:
        errors = [record.error or _refusal(record.text) for record in records]
        words = [() if error else self._words(record) for record, error in zip(records, errors, strict=True)]
        found: list[list[Entity]] = [[] for _ in records]
        for batch in _batches([len(offsets) for offsets in words]):
            spans, scores = self._entities(
                tf.constant([records[index].text[start:end] for index in batch for start, end in words[index]]),
                tf.constant([len(words[index]) for index in batch]),
                tf.constant(self.temperature, tf.float32),
            )
            for (row, first, last, type_id), value in zip(spans.numpy().tolist(), scores.numpy().tolist(), strict=True):
                index = batch[row]
                start, end = words[index][first][0], words[index][last - 1][1]
                found[index].append(Entity(start, end, records[index].text[start:end], self.types[type_id], value))
        for record, entities, error in zip(records, found, errors, strict=True):
            yield Record(record.text, None if error else tuple(entities), record.tokens, record.id, error, record.where)

    def _words(self, record: Record) -> Sequence[Offsets]:
        return split_words(record.text, self.word_pattern) if record.tokens is None else record.tokens


def load(model_dir: PathLike) -> Tagger:
    """Opens a model folder."""
    return Tagger.from_saved(folder.read_model(Path(model_dir)))


def _refusal(text: str) -> str | None:
    if not isinstance(text, str):
        return f"{shown(text)} is not a string."
    if len(text) > MAX_CHARACTERS:
        return f"The text has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}. Split it."
    if SURROGATE.search(text):
        return "The text holds half of a UTF-16 surrogate pair. Mend or remove that character."
    return None


def _batches(lengths: Sequence[int]) -> Iterator[list[int]]:
    """The indices of the texts that have words, in groups of like length."""
    batch: list[int] = []
    for index in sorted(filter(lengths.__getitem__, range(len(lengths))), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[index] > _BATCH_WORDS:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch
