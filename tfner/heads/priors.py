"""What a linear head starts from before it sees an example: the names of its types, and an earlier model's head.

A head is one matrix here, float32[size + 1, tags], whose last row is the bias.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import scipy

from tfner.chain import TagSet
from tfner.core.messages import listed, log
from tfner.heads.names import NamesHead
from tfner.heads.tags import LinearHead, tags_of

_FEW_MENTIONS = 2.5  # For each type. With more, the names weigh less than the examples.
_PRIOR_MENTIONS = 2  # A name is believed as if it had already fitted this many.
_USELESS = 0.6  # A name that ranks its own examples no better than this does not count.
_TELLING = 0.85  # One that ranks them this well counts in full.
_NAMES_ALONE_BIAS = -0.5  # On O. A name that pre-training did not have scores too low.


class Prior(NamedTuple):
    tags: TagSet
    earlier: np.ndarray  # The head that is extended, or zeros. Its new types have the weights of O.
    names: np.ndarray  # What the names alone add to that for each new type.
    name_weight: float | None
    is_labelled: np.ndarray  # bool[tags]: O, and the tags of the types that the examples label.
    is_new: np.ndarray  # bool[tags]: those that the earlier head lacks.

    @classmethod
    def of(cls, head: LinearHead, labelled_types: Iterable[str], earlier: LinearHead | None) -> "Prior":
        """Returns the prior of a new head, without names."""
        tags = head.tags
        start = np.zeros((head.kernel.shape[0] + 1, len(tags)), np.float32)
        places = {}
        if earlier:
            places = {name: place for place, name in enumerate(earlier.tags.names)}
            start = np.vstack([earlier.kernel, earlier.bias])[:, [places.get(name, 0) for name in tags.names]]
        is_new = ~np.isin(tags.names, list(places))
        return cls(tags, start, np.zeros_like(start), None, tags_of(tags, frozenset(labelled_types)), is_new)

    def with_names(self, head: NamesHead, vectors: np.ndarray, prototypes: np.ndarray, weight: float | None) -> "Prior":
        """Adds each type's name, and the weights of its values' prototype, which are float32[size + 1, types].

        Each tag's weights are relative to those of O.
        """
        matrix = head.fold_for(vectors, self.tags)
        matrix[:, 1:] += prototypes[:, self.tags.type_ids[1:]]
        return self._replace(names=(matrix - matrix[:, :1]) * self.is_new, name_weight=weight)

    def names_alone(self) -> np.ndarray:
        """Returns the head for no examples."""
        matrix = self.names.copy()
        matrix[-1, 0] += _NAMES_ALONE_BIAS
        return matrix

    def mentions(self, gold: np.ndarray) -> np.ndarray:
        """Returns int[types]: how many entities of each type start among these tags."""
        starts = gold[self.tags.allowed_first[gold] & (gold > 0)]
        return np.bincount(self.tags.type_ids[starts], minlength=len(self.tags.types))

    def head(self, states: np.ndarray, gold: np.ndarray) -> np.ndarray:
        """Returns the head to start from, given the examples' states and tags. A type with none has only its name."""
        types = self.tags.type_ids
        weight = self.name_weight
        if weight is None:
            mentions = self.mentions(gold).sum() / max(len(set(types[gold]) - {-1}), 1)
            weight = min((_FEW_MENTIONS / max(mentions, 1)) ** (1 / 3), 1.0)
        weights = np.where(self.is_labelled, weight * self.trust(states, gold)[types], 1)
        return self.earlier + self.names * weights.astype(np.float32)

    def trust(self, states: np.ndarray, gold: np.ndarray) -> np.ndarray:
        """Returns float[types], from 0 to 1: whether each name fits its examples, which it has not learned from.

        A fitting name ranks their words above the words outside entities, and above those of the other types.
        """
        logits = logits_of(self.names, states)
        types = self.tags.type_ids
        of_words = types[gold]
        ranks = np.ones(len(self.tags.types))
        for index in set(of_words) - {-1}:
            scores = scipy.special.logsumexp(logits[:, types == index], axis=1)
            for others in (of_words < 0, (of_words >= 0) & (of_words != index)):
                if others.any():
                    beaten = np.searchsorted(np.sort(scores[others]), scores[of_words == index])
                    ranks[index] = min(ranks[index], beaten.mean() / others.sum())
        mentions = self.mentions(gold)
        ranks = (mentions * ranks + _PRIOR_MENTIONS) / (mentions + _PRIOR_MENTIONS)
        return np.clip((ranks - _USELESS) / (_TELLING - _USELESS), 0, 1)

    def report(self, states: np.ndarray, gold: np.ndarray) -> None:
        has_name = self.names[:, 1 : 1 + len(self.tags.types)].any(axis=0)
        useless = list(np.compress(has_name & (self.trust(states, gold) == 0), self.tags.types))
        if useless:
            log.info(f"These names do not fit their examples, and are not used: {listed(useless)}. Try --types.")


def logits_of(head: np.ndarray, states: np.ndarray) -> np.ndarray:
    return states @ head[:-1] + head[-1]
