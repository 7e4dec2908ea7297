"""The objective of pre-training with names, as tfner's training loop runs it."""

import random
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfner.core.settings import Settings
from tfner.models.network import Network
from tfner.text.batches import Featurizer
from tfner.training.names.losses import Reader, names_losses
from tfner.training.names.tasks import TASKS, NamedRow, Names, NameTargets, lay_out, make_task
from tfner.training.objectives import FLAG_SPEC, TAG_SPEC, Corpora, Objective


class NamedTypes(Objective):
    """Each word chooses among the names that its task offers. The network's head is a `NamesHead`."""

    saves_memory = True  # A word's loss depends on the others in its batch.
    is_cross_entropy = False

    def __init__(
        self, network: Network, settings: Settings, corpora: Corpora, names: Names, teacher: Reader | None
    ) -> None:
        table = tf.TensorSpec([None, None], tf.bool)
        super().__init__(network, settings, NameTargets(TAG_SPEC, table, TAG_SPEC, TAG_SPEC, FLAG_SPEC, TAG_SPEC))
        self._corpora, self._names = corpora, names
        self._readers = [Reader(network.encoder, network.head), *([teacher] if teacher else [])]

    def batches(self, epoch: int) -> list[Any]:
        draws, size = random.Random(f"{self.settings['seed']} {epoch}"), -(-self.settings["batch_size"] // TASKS)
        tasks = []
        for corpus in self._corpora(epoch):
            examples = draws.sample(corpus.as_tokenised, len(corpus.as_tokenised))
            for start in range(0, len(examples), size):
                tasks.append(make_task(examples[start : start + size], corpus.types, self._names, draws))
        draws.shuffle(tasks)
        return [[row for task in tasks[start : start + TASKS] for row in task] for start in range(0, len(tasks), TASKS)]

    def inputs(self, batch: Sequence[NamedRow]) -> tuple:  # type: ignore[override]
        texts, targets = lay_out(batch)
        words = tf.constant([word for text in texts for word in text])
        return words, tf.constant(list(map(len, texts))), NameTargets(*map(tf.constant, targets))

    def encode(self, words: tf.Tensor, lengths: tf.Tensor, targets: NameTargets) -> tuple:
        return [_in_one_row(reader.encoder.featurizer, words, lengths) for reader in self._readers], targets

    def loss(self, features: Any, targets: NameTargets, seed: tf.Tensor) -> tf.Tensor:
        vectors = tf.gather(self._names.vectors, targets.names)
        student, *teacher = (
            reader(own, vectors, dropout)
            for reader, own, dropout in zip(self._readers, features, (seed, None), strict=False)
        )
        return tf.reduce_sum(names_losses(student, teacher[0] if teacher else None, targets))


def _in_one_row(featurizer: Featurizer, words: tf.Tensor, lengths: tf.Tensor) -> Any:
    """Returns features for which the encoder gives the states of all words end to end."""
    features = featurizer.encode(words, lengths)
    return features._replace(firsts=tf.boolean_mask(features.firsts, tf.sequence_mask(lengths))[None])
