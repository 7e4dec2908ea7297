"""How far scores can be trusted: bootstrap intervals, and precision and recall at each threshold."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse

from tfner.scoring.errors import RIGHT, Match

_RESAMPLES = 1000


def intervals(groups: Sequence[Sequence[Match]], types: Sequence[str]) -> np.ndarray:
    """float[types + 1, 3, 2]: the 95% intervals of precision, recall and F1, for each type and last for all.

    Each group, a text with its copies, is drawn whole. A resample with nothing to count for a figure is passed over.
    """
    index = {name: 3 * number for number, name in enumerate(types)}  # Then: right, predicted and gold.
    cells = [
        (row, index[entity.label] + column)
        for row, group in enumerate(groups)
        for kind, gold, predicted in group
        for column, entity in enumerate((gold if kind == RIGHT else None, predicted, gold))
        if entity
    ]
    rows, columns = np.array(cells, int).reshape(-1, 2).T
    counts = scipy.sparse.csr_array((np.ones(len(cells)), (columns, rows)), (3 * len(types), len(groups)))
    random, size = np.random.default_rng(0), len(groups)
    sums = np.stack([counts @ np.bincount(random.integers(size, size=size), minlength=size) for _ in range(_RESAMPLES)])
    sums = sums.reshape(_RESAMPLES, len(types), 3)
    right, predicted, gold = np.concatenate([sums, sums.sum(axis=1, keepdims=True)], axis=1).T  # [types + 1, resamples]
    with np.errstate(invalid="ignore"):
        figures = np.stack([right / predicted, right / gold, 2 * right / (predicted + gold)], axis=1)
    figures[np.isnan(figures).all(axis=2)] = 0
    return np.moveaxis(np.nanpercentile(figures, [2.5, 97.5], axis=2), 0, 2)


def by_threshold(matches: Sequence[Match]) -> list[tuple[float, float, float]]:
    """A threshold, and the precision and recall of the entities that reach it. Empty unless all have scores."""
    found = [(one.predicted.score, one.kind == RIGHT) for one in matches if one.predicted]
    if not found or any(score is None for score, _ in found):
        return []
    scores, is_right = np.array(found, float).T
    support = max(sum(one.gold is not None for one in matches), 1)
    kept = ((threshold, is_right[scores >= threshold]) for threshold in np.arange(100) / 100)
    return [(float(threshold), own.mean(), own.sum() / support) for threshold, own in kept if own.size]
