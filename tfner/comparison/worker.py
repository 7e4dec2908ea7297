"""The process of one run. It reads its job from standard input, and writes a user's mistake to standard output."""

import json
import pickle
import shutil
import signal
import sys
import time
from pathlib import Path
from typing import Any

from tfner.comparison.runs import PlannedRun, RunResult, is_of_this_version
from tfner.core.messages import UserError, error_message, log, log_to_stderr, naming_flags
from tfner.core.model_folder import holds_model
from tfner.core.outputs import atomic_write
from tfner.core.process import start_tensorflow
from tfner.models.options import ModelOptions
from tfner.runs.workspace import TrainingFailed, Workspace
from tfner.workflows.adapt import adapt
from tfner.workflows.load import load
from tfner.workflows.train import train


def work(run: PlannedRun, runs_dir: Path, keep_model: bool) -> None:
    if not is_of_this_version(run.fingerprint.values):
        raise UserError("tfner or a library has changed since this comparison began. Run the same command again.")
    model_dir = runs_dir / run.name
    is_finished = holds_model(model_dir)  # An earlier command may have been told to keep it.
    try:
        result = _measure(run, model_dir, is_finished)
    except TrainingFailed as error:
        log.warning(f"{error} This run counts as 0.")
        result = RunResult(f1=0.0, failed=True, seconds=None, best_epoch=None, history=[])
    with atomic_write(runs_dir / f"{run.name}.json") as file:
        json.dump(result._asdict() | {"recipe": run.fingerprint.values}, file, indent=2)
    if not (keep_model or is_finished):
        shutil.rmtree(model_dir, ignore_errors=True)


def _measure(run: PlannedRun, model_dir: Path, is_finished: bool) -> RunResult:
    kind = ModelOptions.pick(run.settings).encoder_kind
    start_tensorflow(kind.training_environment)  # Its import is not part of the time.
    data: dict[str, Any] = dict(run.data)
    test = data.pop("test", None)
    is_timed = not is_finished and not Workspace(model_dir).has_progress
    start = time.monotonic()
    if is_finished:
        tagger = load(model_dir)
    elif run.fingerprint.values["command"] == "adapt":
        tagger = adapt(data["train"], model_dir=model_dir, overwrite=True, **run.settings)
    else:
        # The comparison has left out the shared texts already, unless it was told to keep them.
        tagger = train(model_dir=model_dir, overwrite=True, keep_shared=True, **data, **run.settings)
    seconds = time.monotonic() - start if is_timed else None
    history = tagger.training.get("history", [])
    dev_f1s = [epoch["dev_f1"] for epoch in history if "dev_f1" in epoch]
    f1 = tagger.evaluate(test).f1 if test else tagger.training["dev"]["f1"]
    best_epoch = dev_f1s.index(max(dev_f1s)) + 1 if dev_f1s else None
    return RunResult(f1, False, seconds, best_epoch, history)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # The parent process reports an interruption.
    run, runs_dir, keep_model, level, for_command = pickle.load(sys.stdin.buffer)
    log_to_stderr(level)
    if not keep_model:  # The model's folder is about to be deleted.
        log.addFilter(lambda record: not record.msg.startswith("Saved the model"))
    try:
        with naming_flags(for_command):
            work(run, runs_dir, keep_model)
    except (UserError, OSError) as error:
        sys.stdout.buffer.write(error_message(error).encode(errors="replace"))
        sys.exit(1)
