"""What the one loop can minimise. An objective says what each step sees, and gives the loss of a batch."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfner.models.heads import ABSENT
from tfner.models.network import Network
from tfner.text.pieces import Pieces
from tfner.text.vocabulary import pad_rows
from tfner.training.examples import Example, Examples
from tfner.training.options import TrainOptions

_PIECES_AT_ONCE = 1024  # A transformer's larger batches are split, and their gradients summed.
_MOST_UNLABELED = 8  # Times --batch_size, in one step.

Corpora = Callable[[int], Sequence[Examples]]  # What an epoch reads. No two corpora share a type.


class Batch(NamedTuple):
    """One pass through the network: its rows, and the arrays that `Objective.extras` describes."""

    examples: Sequence[Example]
    extras: tuple[Any, ...] = ()


class Objective:
    """Subclasses give `steps` and `loss`."""

    extras: tuple[tf.TensorSpec, ...] = ()

    def __init__(self, network: Network) -> None:
        self.network = network

    @functools.cached_property
    def encode(self) -> Any:
        """The tagger's own text pipeline, from words, gold tags, lengths and extras to the arguments of `loss`."""
        vocabulary = self.network.vocabulary
        return tf.function(
            lambda words, gold, lengths, *extras: (vocabulary.encode(words, lengths), pad_rows(gold, lengths), *extras),
            autograph=False,
        ).get_concrete_function(
            *(tf.TensorSpec([None], kind) for kind in (tf.string, tf.int32, tf.int32)), *self.extras
        )

    def tensors(self, batch: Batch) -> tuple:
        """The arguments of `loss`."""
        examples, tags = batch.examples, self.network.tags
        return self.encode(
            tf.constant([word for example in examples for word in example.words]),
            tf.constant([tag for words, spans in examples for tag in tags.encode(spans, len(words))]),
            tf.constant([len(example.words) for example in examples]),
            *map(tf.constant, batch.extras),
        )

    def steps(self, epoch: int) -> list[list[Batch]]:
        """The batches of each step. The seed and the epoch alone decide them."""
        raise NotImplementedError

    def loss(self, features: Any, gold: tf.Tensor, *extras: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        """Summed over the batch's words. `gold` is int32[batch, time]."""
        raise NotImplementedError

    def slices(self, examples: Sequence[Example]) -> Iterator[slice]:
        """Runs of examples that fit in memory together."""
        first = total = 0
        vocabulary = self.network.vocabulary
        for index, size in enumerate(
            vocabulary.count([e.words for e in examples]) if isinstance(vocabulary, Pieces) else ()
        ):
            if total and total + size > _PIECES_AT_ONCE:
                yield slice(first, index)
                first, total = index, 0
            total += size
        yield slice(first, len(examples))


class Supervised(Objective):
    """The decoder's own loss on gold tags. With several corpora, a word chooses among its own corpus's tags alone."""

    extras = (tf.TensorSpec([None], tf.bool),)

    def __init__(self, network: Network, corpora: Corpora, seed: int) -> None:
        super().__init__(network)
        self._corpora, self._seed = corpora, seed

    def steps(self, epoch: int) -> list[list[Batch]]:
        tags, corpora, steps = self.network.tags, self._corpora(epoch), []
        for examples in corpora:
            allowed = np.isin(tags.type_ids, [-1, *map(tags.types.index, examples.types)])
            batches = examples.batches(epoch, padded=not self.network.options.is_transformer)
            steps += [[Batch(batch[part], (allowed,)) for part in self.slices(batch)] for batch in batches]
        return shuffled(steps, [self._seed, epoch]) if len(corpora) > 1 else steps

    def loss(self, features: Any, gold: tf.Tensor, *extras: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        logits = tf.where(extras[0], self.network(features, seed=seed), ABSENT)
        return self.network.decoder.total_loss(logits, gold, features.lengths)


class SelfTraining(Objective):
    """Equation 6 of Huang et al.: the mean loss on labelled sentences, plus λ times that on a teacher's soft labels.

    Every step has both kinds. A run reads each unlabelled sentence once, or as often as it takes to keep up with the
    labelled ones; these in turn are repeated if a step would otherwise hold too many unlabelled ones.

    Args:
        network: The student.
        labelled: The teacher's own data.
        unlabeled: Sentences without spans.
        soft: For each of them, float[words, tags].
        options: The seed, the batch's size and λ.
        epochs: How many the run plans.
    """

    def __init__(
        self,
        network: Network,
        labelled: Examples,
        unlabeled: Sequence[Example],
        soft: Sequence[np.ndarray],
        options: TrainOptions,
        epochs: int,
    ) -> None:
        super().__init__(network)
        self._labelled, self._unlabeled, self._soft, self._options = labelled, unlabeled, soft, options
        self._per_epoch = max(math.ceil(len(unlabeled) / epochs), len(labelled.own))
        self._order = np.random.default_rng(options.seed).permutation(len(unlabeled))
        self.extras = (tf.TensorSpec([None], tf.int32), tf.TensorSpec([None, len(network.tags)]))

    def steps(self, epoch: int) -> list[list[Batch]]:
        options, tags = self._options, len(self.network.tags)
        batches = self._labelled.batches(epoch, padded=not self.network.options.is_transformer)
        count = max(len(batches), math.ceil(self._per_epoch / (_MOST_UNLABELED * options.batch_size)))
        chosen = self._order.take(np.arange(self._per_epoch) + epoch * self._per_epoch, mode="wrap")
        # Over an epoch, the unlabelled sentences together weigh λ times as much as the labelled ones.
        weight = options.unlabeled_weight * len(self._labelled.own) * count / len(batches) / self._per_epoch
        steps = []
        for batch, indices in zip(itertools.cycle(batches), np.array_split(chosen, count)):
            rows = [*batch, *(self._unlabeled[index] for index in indices)]
            with_gold = np.array([len(example.words) for example in batch] + [0] * len(indices), np.int32)
            targets = [np.zeros((len(example.words), tags), np.float32) for example in batch]
            targets += [weight * self._soft[index].astype(np.float32) for index in indices]
            steps.append(
                [Batch(rows[part], (with_gold[part], np.concatenate(targets[part]))) for part in self.slices(rows)]
            )
        return steps

    def loss(self, features: Any, gold: tf.Tensor, *extras: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        with_gold, targets = extras
        logits = self.network(features, seed=seed)
        soft = -tf.reduce_sum(pad_rows(targets, features.lengths) * tf.nn.log_softmax(logits))
        return self.network.decoder.total_loss(logits, gold, with_gold) + soft


def shuffled(items: Sequence[Any], seed: Sequence[int]) -> list[Any]:
    return [items[index] for index in np.random.default_rng(seed).permutation(len(items))]
