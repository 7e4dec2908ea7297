"""The objectives that the training loop can minimise. Each one makes an epoch's batches, and gives a batch's loss."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfner.core.settings import Settings
from tfner.models.network import Network
from tfner.tagging.predictions import end_to_end
from tfner.text.batches import ROW_SPECS, pad_rows
from tfner.training.batching import epoch_batches, shuffled
from tfner.training.examples import Example, Examples, Tokenisations

_MAX_UNLABELED_RATIO = 8  # A step of self-training has at most this many times --batch_size unlabelled sentences.
FLAG_SPEC = tf.TensorSpec([None], tf.bool)

Corpora = Callable[[int], Sequence[Examples]]  # Gives the corpora that an epoch reads. No two of them share a type.


class TargetRow(NamedTuple):
    """A sentence of a batch. `targets` are the objective's own nested arrays, each with an entry for each word."""

    words: list[str]
    targets: Any


Batch = Sequence[TargetRow]


class Objective:
    """A subclass implements `batches` and `loss`, and describes each array of its targets by a `tf.TensorSpec`."""

    saves_memory = False  # Whether a batch must run in one pass however large it is, so that memory comes before speed.
    is_cross_entropy = True  # Whether the loss is only that, so that the loss of guessing is known.

    def __init__(self, network: Network, settings: Settings, target_specs: Any) -> None:
        self.network = network
        self.head = network.head  # The head that is trained.
        self.settings = settings
        self.input_specs = (*ROW_SPECS, target_specs)

    def batches(self, epoch: int) -> list[Batch]:
        """Returns one batch for each step. The seed and the epoch alone decide them."""
        raise NotImplementedError

    def loss(self, features: Any, targets: Any, seed: tf.Tensor) -> tf.Tensor:
        """Returns the loss, summed over the words. Each of the `targets` is padded to [batch, time, ...]."""
        raise NotImplementedError

    def inputs(self, batch: Batch) -> tuple:
        """Lays a batch's rows end to end, as the arguments of `encode`."""
        targets = tf.nest.map_structure(
            lambda spec, *arrays: tf.constant(np.concatenate(arrays), spec.dtype),
            self.input_specs[2],
            *(row.targets for row in batch),
        )
        return *map(tf.constant, end_to_end([row.words for row in batch])), targets

    def encode(self, words: tf.Tensor, lengths: tf.Tensor, targets: Any) -> tuple:
        """Returns the arguments of `loss`. It uses the featurizer that tagging uses."""
        features = self.network.encoder.featurizer.encode(words, lengths)
        return features, tf.nest.map_structure(lambda values: pad_rows(values, lengths), targets)

    def parts(self, batch: Batch, devices: int = 1) -> list[Batch]:
        """Cuts a batch into parts that fit in the devices' memory."""
        cuts = [] if self.saves_memory else self.network.encoder.split_batch([row.words for row in batch], devices)
        return [batch[start:end] for start, end in itertools.pairwise([0, *cuts, len(batch)])]

    def _example_batches(self, records: Sequence[Tokenisations], epoch: int) -> list[list[Example]]:
        return epoch_batches(records, self.settings, epoch, padded=self.network.encoder.pads_batches)


class Supervised(Objective):
    """The head's loss on the labels. With several corpora, a word chooses only among the types of its own corpus."""

    def __init__(self, network: Network, settings: Settings, corpora: Corpora) -> None:
        super().__init__(network, settings, network.head.target_specs)
        self._corpora = corpora

    def batches(self, epoch: int) -> list[Batch]:
        corpora = self._corpora(epoch)
        batches: list[Batch] = []
        for corpus in corpora:
            types = frozenset(corpus.types)
            for batch in self._example_batches(corpus.tokenisations, epoch):
                batches.append([TargetRow(e.words, self.head.targets(e.spans, len(e.words), types)) for e in batch])
        return shuffled(batches, [self.settings["seed"], epoch]) if len(corpora) > 1 else batches

    def loss(self, features: Any, targets: Any, seed: tf.Tensor) -> tf.Tensor:
        return self.head.loss(self.network(features, seed=seed), targets, features.lengths)


