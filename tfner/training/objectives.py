"""The objectives that the training loop can minimise. Each one makes an epoch's batches, and gives a batch's loss."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfner.core.settings import Settings
from tfner.models.heads import ABSENT
from tfner.models.network import Network
from tfner.text.batches import ROW_SPECS, pad_rows
from tfner.training.batching import epoch_batches, shuffled
from tfner.training.examples import Example, Examples, Tokenisations

_MAX_UNLABELED_RATIO = 8  # A step of self-training has at most this many times --batch_size unlabelled sentences.
TAG_SPEC, FLAG_SPEC = tf.TensorSpec([None], tf.int32), tf.TensorSpec([None], tf.bool)

Corpora = Callable[[int], Sequence[Examples]]  # Gives the corpora that an epoch reads. No two of them share a type.


class Row(NamedTuple):
    """A sentence of a batch. `targets` is the objective's own named tuple of arrays, with an entry for each word."""

    words: list[str]
    targets: Any


Batch = Sequence[Row]


class Objective:
    """A subclass implements `batches` and `loss`, and describes its targets by a named tuple of `tf.TensorSpec`."""

    saves_memory = False  # Whether a batch must run in one pass however large it is, so that memory comes before speed.
    is_cross_entropy = True  # Whether the loss is only that, so that the loss of guessing is known.

    def __init__(self, network: Network, settings: Settings, target_specs: Any) -> None:
        self.network, self.settings = network, settings
        self.input_specs = (*ROW_SPECS, target_specs)

    def batches(self, epoch: int) -> list[Batch]:
        """Returns one batch for each step. The seed and the epoch alone decide them."""
        raise NotImplementedError

    def loss(self, features: Any, targets: Any, seed: tf.Tensor) -> tf.Tensor:
        """Returns the loss, summed over the words. Each of the `targets` is padded to [batch, time, ...]."""
        raise NotImplementedError

    def inputs(self, batch: Batch) -> tuple:
        """Lays a batch's rows end to end, as the arguments of `encode`."""
        words = tf.constant([word for row in batch for word in row.words])
        columns = zip(zip(*(row.targets for row in batch), strict=True), self.input_specs[2], strict=True)
        targets = (tf.constant(np.concatenate(arrays), spec.dtype) for arrays, spec in columns)
        return words, tf.constant([len(row.words) for row in batch]), self.input_specs[2]._make(targets)

    def encode(self, words: tf.Tensor, lengths: tf.Tensor, targets: Any) -> tuple:
        """Returns the arguments of `loss`. It uses the featurizer that tagging uses."""
        features = self.network.encoder.featurizer.encode(words, lengths)
        return features, tf.nest.map_structure(lambda values: pad_rows(values, lengths), targets)

    def parts(self, batch: Batch, devices: int = 1) -> list[Batch]:
        """Cuts a batch into parts that fit in the devices' memory."""
        cuts = [] if self.saves_memory else self.network.encoder.split_batch([row.words for row in batch], devices)
        return [batch[start:end] for start, end in itertools.pairwise([0, *cuts, len(batch)])]

    def _gold_tags(self, example: Example) -> list[int]:
        return self.network.tags.encode(example.spans, len(example.words))

    def _example_batches(self, records: Sequence[Tokenisations], epoch: int) -> list[list[Example]]:
        return epoch_batches(records, self.settings, epoch, padded=self.network.encoder.pads_batches)


class GoldTargets(NamedTuple):
    tags: Any
    allowed: Any  # bool[words, tags]: the tags of the word's own corpus.


