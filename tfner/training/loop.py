"""The training loop: it runs epochs of steps, keeps the best epoch on dev data, stops early, and saves checkpoints."""

import math
import time
from collections.abc import Callable, Sequence

import numpy as np

from tfner.core.messages import log
from tfner.runs.stage import Epoch, LoopResult, Stage
from tfner.runs.workspace import TrainingFailed
from tfner.training.distributed_step import DistributedStep
from tfner.training.objectives import Objective
from tfner.training.options import EpochOptions, OptimizerOptions
from tfner.training.progress import Progress
from tfner.training.step import Step

_CHECKPOINT_BYTES_A_SECOND = 20e6  # At most, so that a large model's short epochs are not spent on writing.
# A diverged run's loss need not overflow, as that depends on the CPU's rounding. Guessing costs under 10 a word.
_MAX_NUMBER = 1e6  # For a weight, and for any step's loss per word.
_MAX_FINAL_LOSS = 25.0  # Per word, for the epoch that is kept.


def planned_epochs(objective: Objective) -> int:
    """Returns --epochs, or else the encoder's usual number, raised for small data until there are enough steps."""
    encoder = objective.network.encoder
    given = EpochOptions.pick(objective.settings).epochs
    return given or max(encoder.min_epochs, math.ceil(encoder.min_steps / len(objective.batches(0))))


def run_epochs(
    objective: Objective,
    stage: Stage,
    epochs: int,
    dev_f1: Callable[[], float] | None = None,
    noun: str = "epoch",
    after_epoch: Callable[[int], None] | None = None,  # Gets the number of epochs done, before their checkpoint.
) -> LoopResult:
    """Trains or resumes, and leaves the weights of the best epoch in the network: the last, if there is no `dev_f1`."""
    options = OptimizerOptions.pick(objective.settings)
    devices = stage.devices
    patience = EpochOptions.pick(objective.settings).patience or math.ceil(epochs / 2)
    with devices.scope():
        step = (Step if devices.name == "single" else DistributedStep)(objective, devices)
    history, best_weights = stage.restore_checkpoint(step.state)
    if history:
        log.info(f"Resuming after {noun} {len(history)}.")
    pause = sum(4 * variable.shape.num_elements() for variable in step.state) / _CHECKPOINT_BYTES_A_SECOND
    last_saved = time.monotonic()

    with Progress(stage.events, len(history), epochs, noun) as progress:
        while len(history) < epochs and (not history or len(history) - _best(history)["epoch"] < patience):
            batches = objective.batches(len(history))
            total = 0.0
            shares = [(len(history) + index / len(batches)) / epochs for index in range(len(batches))]
            schedules = [_schedule(options, done, epochs * len(batches)) for done in shares]
            sizes = [sum(len(row.words) for row in batch) for batch in batches]
            for done, size, loss in zip(shares, sizes, step.run(batches, schedules), strict=True):
                total += loss
                progress.step(done)
                _check_below("loss", loss / size, _MAX_NUMBER, options)
            history.append(Epoch(epoch=len(history) + 1, loss=total / max(sum(sizes), 1)))
            if after_epoch:
                after_epoch(len(history))
            if dev_f1:
                history[-1]["dev_f1"] = devices.on_chief(dev_f1)
                if devices.is_chief and _best(history) is history[-1]:
                    best_weights.clear()  # Frees the old copy before the new one is made.
                    best_weights += [weight.numpy() for weight in step.weights]
            if time.monotonic() - last_saved > pause:
                stage.save_checkpoint(history, step.state, best_weights)
                last_saved = time.monotonic()
            progress.epoch(history[-1], is_best=_best(history) is history[-1])

    if len(history) < epochs:
        log.info(f"Stopped after epoch {len(history)}: no better dev F1 for {patience} epochs (--patience).")
    for weight, value in zip(step.weights, best_weights, strict=False):
        weight.assign(value)
    devices.copy_from_chief(step.weights if dev_f1 else [])
    if objective.is_cross_entropy:
        _check_below("loss", _best(history)["loss"], _MAX_FINAL_LOSS, options)
    for weight in step.weights:  # No loss has been computed since the last step.
        _check_below("largest weight", float(np.abs(weight.numpy()).max(initial=0)), _MAX_NUMBER, options)
    return LoopResult(epochs, patience, _best(history)["epoch"], history)


def _check_below(name: str, value: float, limit: float, options: OptimizerOptions) -> None:
    if not abs(value) < limit:  # NaN fails too.
        raise TrainingFailed(
            f"Training diverged: the {name} is {value:.3g}. Lower --learning_rate ({options.learning_rate:g})."
        )


def _schedule(options: OptimizerOptions, done: float, steps: int) -> float:
    """Returns the factor on the learning rates once a share of the run is `done`. A warm-up needs a whole step."""
    warmup = options.warmup if options.warmup * steps >= 1 else 0.0
    if done < warmup:
        return done / warmup
    return (1 - done) / (1 - warmup) if options.schedule == "linear" else 1.0


def _best(history: Sequence[Epoch]) -> Epoch:
    """Returns the epoch with the best dev F1. Of equally good ones it takes the latest, which has learned the most."""
    return max(reversed(history), key=lambda result: result.get("dev_f1", 0))
