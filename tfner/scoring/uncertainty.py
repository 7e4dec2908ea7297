"""How far scores can be trusted: bootstrap intervals, and precision and recall at each threshold."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse

from tfner.scoring.errors import RIGHT, Match

_RESAMPLES = 1000


def intervals(groups: Sequence[Sequence[Match]], types: Sequence[str]) -> np.ndarray:
    """Returns float[types + 1, 3, 2]: 95% intervals of precision, recall and F1 for each type, and last for all types.

    A group (a text and its duplicates) is resampled as a whole. Resamples in which a metric is undefined are skipped.
    """
    index = {name: 3 * number for number, name in enumerate(types)}  # Each type counts right, predicted and gold.
    cells = [
        (row, index[entity.label] + column)
        for row, group in enumerate(groups)
        for kind, gold, predicted in group
        for column, entity in enumerate((gold if kind == RIGHT else None, predicted, gold))
        if entity
    ]
    rows, columns = np.array(cells, int).reshape(-1, 2).T
    counts = scipy.sparse.csr_array((np.ones(len(cells)), (columns, rows)), (3 * len(types), len(groups)))
    random = np.random.default_rng(0)
    size = len(groups)
    sums = np.stack([counts @ np.bincount(random.integers(size, size=size), minlength=size) for _ in range(_RESAMPLES)])
    sums = sums.reshape(_RESAMPLES, len(types), 3)
    right, predicted, gold = np.concatenate([sums, sums.sum(axis=1, keepdims=True)], axis=1).T  # [types + 1, resamples]
    with np.errstate(invalid="ignore"):
        metrics = np.stack([right / predicted, right / gold, 2 * right / (predicted + gold)], axis=1)
    metrics[np.isnan(metrics).all(axis=2)] = 0
    return np.moveaxis(np.nanpercentile(metrics, [2.5, 97.5], axis=2), 0, 2)


def by_threshold(matches: Sequence[Match]) -> list[tuple[float, float, float]]:
    """Returns (threshold, precision, recall) for entities at or above each threshold, or [] if one has no score."""
    found = [(match.predicted.score, match.kind == RIGHT) for match in matches if match.predicted]
    if not found or any(score is None for score, _ in found):
        return []
    scores, is_right = np.array(found, float).T
    support = max(sum(match.gold is not None for match in matches), 1)
    kept = ((threshold, is_right[scores >= threshold]) for threshold in np.arange(100) / 100)
    return [(float(threshold), hits.mean(), hits.sum() / support) for threshold, hits in kept if hits.size]
