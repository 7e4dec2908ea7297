"""The runs of a comparison: how each is identified, executed in a process of its own, and stored."""

import contextlib
import functools
import importlib.metadata
import json
import os
import pickle
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from tfner.core.files import json_checksum
from tfner.core.messages import UserError, log, names_flags
from tfner.core.settings import Settings
from tfner.corpus.records import Record
from tfner.corpus.splits import count_types
from tfner.models.options import ModelOptions
from tfner.recipes.base import Request
from tfner.recipes.plan import ADAPT, TRAIN, Plan
from tfner.runs.fingerprint import Fingerprint, code_checksum, records_checksum
from tfner.runs.stage import Epoch
from tfner.workflows.train import count_labelled_words

COMMANDS = {"train": TRAIN, "adapt": ADAPT}
_LIBRARIES = ("keras", "numpy", "regex", "scipy", "seqeval", "tensorflow", "tensorflow-text")  # They compute a result.
_RESULT_FILES = "[0-9a-f]" * 16 + ".json"


class PlannedRun(NamedTuple):
    data: dict[str, list[Record]]  # The records of `train`, and of `dev`, `test` and `unlabeled` where there are any.
    settings: dict[str, Any]  # The keywords for the command.
    fingerprint: Fingerprint
    ignored: dict[str, Any]  # The keywords that have no effect.
    set: int  # The index of its training set.
    seed: int

    @property
    def name(self) -> str:
        return json_checksum(self.fingerprint.values)


class RunResult(NamedTuple):
    f1: float
    failed: bool
    seconds: float | None  # None for a run that was stopped and resumed.
    best_epoch: int | None  # The first epoch that reached the best dev F1.
    history: list[Epoch]


class _Summary(NamedTuple):
    records: list[Record]  # Held so that no other list gets their id.
    checksum: Any
    words: int


class Planner:
    """Plans runs. It reads each encoder, vector file and data set only once, however many runs share it."""

    def __init__(self, command: str) -> None:
        self._command = COMMANDS[command]
        self._source_checksums: dict[str, dict[str, Any]] = {}
        self._summaries: dict[int, _Summary] = {}  # By the id of the list of records.

    def plan(self, data: dict[str, list[Record]], keywords: Settings, set: int, seed: int) -> tuple[PlannedRun, Plan]:
        if self._command is ADAPT:  # It has no use for a dev set, and draws no random number.
            if "unlabeled" in data:
                raise UserError("--unlabeled is of no use to adapt. Leave it out.")
            data = {"train": data["train"], "test": data.get("test") or data["dev"]}
        given, _ = self._command.check({**keywords, "seed": seed} if "seed" in self._command.fields else keywords)
        if given.get("strategy") == "multi_worker":
            raise UserError("--strategy is 'multi_worker', but compare runs on one machine. Choose another.")
        words = self._summary(data["train"]).words
        entities = count_types(data["train"]).total()
        plan = self._command.plan(Request(given, words, "dev" in data, "unlabeled" in data, entities=entities))

        checksums = {name: self._summary(records).checksum for name, records in data.items()}
        checksums |= self._checksums_of_source(plan, data["train"]) | {"libraries": library_versions()}
        fingerprint = plan.fingerprint(checksums)
        if plan.recipe.name == "probe" and "unlabeled" not in data and plan.settings["target_recall"] is None:
            del fingerprint.values["seed"]  # It only deals the folds, which change no entity.
        settings = {name: given[name] for name in given.keys() & plan.used.keys() & self._command.fields.keys()}
        return PlannedRun(data, settings, fingerprint, {name: given[name] for name in plan.ignored}, set, seed), plan

    def _summary(self, records: list[Record]) -> _Summary:
        if id(records) not in self._summaries:
            self._summaries[id(records)] = _Summary(records, records_checksum(records), count_labelled_words(records))
        return self._summaries[id(records)]

    def _checksums_of_source(self, plan: Plan, records: list[Record]) -> dict[str, Any]:
        key = repr([plan.used.get(name) for name in self._command.paths])
        if key not in self._source_checksums:
            words = (word for record in records for word in record.text.split())
            source = ModelOptions.pick(plan.settings).encoder_kind.open_source(plan.settings, words)
            self._source_checksums[key] = source.checksums if source else {}
        return self._source_checksums[key]


@functools.cache
def library_versions() -> dict[str, str]:
    versions = {}
    for name in _LIBRARIES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):  # As where tensorflow-cpu stands in.
            versions[name] = importlib.metadata.version(name)
    return versions


def is_of_this_version(fingerprint: Mapping[str, Any]) -> bool:
    """Whether a fingerprint's values name the code and the libraries that this process runs."""
    return fingerprint.get("tfner") == code_checksum() and fingerprint.get("libraries") == library_versions()


class ResultStore:
    """The results in --runs_dir. Each is a file NAME.json that holds its run's fingerprint, under the key "recipe"."""

    def __init__(self, runs_dir: Path) -> None:
        if runs_dir.exists() and not runs_dir.is_dir():
            raise UserError(f"--runs_dir: {runs_dir} is not a folder. Name a folder.")
        runs_dir.mkdir(parents=True, exist_ok=True)
        self._runs_dir = runs_dir

    def find(self, run: PlannedRun) -> dict[str, Any]:
        """Returns the run's name, set, seed and the fields of its `RunResult`, or nothing if it has not finished."""
        path = self._runs_dir / f"{run.name}.json"
        if not path.exists():
            return {}
        _, result = _read_result(path)
        return {"name": run.name, **result._asdict(), "set": run.set, "seed": run.seed}

    def of_other_versions(self) -> dict[str, RunResult]:
        """Returns by name the results that other code or other libraries have measured."""
        stored = {path.stem: _read_result(path) for path in self._runs_dir.glob(_RESULT_FILES)}
        return {name: result for name, (fingerprint, result) in stored.items() if not is_of_this_version(fingerprint)}


def _read_result(path: Path) -> tuple[dict[str, Any], RunResult]:
    try:
        stored = dict(json.loads(path.read_bytes()))
        return dict(stored.pop("recipe")), RunResult(**stored)
    except (ValueError, LookupError, TypeError):
        raise UserError(f"--runs_dir: {path} is damaged. Delete it, and that run will be done again.") from None


def execute(run: PlannedRun, runs_dir: Path, *, keep_model: bool) -> None:
    """Does a run in a new process, as TensorFlow is tuned for one encoder and never frees a graph that has trained."""
    worker = [sys.executable, str(Path(__file__).with_name("worker.py"))]
    job = pickle.dumps((run, runs_dir, keep_model, log.getEffectiveLevel(), names_flags()))
    environment = os.environ | {"KERAS_BACKEND": "tensorflow"}
    done = subprocess.run(worker, input=job, stdout=subprocess.PIPE, env=environment, check=False)
    if done.returncode:
        cause = done.stdout.decode().strip()
        raise UserError(cause or f"its process ended with status {done.returncode}. The same command resumes it.")
