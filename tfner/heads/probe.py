"""The probe: a linear head that is fitted to a frozen encoder's states, by L2-regularised logistic regression."""

from collections.abc import Iterable

import numpy as np
import scipy
import threadpoolctl

from tfner.chain import TagSet
from tfner.corpus.schemes import Span
from tfner.heads.priors import Prior, logits_of
from tfner.heads.tags import LinearHead, start_scores

_PRIOR_VARIANCE = 50.0  # Of a logit, roughly, for each of its three parts.
_TAG_SHARE = 0.25  # A tag's own part is smaller than those of its type and its prefix.
_PRIOR_WORDS = 10  # Each feature's variance is smoothed with this many words' worth of the typical variance.
_FEW_MENTIONS = 5  # Fewer cover little of their types, so that O would take the rest.
_MAX_ITERATIONS = 60
_GAP = 1e3  # A logit that is this far from the others decides a word's tag.

Passages = Iterable[tuple[list[str], list[Span], object]]  # The words and the spans of each, as an `Example` has them.


class Regression:
    """Fits a head to some passages, whose words have the float32[words, size] `states`."""

    def __init__(
        self, head: LinearHead, prior: Prior, states: np.ndarray, passages: Passages, start_penalty: float
    ) -> None:
        self._head = head
        self._prior = prior
        self._states = states
        self._gold = self._encode(passages)
        self._is_unscored = np.zeros(len(states), bool)
        self._penalties = start_scores(head.tags, start_penalty) * prior.is_new  # An earlier type has its own.

    def earlier_outputs(self) -> np.ndarray:
        """Returns the outputs that the head which is extended gives, with the new types ruled out."""
        logits = logits_of(self._prior.earlier, self._states)
        logits[:, self._prior.is_new] = logits.min() - _GAP
        return logits

    def add_unscored(self, passages: Passages) -> None:
        """Takes the same passages with further spans, which are learned, and which `outputs` never finds."""
        tags = self._encode(passages)
        self._is_unscored = tags > 0
        self._gold = np.where(self._gold > 0, self._gold, tags)

    def fit(self) -> None:
        """Sets the head's weights."""
        self._prior.report(self._states, self._gold)
        matrix = fit_probe(self._states, self._gold, self._prior)
        matrix[-1] += self._penalties
        self._head.assign(matrix)

    def outputs(self, folds: Iterable[np.ndarray] = ()) -> np.ndarray:
        """Returns the fitted head's outputs, as the passages are labelled.

        A fold is bool[words]. Its words get the outputs of a head that is fitted without them.
        """
        logits = self._head(self._states).numpy()
        for is_held in folds:
            matrix = fit_probe(self._states[~is_held], self._gold[~is_held], self._prior)
            logits[is_held] = logits_of(matrix, self._states[is_held]) + self._penalties
        merged = _merge_unlabelled(logits, self._prior)
        merged[self._is_unscored, 0] = merged.max() + _GAP
        return merged

    def _encode(self, passages: Passages) -> np.ndarray:
        return np.concatenate([self._head.tags.encode(spans, len(words)) for words, spans, _ in passages])


def fit_probe(states: np.ndarray, gold: np.ndarray, prior: Prior) -> np.ndarray:
    """Returns the prior's head plus a change that is fitted to float32[words, size] and each word's tag.

    The change for a tag is the sum of three parts: its type's, its prefix's and its own. So B-X learns from I-X what
    an X is, and from B-Y how an entity starts, and a tag with no example still gets sensible weights. The types that
    the examples do not label count as one class with O, and keep their weights.
    """
    head = prior.head(states, gold)
    learned = np.flatnonzero(prior.is_labelled)
    offsets = _merge_unlabelled(logits_of(head, states), prior)[:, learned]
    words, size = states.shape
    mean = states.mean(axis=0)
    variance = states.var(axis=0)
    variance = (words * variance + _PRIOR_WORDS * np.median(variance)) / (words + _PRIOR_WORDS) + 1e-4
    scale = 1 / np.sqrt(variance * size)
    features = np.pad(states, [(0, 0), (0, 1)], constant_values=1)
    features[:, :-1] -= mean
    features[:, :-1] *= scale

    with threadpoolctl.threadpool_limits(1):  # NumPy's and SciPy's thread pools would compete for the cores.
        mixing = _mixing(prior.tags, learned)
        solution = _solve(features, np.searchsorted(learned, gold), offsets, mixing)
    if prior.mentions(gold).sum() < _FEW_MENTIONS and not head.any():
        solution[-1, 0] -= 1
    solution -= solution[:, :1].copy()
    kernel = solution[:-1] * scale[:, None]
    head[:, learned] += np.vstack([kernel, solution[-1] - mean @ kernel])
    return head


def _merge_unlabelled(logits: np.ndarray, prior: Prior) -> np.ndarray:
    """Returns the logits as the examples are labelled: the tags of the types that they do not label are part of O."""
    merged = np.where(prior.is_labelled, logits, logits.min(axis=1, keepdims=True) - _GAP)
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


def _mixing(tags: TagSet, learned: np.ndarray) -> np.ndarray:
    """Returns float32[tags, tags], which gives independent weights the covariance of those sums of three parts."""
    prefixes = np.array([name[0] for name in tags.names])
    same_type, same_prefix = (kinds[learned, None] == kinds[learned] for kinds in (tags.type_ids, prefixes))
    return np.linalg.cholesky(_TAG_SHARE * np.eye(len(learned)) + same_type + same_prefix).T.astype(np.float32)
