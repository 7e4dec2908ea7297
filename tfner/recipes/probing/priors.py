"""What a linear head starts from before it sees an example: the names of its types, and an earlier model's head.

A head is one array here, float32[size + 1, tags], whose last row is the bias.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import scipy

from tfner.core.messages import UserError, listed, log, warn_ignored
from tfner.core.settings import Options, option
from tfner.pretrained.source import open_name_encoder
from tfner.pretrained.type_names import SavedNamesHead, spell_out
from tfner.recipes.base import Job
from tfner.tagging.tagger import Tagger

if TYPE_CHECKING:
    from tfner.chain import TagSet

_FEW_MENTIONS = 2.5  # For each type. With more, the names weigh less than the examples.
_PRIOR_MENTIONS = 2  # A name is believed as if it had already fitted this many.
_USELESS, _TELLING = 0.6, 0.85  # How well a name must rank its own examples to count at all, and to count in full.


class NameOptions(Options):
    """The names of the types."""

    name_weight: float | None = option(
        None,
        "Weight of the types' names beside the examples; 0 ignores them. Default: less as the examples grow.",
        least=0,
        most=2,
        needs=("a head that starts from a probe", lambda s: s.get("head_start", "probe") == "probe"),
    )


class Prior(NamedTuple):
    tags: "TagSet"
    earlier: np.ndarray  # The head that is extended, or zeros. Its new types have the weights of O.
    names: np.ndarray  # What the names alone add to that for each new type.
    name_weight: float | None
    is_labelled: np.ndarray  # bool[tags]: O, and the tags of the types that the examples label.
    is_new: np.ndarray  # bool[tags]: those that the earlier head lacks.

    def head(self, states: np.ndarray, gold: np.ndarray) -> np.ndarray:
        """Returns the head to start from, given the examples' states and tags. A type with none has only its name."""
        types = self.tags.type_ids
        weight = self.name_weight
        if weight is None:
            mentions = np.sum(self.tags.allowed_first[gold] & (gold > 0)) / max(len(set(types[gold]) - {-1}), 1)
            weight = min((_FEW_MENTIONS / max(mentions, 1)) ** (1 / 3), 1.0)
        weights = np.where(self.is_labelled, weight * self.trust(states, gold)[types], 1)
        return self.earlier + self.names * weights.astype(np.float32)

    def trust(self, states: np.ndarray, gold: np.ndarray) -> np.ndarray:
        """Returns float[types], from 0 to 1: whether each name fits its examples, which it has not learned from.

        A fitting name ranks their words above the words outside entities, and above those of the other types.
        """
        logits, types = logits_of(self.names, states), self.tags.type_ids
        of_words, ranks = types[gold], np.ones(len(self.tags.types))
        for index in set(of_words) - {-1}:
            scores = scipy.special.logsumexp(logits[:, types == index], axis=1)
            for others in (of_words < 0, (of_words >= 0) & (of_words != index)):
                if others.any():
                    beaten = np.searchsorted(np.sort(scores[others]), scores[of_words == index])
                    ranks[index] = min(ranks[index], beaten.mean() / others.sum())
        mentions = np.bincount(of_words[self.tags.allowed_first[gold] & (gold > 0)], minlength=len(ranks))
        ranks = (mentions * ranks + _PRIOR_MENTIONS) / (mentions + _PRIOR_MENTIONS)
        return np.clip((ranks - _USELESS) / (_TELLING - _USELESS), 0, 1)

    def report(self, states: np.ndarray, gold: np.ndarray) -> None:
        has_name = self.names[:, 1 : 1 + len(self.tags.types)].any(axis=0)
        if useless := list(np.compress(has_name & (self.trust(states, gold) == 0), self.tags.types)):
            log.info(f"These names do not fit their examples, and are not used: {listed(useless)}. Try --types.")


def logits_of(head: np.ndarray, states: np.ndarray) -> np.ndarray:
    return states @ head[:-1] + head[-1]


def open_prior(job: Job, tagger: Tagger, earlier: Tagger | None = None) -> Prior:
    """Returns the prior of a tagger's new head. The job keeps it, as reading the names takes a second or two."""
    if job.prior is not None:
        return job.prior
    tags, data, weight = tagger.network.tags, job.data, NameOptions.pick(job.settings).name_weight
    start, is_new = np.zeros((tagger.network.encoder.size + 1, len(tags)), np.float32), np.ones(len(tags), bool)
    if earlier:
        places = {name: place for place, name in enumerate(earlier.network.tags.names)}
        start = np.vstack([part.numpy() for part in earlier.network.head.weights])
        start, is_new = start[:, [places.get(name, 0) for name in tags.names]], ~np.isin(tags.names, list(places))
    names, saved = np.zeros_like(start), data.names_head if _fits(data.names_head, tagger) else None
    is_labelled = np.isin(tags.type_ids, [-1, *map(tags.types.index, data.examples.labelled_types)])
    only_named = {tags.types[index] for index in tags.type_ids[is_new & ~is_labelled]}
    if only_named and (not saved or weight == 0):
        raise UserError(
            f"--types: this run cannot read names, and these types have no example: {listed(only_named)}. "
            "Add examples, or leave out any --head_layers, --name_weight or --extend."
        )
    if saved and weight != 0 and is_new.any():
        names = _fold(saved, [data.descriptions.get(label, [label])[0] for label in tags.types], tags) * is_new
    elif not saved:
        for flag in ["name_weight"] * bool(weight) + ["types"] * bool(data.descriptions):
            warn_ignored(flag, "names need a packaged encoder, or one pre-trained with them, and its --head_layers")
    job.prior = Prior(tags, start, names, weight, is_labelled, is_new)
    return job.prior


def _fits(saved: SavedNamesHead | None, tagger: Tagger) -> bool:
    """Returns whether the head can read this encoder. That of an older `default` was not pre-trained with names."""
    encoder = tagger.network.encoder
    if saved is None or len(saved.weights["projection"]) != encoder.size:
        return False
    return "lowers_capitals" in encoder.to_files().vocabulary


def _fold(saved: SavedNamesHead, names: list[str], tags: "TagSet") -> np.ndarray:
    """Returns the head that the names give, with each tag's weights relative to those of O."""
    from tfner.models.names_head import NamesHead, embed_names

    vectors = embed_names(open_name_encoder(saved.name_encoder), list(map(spell_out, names)))
    head = np.vstack(NamesHead(saved.weights).fold_for(vectors, tags))
    return head - head[:, :1]
