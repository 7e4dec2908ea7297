"""The objective of pre-training with names, as tfner's training loop runs it."""

import math
import random
from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tfner.core.settings import Settings
from tfner.heads.name_targets import NamedRow, NameTargets, lay_out
from tfner.heads.names import NamesHead, names_losses
from tfner.models.encoders.base import Encoder
from tfner.models.network import Network
from tfner.tagging.predictions import end_to_end
from tfner.text.batches import Featurizer
from tfner.training.names.tasks import TASKS, Names, make_task
from tfner.training.objectives import FLAG_SPEC, Corpora, Objective


class Reader(NamedTuple):
    """An encoder with its head that reads names."""

    encoder: Encoder
    head: NamesHead

    def __call__(self, features: Any, vectors: tf.Tensor, seed: tf.Tensor | None) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the states and the head's outputs, for features that have all words in one row."""
        states = self.encoder(features, seed=seed)[0]
        return states, self.head(states, vectors)


class NamedTypes(Objective):
    """Each word chooses among the names that its task offers. `head` is trained in place of the network's own."""

    saves_memory = True  # A word's loss depends on the others in its batch.
    is_cross_entropy = False

    def __init__(
        self,
        network: Network,
        settings: Settings,
        corpora: Corpora,
        names: Names,
        head: NamesHead,
        teacher: Reader | None,
    ) -> None:
        ids = tf.TensorSpec([None], tf.int32)
        specs = NameTargets(ids, tf.TensorSpec([None, None], tf.bool), ids, ids, FLAG_SPEC, ids)
        super().__init__(network, settings, specs)
        self.head = head
        self._corpora = corpora
        self._names = names
        self._student = Reader(network.encoder, head)
        self._teacher = teacher

    def batches(self, epoch: int) -> list[Any]:
        draws = random.Random(f"{self.settings['seed']} {epoch}")
        size = math.ceil(self.settings["batch_size"] / TASKS)
        tasks = []
        for corpus in self._corpora(epoch):
            examples = draws.sample(corpus.as_tokenised, len(corpus.as_tokenised))
            for start in range(0, len(examples), size):
                tasks.append(make_task(examples[start : start + size], corpus.types, self._names, draws))
        draws.shuffle(tasks)
        return [[row for task in tasks[start : start + TASKS] for row in task] for start in range(0, len(tasks), TASKS)]

    def inputs(self, batch: Sequence[NamedRow]) -> tuple:  # type: ignore[override]
        texts, targets = lay_out(batch)
        return tf.nest.map_structure(tf.constant, (*end_to_end(texts), targets))

    def encode(self, words: tf.Tensor, lengths: tf.Tensor, targets: NameTargets) -> tuple:
        readers = filter(None, (self._student, self._teacher))
        return [_in_one_row(reader.encoder.featurizer, words, lengths) for reader in readers], targets

    def loss(self, features: Any, targets: NameTargets, seed: tf.Tensor) -> tf.Tensor:
        vectors = tf.gather(self._names.vectors, targets.names)
        student = self._student(features[0], vectors, seed)
        teacher = self._teacher(features[1], vectors, None) if self._teacher else None
        return tf.reduce_sum(names_losses(student, teacher, targets))


def _in_one_row(featurizer: Featurizer, words: tf.Tensor, lengths: tf.Tensor) -> Any:
    """Returns features for which the encoder gives the states of all words end to end."""
    features = featurizer.encode(words, lengths)
    return features._replace(firsts=tf.boolean_mask(features.firsts, tf.sequence_mask(lengths))[None])