class SoftLabels(Objective):
    """The head's loss on the soft labels that every example has."""

    def __init__(self, network: Network, settings: Settings, examples: Sequence[Example]) -> None:
        super().__init__(network, settings, tf.TensorSpec([None, network.head.width]))
        self._records = [Tokenisations([example], [example]) for example in examples]

    def batches(self, epoch: int) -> list[Batch]:
        batches = self._example_batches(self._records, epoch)
        return [[TargetRow(example.words, example.soft_labels) for example in batch] for batch in batches]

    def loss(self, features: Any, targets: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        return self.head.soft_loss(self.network(features, seed=seed), targets, features.lengths)


class MixedLabels(Objective):
    """Equation 6 of Huang et al.: the mean loss on labelled sentences, plus λ times that on a teacher's soft labels.

    Every step has both kinds. The planned `epochs` read each unlabelled sentence once, or as often as it takes to keep
    up with the labelled ones. Those in turn are repeated if a step would otherwise hold too many unlabelled ones.
    """

    def __init__(
        self, network: Network, settings: Settings, labelled: Examples, unlabeled: Sequence[Example], epochs: int
    ) -> None:
        # A word has the head's own targets, whether those count, and its soft labels times their weight in the loss.
        specs = (network.head.target_specs, FLAG_SPEC, tf.TensorSpec([None, network.head.width]))
        super().__init__(network, settings, specs)
        self._labelled = labelled
        self._types = frozenset(labelled.types)
        self._unlabeled = shuffled(unlabeled, [settings["seed"]])
        self._per_epoch = max(math.ceil(len(unlabeled) / epochs), len(labelled.as_tokenised))

    def batches(self, epoch: int) -> list[Batch]:
        labelled = self._example_batches(self._labelled.tokenisations, epoch)
        steps = max(len(labelled), math.ceil(self._per_epoch / (_MAX_UNLABELED_RATIO * self.settings["batch_size"])))
        chosen = (np.arange(self._per_epoch) + epoch * self._per_epoch) % len(self._unlabeled)
        # Over an epoch, the unlabelled sentences together weigh λ times as much as the labelled ones.
        weight = self.settings["unlabeled_weight"] * len(self._labelled.as_tokenised) * steps / len(labelled)
        batches: list[Batch] = []
        for gold, indices in zip(itertools.cycle(labelled), np.array_split(chosen, steps)):
            examples = [*gold, *(self._unlabeled[index] for index in indices)]
            batches.append([self._row(example, weight / self._per_epoch) for example in examples])
        return batches

    def _row(self, example: Example, weight: float) -> TargetRow:
        words, spans, soft_labels = example
        size = len(words)
        weighted = np.zeros((size, self.head.width), np.float32)
        if soft_labels is not None:
            weighted = weight * soft_labels.astype(np.float32)
        gold = self.head.targets(spans, size, self._types)
        return TargetRow(words, (gold, np.full(size, soft_labels is None), weighted))

    def loss(self, features: Any, targets: tuple, seed: tf.Tensor) -> tf.Tensor:
        gold, is_labelled, soft_labels = targets
        outputs = self.network(features, seed=seed)
        soft = self.head.soft_loss(outputs, soft_labels, features.lengths)
        return self.head.loss(outputs, gold, tf.where(is_labelled[:, 0], features.lengths, 0)) + soft


def sum_over_devices(tensors: Any) -> Any:
    """Sums a tensor, or each of several, over the devices that share a batch. Gradients flow through the sum."""
    context = tf.distribute.get_replica_context()
    return context.all_reduce("SUM", tensors) if context.num_replicas_in_sync > 1 else tensors
