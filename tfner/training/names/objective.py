"""The objective of pre-training with names, as tfner's training loop runs it."""

import math
import random
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tfner.core.settings import Settings
from tfner.heads.name_targets import NamedRow, NameTargets, lay_out
from tfner.heads.names import NamesHead, names_losses
from tfner.models.encoders.base import Encoder
from tfner.models.encoders.transformer import TransformerEncoder
from tfner.models.network import Network
from tfner.pretrained.source import Pretrained
from tfner.pretrained.type_names import NameVectors
from tfner.tagging.predictions import end_to_end
from tfner.training.names.label_sets import LabelSet
from tfner.training.names.tasks import TASKS, make_task
from tfner.training.objectives import FLAG_SPEC, Corpora, Objective


class Reader(NamedTuple):
    """An encoder with its head that reads names."""

    encoder: Encoder
    head: NamesHead

    @classmethod
    def open(cls, source: Pretrained, precision: str = "float32") -> "Reader":
        """Returns a teacher, from an encoder that was pre-trained with names."""
        assert source.names_head
        encoder = TransformerEncoder.create(source, {"head_layers": source.names_layers, "seed": 0}, Counter())
        return cls(encoder.frozen(precision), NamesHead(source.names_head.weights))

    def features(self, words: tf.Tensor, lengths: tf.Tensor) -> Any:
        """Returns features for which the encoder gives the states of all words end to end."""
        features = self.encoder.featurizer.encode(words, lengths)
        return features._replace(firsts=tf.boolean_mask(features.firsts, tf.sequence_mask(lengths))[None])

    def __call__(self, features: Any, vectors: tf.Tensor, seed: tf.Tensor | None) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the states and the head's outputs."""
        states = self.encoder(features, seed=seed)[0]
        return states, self.head(states, vectors)


def target_specs(vectors: NameVectors) -> NameTargets:
    ids = tf.TensorSpec([None], tf.int32)
    names = tf.TensorSpec([None, vectors.matrix.shape[1]])
    return NameTargets(names, tf.TensorSpec([None, None], tf.bool), ids, FLAG_SPEC, ids)


class NamedTypes(Objective):
    """Each word chooses among the names that its task offers. `head` is trained in place of the network's own."""

    saves_memory = True  # A word's loss depends on the others in its batch.
    is_cross_entropy = False

    def __init__(
        self,
        network: Network,
        settings: Settings,
        corpora: Corpora,
        label_sets: Sequence[LabelSet],
        vectors: NameVectors,
        head: NamesHead,
        teacher: Reader | None,
    ) -> None:
        super().__init__(network, settings, target_specs(vectors))
        self.head = head
        self._corpora = corpora
        self._label_sets = label_sets
        self._vectors = vectors
        self._student = Reader(network.encoder, head)
        self._teacher = teacher

    def batches(self, epoch: int) -> list[Any]:
        draws = random.Random(f"{self.settings['seed']} {epoch}")
        size = math.ceil(self.settings["batch_size"] / TASKS)
        tasks = []
        for corpus in self._corpora(epoch):
            labels = next(labels for labels in self._label_sets if corpus.types[0] in labels.chains)
            examples = draws.sample(corpus.as_tokenised, len(corpus.as_tokenised))
            for start in range(0, len(examples), size):
                tasks.append(make_task(examples[start : start + size], labels, self._vectors, draws))
        draws.shuffle(tasks)
        return [[row for task in tasks[start : start + TASKS] for row in task] for start in range(0, len(tasks), TASKS)]

    def inputs(self, batch: Sequence[NamedRow]) -> tuple:  # type: ignore[override]
        texts, targets = lay_out(batch, self._vectors)
        return tf.nest.map_structure(tf.constant, (*end_to_end(texts), targets))

    def encode(self, words: tf.Tensor, lengths: tf.Tensor, targets: NameTargets) -> tuple:
        return [reader.features(words, lengths) for reader in (self._student, self._teacher) if reader], targets

    def loss(self, features: Any, targets: NameTargets, seed: tf.Tensor) -> tf.Tensor:
        student = self._student(features[0], targets.vectors, seed)
        teacher = self._teacher(features[1], targets.vectors, None) if self._teacher else None
        return tf.reduce_sum(names_losses(student, teacher, targets))
