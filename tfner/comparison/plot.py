"""Draws a comparison: each run's F1, and its learning curve."""

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tfner.core.messages import UserError, printable
from tfner.core.outputs import atomic_write

_FORMATS = ("png", "svg", "pdf")


def check_plot(path: Path) -> None:
    if path.suffix[1:].lower() not in _FORMATS:
        raise UserError(f"--plot is {path}; end its name in .png, .svg or .pdf.")


def write_plot(comparison: Mapping[str, Any], path: Path) -> None:
    """Writes the picture. Its curves show dev F1 if any run has that, and otherwise the training loss."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    configurations = comparison["configurations"]
    epochs = [epoch for configuration in configurations for run in configuration["runs"] for epoch in run["history"]]
    has_dev = any("dev_f1" in epoch for epoch in epochs)
    key = "dev_f1" if has_dev else "loss"
    scale = 100 if has_dev else 1
    figure = Figure(figsize=(12 if epochs else 7, max(4, 0.4 * len(configurations))), layout="constrained")
    scores, *curves = figure.subplots(1, 2 if epochs else 1, squeeze=False)[0]
    for row, configuration in enumerate(configurations):
        colour = f"C{row}"
        runs = configuration["runs"]
        f1 = configuration["f1"]
        scores.plot([100 * run["f1"] for run in runs], [row] * len(runs), "o", color=colour, alpha=0.6)
        scores.errorbar(100 * f1["mean"], row + 0.15, xerr=100 * (f1["std"] or 0), fmt="|", color="black")
        for axes, run in itertools.product(curves, runs):
            points = [(epoch["epoch"], scale * epoch[key]) for epoch in run["history"] if key in epoch]
            axes.plot(*zip(*points, strict=True), ".-", color=colour, alpha=0.6)
    names = [printable(configuration["name"]) for configuration in configurations]
    scores.set_yticks(range(len(names)), names, parse_math=False)
    scores.set(xlabel=f"{comparison['scored_on']} F1: each run, and mean ± std", ylim=(len(names) - 0.5, -0.5))
    for axes in curves:
        axes.set(xlabel="epoch", ylabel="dev F1" if has_dev else "loss per word")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    with atomic_write(path.resolve(), "wb") as file:
        figure.savefig(file, format=path.suffix[1:].lower())
