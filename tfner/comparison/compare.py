"""`tfner.compare`: plans every run, does those that are not finished, and summarises their results."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tfner.comparison.runs import COMMANDS, PlannedRun, Planner, ResultStore, execute
from tfner.comparison.summary import summarise
from tfner.core.files import PathLike
from tfner.core.messages import UserError, counted, log, quoted
from tfner.core.settings import Options, fields_of, option
from tfner.corpus.records import Record
from tfner.corpus.splits import SampleOptions, sample
from tfner.formats.containers.frames import items_of
from tfner.formats.options import FieldOptions, ReadOptions
from tfner.formats.reading import Data, read_labelled
from tfner.workflows.inputs import read_held_out, read_unlabeled

_DEFAULT_SEEDS = 5
_MAX_RUNS = 10_000


class CompareOptions(Options):
    """The comparison."""

    command: str = option("train", "What makes each model. For adapt, --train is the support.", choices=(*COMMANDS,))
    seeds: int | None = option(None, "Runs on each training set. Default: 5, or 1 for several sets.", least=1)


SHARED_OPTIONS = (CompareOptions, ReadOptions, FieldOptions)  # No configuration can have its own values for these.


def compare(
    configurations: Mapping[str, Mapping[str, Any]],
    *,
    train: Data | Sequence[Data],
    runs_dir: PathLike,
    dev: Data | None = None,
    test: Data | None = None,
    keep_models: bool = False,
    keep_shared: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Runs each configuration on each training set with each seed, and returns what `tfner compare --json` prints.

        >>> decoders = {"crf": {"decoder": "crf"}, "constrained": {"decoder": "constrained"}}
        >>> result = tfner.compare(decoders, train="train.jsonl", dev="dev.jsonl", runs_dir="runs", encoder="bilstm")

    Args:
        configurations: By name, keywords of `train` or `adapt`. With `shots` or `fraction`, each seed draws a sample.
        train: Labelled data, or a list of several sets.
        runs_dir: Keeps each run's result, so that none is repeated, and the state of an unfinished run.
        dev: Chooses each run's best epoch, and is scored if there is no `test`.
        test: Scored once for each run.
        keep_models: Whether the models of new runs stay in `runs_dir`.
        keep_shared: Whether texts of `dev` and `test` that `train` has too are scored all the same.
        **settings: `command`, `seeds`, the reading flags, and settings for the configurations that lack them.
    """
    options = CompareOptions.pick(settings)
    reading = ReadOptions.pick(settings)
    common = {name: value for name, value in settings.items() if name not in fields_of(SHARED_OPTIONS)}
    if dev is None and test is None:
        raise UserError("there is nothing to score. Give --dev to choose a configuration, or --test to report one.")
    if not configurations:
        raise UserError("there is no configuration to run. Give at least one, which may be empty.")
    sets = [read_labelled(data, reading, "--train", needs_entities=True) for data in _as_sets(train)]
    learned = [record for records in sets for record in records]  # All runs are scored on the same texts.
    scored = {
        name: read_held_out(data, reading, f"--{name}", learned, keep_shared=keep_shared, needs_entities=True)
        for name, data in (("dev", dev), ("test", test))
        if data is not None
    }
    seeds = options.seeds or (_DEFAULT_SEEDS if len(sets) == 1 else 1)
    count = len(configurations) * len(sets) * seeds
    if count > _MAX_RUNS:
        raise UserError(f"that makes {count:,} runs, and the limit is {_MAX_RUNS:,}. Lower --seeds, or vary less.")
    planner = Planner(options.command)
    measured = [record for records in scored.values() for record in records]
    planned = {}
    for name, configuration in configurations.items():
        with _naming(name):
            keywords = {**common, **configuration}
            texts = read_unlabeled(keywords.pop("unlabeled", None), reading, FieldOptions.pick(settings), measured)
            data = scored | {"unlabeled": texts} if texts else scored
            planned[name] = _plan_runs(planner, keywords, sets, data, seeds)
    _check_distinct(planned)
    results = _run_all(planned, Path(runs_dir), keep_models=keep_models)
    return {"scored_on": "test" if test is not None else "dev"} | summarise(results)


def _as_sets(train: Data | Sequence[Data]) -> list[Any]:
    items: list[Any] = [train] if isinstance(train, str | os.PathLike) else items_of(train, "--train")
    return [items] if not items or isinstance(items[0], Record | dict) else items


def _plan_runs(
    planner: Planner, keywords: dict[str, Any], sets: Sequence[list[Record]], data: dict[str, list[Record]], seeds: int
) -> list[PlannedRun]:
    """Plans one configuration's runs. One that equals an earlier run, as with a probe's seeds, is left out."""
    for name in sorted({"seed", *fields_of(SHARED_OPTIONS)}.intersection(keywords)):
        advice = "Use --seeds." if name == "seed" else "Give it once, for all."
        raise UserError(f"--{name} is no setting of a configuration. {advice}")
    shots = keywords.pop("shots", None)
    fraction = keywords.pop("fraction", None)
    runs: dict[str, PlannedRun] = {}
    for seed in range(seeds):
        for index, records in enumerate(sets):
            drawn = records
            if shots is not None or fraction is not None:
                drawn, _ = sample(records, SampleOptions(shots=shots, fraction=fraction, seed=seed), "--train")
            run, plan = planner.plan({"train": drawn} | data, keywords, index, seed)
            if not runs:
                plan.warn_of_ignored()
            runs.setdefault(run.name, run)
    return list(runs.values())


def _check_distinct(planned: Mapping[str, list[PlannedRun]]) -> None:
    """Refuses two equal configurations. Those that differ in an ignored setting, as in a grid, share their runs."""
    names: dict[str, str] = {}
    for name, runs in planned.items():
        first = names.setdefault(repr([(run.name, run.ignored) for run in runs]), name)
        if first != name:
            raise UserError(f"{quoted(first)} and {quoted(name)} have the same settings and data. Change one.")


def _run_all(
    planned: Mapping[str, list[PlannedRun]], runs_dir: Path, *, keep_models: bool
) -> dict[str, list[dict[str, Any]]]:
    """Does the unfinished runs. The configurations take turns, so that a machine that slows down slows them all."""
    store = ResultStore(runs_dir)
    turns = [(turn, name, run) for name, runs in planned.items() for turn, run in enumerate(runs)]
    waiting = [(name, run) for _, name, run in sorted(turns, key=lambda entry: entry[0]) if not store.find(run)]
    log.info(f"{counted(len(turns), 'run')}, of which {len(turns) - len(waiting):,} finished before.")
    if waiting and (others := store.of_other_versions()):
        log.info(
            f"--runs_dir also has {counted(len(others), 'result')} from another version of tfner or its libraries. "
            "Such results are kept, and are not reused."
        )
    for number, (name, run) in enumerate(waiting, 1):
        if not store.find(run):  # Another comparison may share the folder.
            log.info(f"Run {number} of {len(waiting)}: {quoted(name)}, set {run.set}, seed {run.seed}.")
            with _naming(name):
                execute(run, runs_dir, keep_model=keep_models)
    return {name: [store.find(run) for run in runs] for name, runs in planned.items()}


@contextlib.contextmanager
def _naming(configuration: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"configuration {quoted(configuration)}: {error}") from None
