"""The probe's solver: L2-regularised logistic regression on a frozen encoder's output."""

from typing import TYPE_CHECKING

import numpy as np
import scipy
import threadpoolctl

from tfner.core.messages import UserError
from tfner.recipes.base import Request
from tfner.recipes.probing.priors import Prior, logits_of
from tfner.tagging.predictions import Predictions
from tfner.tagging.tagger import Tagger
from tfner.training.examples import Examples

if TYPE_CHECKING:
    from tfner.chain import TagSet

_PRIOR_VARIANCE = 50.0  # Of a logit, roughly, for each of its three parts.
_TAG_SHARE = 0.25  # A tag's own part is smaller than those of its type and its prefix.
_PRIOR_WORDS = 10  # Each feature's variance is smoothed with this many words' worth of the typical variance.
MIN_MENTIONS = 5  # With fewer, a model finds only close likenesses of them.
_MAX_ITERATIONS = 60
_MAX_WORDS = 100_000  # Each word's vector takes 15 kB, and the solver holds three copies.


def check_probe(request: Request) -> None:
    if not request.model.encoder_kind.is_pretrained:
        encoder = request.model.encoder
        raise UserError(f"--encoder is {encoder!r}, but a probe needs a pre-trained transformer. Leave one flag out.")
    if request.words > _MAX_WORDS:
        raise UserError(
            f"--train has {request.words:,} words, and the probe's limit is {_MAX_WORDS:,}. Use --recipe=finetune."
        )


def encode_words(tagger: Tagger, examples: Examples) -> np.ndarray:
    """Returns float32[words, size]: the encoder's output for all of the examples' words."""
    rows = [passage.words for row in examples.passages for passage in row]
    starts = np.cumsum([0, *map(len, rows)])
    states = np.zeros((starts[-1], tagger.network.encoder.size), np.float32)
    for index, values in tagger.word_states(rows):
        states[starts[index] : starts[index + 1]] = values
    return states


def gold_tags(examples: Examples, tags: "TagSet") -> np.ndarray:
    """Returns int[words]: the tag of each of the examples' words."""
    passages = (passage for row in examples.passages for passage in row)
    return np.array([tag for words, spans, _ in passages for tag in tags.encode(spans, len(words))])


def record_sizes(examples: Examples) -> list[int]:
    """Counts the words that the encoder reads of each record."""
    return [sum(len(passage.words) for passage in row) for row in examples.passages]


def predict_from(tagger: Tagger, examples: Examples, logits: np.ndarray) -> Predictions:
    """Returns the predictions for the examples' records, given the logits of all of their words."""
    return tagger.predict(examples.records, np.split(logits, np.cumsum(record_sizes(examples))[:-1]))


def fit_head(tagger: Tagger, states: np.ndarray, gold: np.ndarray, prior: Prior) -> None:
    prior.report(states, gold)
    assign_head(tagger, fit_probe(states, gold, prior))


def assign_head(tagger: Tagger, head: np.ndarray) -> None:
    tagger.network.head.kernel.assign(head[:-1])
    tagger.network.head.bias.assign(head[-1])


def fit_probe(states: np.ndarray, gold: np.ndarray, prior: Prior) -> np.ndarray:
    """Returns the prior's head plus a change that is fitted to float32[words, size] and each word's tag.

    The change for a tag is the sum of three parts: its type's, its prefix's and its own. So B-X learns from I-X what
    an X is, and from B-Y how an entity starts, and a tag with no example still gets sensible weights. The types that
    the examples do not label count as one class with O, and keep their weights.
    """
    head, learned = prior.head(states, gold), np.flatnonzero(prior.is_labelled)
    offsets = merge_unlabelled(logits_of(head, states), prior)[:, learned]
    words, size = states.shape
    mean, variance = states.mean(axis=0), states.var(axis=0)
    variance = (words * variance + _PRIOR_WORDS * np.median(variance)) / (words + _PRIOR_WORDS) + 1e-4
    scale = 1 / np.sqrt(variance * size)
    features = np.pad(states, [(0, 0), (0, 1)], constant_values=1)
    features[:, :-1] -= mean
    features[:, :-1] *= scale

    with threadpoolctl.threadpool_limits(1):  # NumPy's and SciPy's thread pools would compete for the cores.
        mixing = _mixing(prior.tags, learned)
        solution = _solve(features, np.searchsorted(learned, gold), offsets, mixing)
    if np.sum(prior.tags.allowed_first[gold] & (gold > 0)) < MIN_MENTIONS and not head.any():
        solution[-1, 0] -= 1  # So few mentions cover little of their types, and O would take the rest.
    solution -= solution[:, :1].copy()
    kernel = solution[:-1] * scale[:, None]
    head[:, learned] += np.vstack([kernel, solution[-1] - mean @ kernel])
    return head


def merge_unlabelled(logits: np.ndarray, prior: Prior) -> np.ndarray:
    """Returns the logits as the examples are labelled: the tags of the types that they do not label are part of O."""
    merged = np.where(prior.is_labelled, logits, logits.min(axis=1, keepdims=True) - 1e3)
    merged[:, 0] = scipy.special.logsumexp(logits[:, [0, *np.flatnonzero(~prior.is_labelled)]], axis=1)
    return merged


def _solve(features: np.ndarray, gold: np.ndarray, offsets: np.ndarray, mixing: np.ndarray) -> np.ndarray:
    """Returns the weights, float32[features, tags], as L-BFGS finds them."""
    weights = np.bincount(gold)[gold] ** -0.75  # Rare tags weigh more: an exponent of -1 would balance the classes.
    weights = (weights / weights.mean()).astype(np.float32)[:, None]
    targets = weights * np.eye(len(mixing), dtype=np.float32)[gold]

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        parts = flat.reshape(-1, len(mixing)).astype(np.float32)
        log_probabilities = scipy.special.log_softmax(features @ (parts @ mixing) + offsets, axis=1)
        loss = flat @ flat / (2 * _PRIOR_VARIANCE) - np.sum(targets * log_probabilities, dtype=np.float64)
        gradient = features.T @ ((weights * np.exp(log_probabilities) - targets) @ mixing.T)
        return loss, gradient.ravel() + flat / _PRIOR_VARIANCE

    limits = {"maxiter": _MAX_ITERATIONS, "ftol": 1e-4, "maxcor": 6}
    start = np.zeros(features.shape[1] * len(mixing))
    best = scipy.optimize.minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=limits).x
    return best.reshape(-1, len(mixing)).astype(np.float32) @ mixing


def _mixing(tags: "TagSet", learned: np.ndarray) -> np.ndarray:
    """Returns float32[tags, tags], which gives independent weights the covariance of those sums of three parts."""
    prefixes = np.array([name[0] for name in tags.names])
    same_type, same_prefix = (kinds[learned, None] == kinds[learned] for kinds in (tags.type_ids, prefixes))
    return np.linalg.cholesky(_TAG_SHARE * np.eye(len(learned)) + same_type + same_prefix).T.astype(np.float32)