class Supervised(Objective):
    """The decoder's loss on gold tags. With several corpora, a word chooses only among the tags of its own corpus."""

    def __init__(self, network: Network, settings: Settings, corpora: Corpora) -> None:
        super().__init__(network, settings, GoldTargets(TAG_SPEC, tf.TensorSpec([None, len(network.tags)], tf.bool)))
        self._corpora = corpora

    def batches(self, epoch: int) -> list[Batch]:
        tags, corpora = self.network.tags, self._corpora(epoch)
        batches: list[Batch] = []
        for corpus in corpora:
            allowed = np.isin(tags.type_ids, [-1, *map(tags.types.index, corpus.types)])
            for examples in self._example_batches(corpus.tokenisations, epoch):
                masks = np.broadcast_to(allowed, (max(len(example.words) for example in examples), len(tags)))
                batches.append([Row(e.words, GoldTargets(self._gold_tags(e), masks[: len(e.words)])) for e in examples])
        return shuffled(batches, [self.settings["seed"], epoch]) if len(corpora) > 1 else batches

    def loss(self, features: Any, targets: GoldTargets, seed: tf.Tensor) -> tf.Tensor:
        logits = tf.where(targets.allowed, self.network(features, seed=seed), ABSENT)
        return self.network.decoder.total_loss(logits, targets.tags, features.lengths)


class SoftTargets(NamedTuple):
    probabilities: Any  # float[words, tags]


class Distillation(Objective):
    """The cross-entropy with the soft labels that every example has."""

    def __init__(self, network: Network, settings: Settings, examples: Sequence[Example]) -> None:
        super().__init__(network, settings, SoftTargets(tf.TensorSpec([None, len(network.tags)])))
        self._records = [Tokenisations([example], [example]) for example in examples]

    def batches(self, epoch: int) -> list[Batch]:
        batches = self._example_batches(self._records, epoch)
        return [[Row(example.words, SoftTargets(example.soft_labels)) for example in batch] for batch in batches]

    def loss(self, features: Any, targets: SoftTargets, seed: tf.Tensor) -> tf.Tensor:
        return _soft_loss(self.network(features, seed=seed), targets.probabilities, features.lengths)


class MixedTargets(NamedTuple):
    tags: Any
    is_labelled: Any
    probabilities: Any  # float[words, tags]: an unlabelled word's soft labels, times their weight in the loss.


class SelfTraining(Objective):
    """Equation 6 of Huang et al.: the mean loss on labelled sentences, plus λ times that on a teacher's soft labels.

    Every step has both kinds. The planned `epochs` read each unlabelled sentence once, or as often as it takes to keep
    up with the labelled ones. Those in turn are repeated if a step would otherwise hold too many unlabelled ones.
    """

    def __init__(
        self, network: Network, settings: Settings, labelled: Examples, unlabeled: Sequence[Example], epochs: int
    ) -> None:
        super().__init__(network, settings, MixedTargets(TAG_SPEC, FLAG_SPEC, tf.TensorSpec([None, len(network.tags)])))
        self._labelled, self._unlabeled = labelled, shuffled(unlabeled, [settings["seed"]])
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

    def _row(self, example: Example, weight: float) -> Row:
        words, _, soft_labels = example
        no_labels = np.zeros((len(words), len(self.network.tags)), np.float32)
        weighted = no_labels if soft_labels is None else weight * soft_labels.astype(np.float32)
        return Row(words, MixedTargets(self._gold_tags(example), [soft_labels is None] * len(words), weighted))

    def loss(self, features: Any, targets: MixedTargets, seed: tf.Tensor) -> tf.Tensor:
        logits, lengths = self.network(features, seed=seed), features.lengths
        soft = _soft_loss(logits, targets.probabilities, lengths)
        labelled_lengths = tf.where(targets.is_labelled[:, 0], lengths, 0)
        return self.network.decoder.total_loss(logits, targets.tags, labelled_lengths) + soft


def _soft_loss(logits: tf.Tensor, targets: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    is_word = tf.sequence_mask(lengths, tf.shape(logits)[1])[:, :, None]
    return -tf.reduce_sum(tf.where(is_word, targets, 0.0) * tf.nn.log_softmax(logits))


def sum_over_devices(tensors: list[tf.Tensor]) -> list[tf.Tensor]:
    """Sums each tensor over the devices that share a batch. Gradients flow through the sum."""
    context = tf.distribute.get_replica_context()
    return context.all_reduce("SUM", tensors) if context.num_replicas_in_sync > 1 else tensors
