"""Computes the statistics of a comparison."""

import itertools
import statistics
from collections.abc import Mapping, Sequence
from typing import Any

import scipy

_MEASURES = ("f1", "seconds", "best_epoch")
Results = Sequence[Mapping[str, Any]]


def summarise(results: Mapping[str, Results]) -> dict[str, Any]:
    """Returns each measure's mean and spread for all `configurations`, and Welch's t-test for all `pairs` of them."""
    spreads = {
        name: {measure: _spread(_values(runs, measure)) for measure in _MEASURES} for name, runs in results.items()
    }
    configurations = [
        {"name": name, **spreads[name], "failed": sum(run["failed"] for run in runs), "runs": list(runs)}
        for name, runs in results.items()
    ]
    pairs = [
        {"first": first, "second": second}
        | {measure: _welch(spreads[first][measure], spreads[second][measure]) for measure in _MEASURES}
        for first, second in itertools.combinations(results, 2)
    ]
    return {"configurations": configurations, "pairs": pairs}


def _values(runs: Results, measure: str) -> list[float]:
    """Returns the independent values of a measure. With several training sets, each counts once, with its mean."""
    by_set: dict[int, list[float]] = {}
    for run in runs:
        values = by_set.setdefault(run["set"], [])
        if run[measure] is not None:
            values.append(run[measure])
    groups = list(by_set.values())
    return groups[0] if len(groups) == 1 else [statistics.fmean(group) for group in groups if group]


def _spread(values: Sequence[float]) -> dict[str, Any] | None:
    if not values:
        return None
    std = statistics.stdev(values) if len(values) > 1 else None
    return {"count": len(values), "mean": statistics.fmean(values), "std": std, "min": min(values), "max": max(values)}


def _welch(first: dict[str, Any] | None, second: dict[str, Any] | None) -> dict[str, float] | None:
    """Returns a two-sided test, whose `t` is positive if the second is larger. It needs two values on each side."""
    if not first or not second or min(first["count"], second["count"]) < 2 or not (first["std"] or second["std"]):
        return None
    sides = (side[key] for side in (second, first) for key in ("mean", "std", "count"))
    test = scipy.stats.ttest_ind_from_stats(*sides, equal_var=False)
    return {"t": float(test.statistic), "p": float(test.pvalue)}
