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

_DEFAULT_SEEDS, _MAX_RUNS = 5, 10_000
Runs = dict[str, tuple[PlannedRun, dict[str, int]]]  # One configuration's runs by name, each with its set and seed.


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
    options, reading, fields = CompareOptions.pick(settings), ReadOptions.pick(settings), FieldOptions.pick(settings)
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
    if (count := len(configurations) * len(sets) * seeds) > _MAX_RUNS:
        raise UserError(f"that makes {count:,} runs, and the limit is {_MAX_RUNS:,}. Lower --seeds, or vary less.")
    planner, planned, measured = Planner(options.command), {}, [record for part in scored.values() for record in part]
    for name, configuration in configurations.items():
        with _naming(name):
            keywords, data = common | dict(configuration), dict(scored)
            if (unlabeled := keywords.pop("unlabeled", None)) is not None:
                data["unlabeled"] = read_unlabeled(unlabeled, reading, fields, measured)
            planned[name] = _plan_runs(planner, keywords, sets, data, seeds)
    _check_distinct(planned)
    results = _run_all(planned, Path(runs_dir), keep_models=keep_models)
    return {"scored_on": "test" if test is not None else "dev"} | summarise(results)


def _as_sets(train: Data | Sequence[Data]) -> list[Any]:
    items: list[Any] = [train] if isinstance(train, str | os.PathLike) else items_of(train, "--train")
    return [items] if not items or isinstance(items[0], Record | dict) else items


def _plan_runs(
    planner: Planner, keywords: dict[str, Any], sets: Sequence[list[Record]], data: dict[str, list[Record]], seeds: int
) -> Runs:
    """Plans one configuration's runs. One that equals an earlier run, as with a probe's seeds, is left out."""
    for name in sorted({"seed", *fields_of(SHARED_OPTIONS)}.intersection(keywords)):
        advice = "Use --seeds." if name == "seed" else "Give it once, for all."
        raise UserError(f"--{name} is no setting of a configuration. {advice}")
    sampling = {name: value for name in ("shots", "fraction") if (value := keywords.pop(name, None)) is not None}
    runs: Runs = {}
    for seed in range(seeds):
        for index, records in enumerate(sets):
            drawn = sample(records, SampleOptions(**sampling, seed=seed), "--train")[0] if sampling else records
            run, plan = planner.plan({"train": drawn} | data, keywords, seed)
            if not runs:
                plan.warn_of_ignored()
            runs.setdefault(run.name, (run, {"set": index, "seed": seed}))
    return runs


def _check_distinct(planned: Mapping[str, Runs]) -> None:
    """Refuses two equal configurations. Those that differ in an ignored setting, as in a grid, share their runs."""
    names: dict[str, str] = {}
    for name, runs in planned.items():
        if (first := names.setdefault(repr([(key, run.ignored) for key, (run, _) in runs.items()]), name)) != name:
            raise UserError(f"{quoted(first)} and {quoted(name)} have the same settings and data. Change one.")


def _run_all(planned: Mapping[str, Runs], runs_dir: Path, *, keep_models: bool) -> dict[str, list[dict[str, Any]]]:
    """Does the unfinished runs. The configurations take turns, so that a machine that slows down slows them all."""
    store = ResultStore(runs_dir)
    turns = [(turn, name, *entry) for name, runs in planned.items() for turn, entry in enumerate(runs.values())]
    waiting = [entry for entry in sorted(turns, key=lambda entry: entry[0]) if not store.find(entry[2])]
    log.info(f"{counted(len(turns), 'run')}, of which {len(turns) - len(waiting):,} finished before.")
    if waiting and (others := store.of_other_versions()):
        log.info(
            f"--runs_dir also has {counted(len(others), 'result')} from another version of tfner or its libraries. "
            "Such results are kept, and are not reused."
        )
    for number, (_, name, run, place) in enumerate(waiting, 1):
        if not store.find(run):  # Another comparison may share the folder.
            log.info(f"Run {number} of {len(waiting)}: {quoted(name)}, set {place['set']}, seed {place['seed']}.")
            with _naming(name):
                execute(run, runs_dir, keep_model=keep_models)
    return {name: [store.find(run) | place for run, place in runs.values()] for name, runs in planned.items()}


@contextlib.contextmanager
def _naming(configuration: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"configuration {quoted(configuration)}: {error}") from None
