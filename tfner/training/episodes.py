"""The objective that trains an encoder for a prototype head (Huang et al., section 3.1)."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfner.core.settings import Settings
from tfner.models.network import Network
from tfner.training.batching import augment, shuffled
from tfner.training.examples import Example
from tfner.training.objectives import FLAG_SPEC, Batch, Corpora, Objective, TargetRow, sum_over_devices
from tfner.training.options import EpisodeOptions


class Episodes(Objective):
    """Each step is an episode from one corpus: its support sentences make prototypes, which tag its query sentences."""

    saves_memory = True
    is_cross_entropy = False  # Distances have no fixed scale.

    def __init__(self, network: Network, settings: Settings, corpora: Corpora) -> None:
        super().__init__(network, settings, (network.head.target_specs, FLAG_SPEC))  # The flag marks the support.
        self._corpora = corpora

    def batches(self, epoch: int) -> list[Batch]:
        random = np.random.default_rng([self.settings["seed"], epoch, 1])
        corpora = (augment(corpus.tokenisations, self.settings, random) for corpus in self._corpora(epoch))
        episodes = [episode for examples in corpora for episode in self._draw(examples, random)]
        return shuffled(episodes, [self.settings["seed"], epoch])

    def loss(self, features: Any, targets: tuple, seed: tf.Tensor) -> tf.Tensor:
        gold, is_support = targets
        states = tf.reshape(self.network.encoder(features, seed=seed), [-1, self.network.encoder.size])
        is_word = tf.sequence_mask(features.lengths, tf.shape(is_support)[1])
        masks = (tf.reshape(is_word & mask, [-1]) for mask in (is_support, ~is_support))
        return self.head.episode_loss(states, gold, *masks, sum_over_devices)

    def _draw(self, examples: Sequence[Example], random: np.random.Generator) -> Iterator[Batch]:
        """Draws episodes that read about as many sentences as there are. Other types than an episode's are left out."""
        options = EpisodeOptions.pick(self.settings)
        by_type: dict[str, list[Example]] = {}
        for example in examples:
            for label in dict.fromkeys(span.label for span in example.spans):
                by_type.setdefault(label, []).append(example)
        width = min(options.episode_types, len(by_type))
        depth = options.episode_support + options.episode_queries
        for _ in range(math.ceil(len(examples) / (width * depth)) if by_type else 0):
            types = [list(by_type)[index] for index in random.choice(len(by_type), width, replace=False)]
            support = []
            queries = []
            for pool in map(by_type.__getitem__, types):
                drawn = [pool[index] for index in random.choice(len(pool), min(depth, len(pool)), replace=False)]
                cut = max(len(drawn) * options.episode_support // depth, 1)  # A rare type keeps the proportion.
                support += drawn[:cut]
                queries += drawn[cut:] or drawn
            rows = []
            for index, (words, spans, _) in enumerate(support + queries):
                gold = self.head.targets([span for span in spans if span.label in types], len(words), frozenset(types))
                rows.append(TargetRow(words, (gold, np.full(len(words), index < len(support)))))
            yield rows
