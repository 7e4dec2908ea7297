"""Train several configurations several times, and test whether they differ.

usage: tfner compare --train=F[,F] (--dev=F | --test=F) --runs_dir=D [--configs=F,F] [--vary=FLAG=A,B] [--seeds=N]

Prints the mean, standard deviation and maximum of F1, the training time, the best epoch, and Welch's t-test against the
first row. Other flags of train go to every configuration. The same command resumes, and repeats no finished run.
"""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tfner.cli.flags import KEEP_SHARED, Flag, as_path, command_flags, option_flags, parse
from tfner.cli.printing import print_json, print_table
from tfner.comparison.compare import SHARED_OPTIONS, compare
from tfner.comparison.plot import check_plot, write_plot
from tfner.core.messages import UserError, quoted
from tfner.core.outputs import check_output
from tfner.corpus.splits import SampleOptions
from tfner.recipes.plan import TRAIN
from tfner.recipes.prototypes import AdaptationOptions

_CONFIGURATION_FLAGS = [  # What may differ between configurations.
    Flag("unlabeled", "Text to self-train on."),
    *(flag for flag in (*option_flags(SampleOptions, AdaptationOptions), *command_flags(TRAIN)) if flag.name != "seed"),
]
FLAGS = [
    Flag("train", "The labelled data to learn from, or several sets joined by commas.", str, required=True),
    Flag("dev", "Labelled data that chooses the best epoch, and is scored if there is no --test."),
    Flag("test", "Labelled data to score, once for each run."),
    Flag("runs_dir", "The folder that keeps the results.", required=True),
    Flag("configs", "Flag files joined by commas, one for each configuration.", str),
    Flag("vary", "A flag and its values, as in --vary=decoder=crf,greedy. Several give every combination.", list),
    Flag("plot", "File for a picture of the scores and the learning curves: .png, .svg or .pdf."),
    Flag("json", "Print JSON, with every run and its learning curve.", bool),
    Flag("keep_models", "Keep the models in --runs_dir.", bool),
    Flag("overwrite", "Replace an existing --plot. Finished runs stay.", bool),
    KEEP_SHARED,
    *_CONFIGURATION_FLAGS,
    *option_flags(*SHARED_OPTIONS),
]
COMMON = "train dev test runs_dir configs vary plot json keep_models shots command seeds"


def run(
    train: str, configs: str | None = None, vary: Sequence[str] = (), plot: Path | None = None, **given: Any
) -> None:
    sets = [as_path("train", name.strip()) for name in train.split(",")]
    files = [] if configs is None else [as_path("configs", name.strip()) for name in configs.split(",")]
    as_json = given.pop("json", False)
    overwrite = given.pop("overwrite", False)
    if plot:
        check_plot(plot)
        inputs = filter(None, [*sets, given.get("dev"), given.get("test")])
        check_output(plot, overwrite=overwrite, inputs=inputs, flag="--plot")
    shared = {flag.name: given.pop(flag.name) for flag in _CONFIGURATION_FLAGS if flag.name in given}
    result = compare(_configurations(files, shared, vary), train=sets, **given)
    if as_json:
        print_json(result)
    else:
        print_comparison(result)
    if plot:
        write_plot(result, plot)


def settings_of(*arguments: str) -> dict[str, Any]:
    """Returns the keywords of a configuration, from its flags and flag files."""
    return parse(_CONFIGURATION_FLAGS, "tfner compare", arguments, owner="a configuration")


def _configurations(files: Sequence[Path], shared: dict[str, Any], varied: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Combines each file with each choice of --vary. The command line wins over a file, and --vary over both."""
    stems = [file.stem for file in files]
    bases = {file.stem if stems.count(file.stem) == 1 else str(file): _read_config(file) for file in files} or {"": {}}
    axes: dict[str, list[str]] = {}
    for item in varied:
        name, _, choices = item.removeprefix("--").partition("=")
        if not name or not choices:
            raise UserError(f"--vary is {quoted(item)}; write a flag and its values, as in --vary=decoder=crf,greedy.")
        axes.setdefault(name, []).extend(f"{name}={choice.strip()}" for choice in choices.split(","))
    configurations = {}
    for (base, settings), choice in itertools.product(bases.items(), itertools.product(*axes.values())):
        name = " ".join([base, *choice]).strip() or "default"
        configurations[name] = settings | shared | settings_of(*(f"--{pair}" for pair in choice))
    return configurations


def _read_config(file: Path) -> dict[str, Any]:
    try:
        return settings_of(f"--flagfile={file}")
    except UserError as error:
        raise UserError(f"--configs: {file}: {str(error).removeprefix('--flagfile: ')}") from None


def print_comparison(result: Mapping[str, Any]) -> None:
    first = result["configurations"][0]["name"]
    rows = []
    tests = {pair["second"]: pair for pair in result["pairs"] if pair["first"] == first}
    for entry in result["configurations"]:
        test = tests.get(entry["name"], {})
        rows.append(
            [
                entry["name"],
                f"{len(entry['runs'])}" + (f" ({entry['failed']} failed)" if entry["failed"] else ""),
                *(_number(entry["f1"], key, ".2f", 100) for key in ("mean", "std", "max")),
                _number(test.get("f1"), "p", ".3f"),
                _number(entry["seconds"], "mean", ",.0f"),
                *(_number(entry["best_epoch"], key, ".1f") for key in ("mean", "std")),
                _number(test.get("best_epoch"), "p", ".3f"),
            ]
        )
    headings = ["configuration", "runs", f"{result['scored_on']} F1", "std", "max", "p", "seconds", "best epoch"]
    print_table([*headings, "its std", "its p"], rows, has_total=False)


def _number(figures: Mapping[str, Any] | None, key: str, form: str, scale: int = 1) -> str:
    return "-" if figures is None or figures[key] is None else format(scale * figures[key], form)
