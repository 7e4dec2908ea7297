"""The training loop: epochs of steps, the best epoch on dev data, early stopping and checkpoints."""

import itertools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfner.messages import log
from tfner.text.vocabulary import pad_rows
from tfner.training.objectives import Batch, Objective
from tfner.training.options import LoopOptions
from tfner.training.progress import show_progress
from tfner.training.step import Step
from tfner.training.workspace import Checkpoint, TrainingFailed, Workspace

_CHECKPOINT_BYTES_A_SECOND = 20e6  # At most, so that a large model's short epochs are not spent on the disk.


def fit(
    objective: Objective,
    options: LoopOptions,
    workspace: Workspace,
    epochs: int,
    dev_f1: Callable[[], float] | None = None,
    patience: int | None = None,
    noun: str = "epoch",
) -> dict[str, Any]:
    """Trains, or resumes, and leaves the best epoch's weights in the network: the last epoch's without `dev_f1`.

    Returns:
        The planned `epochs`, the `patience`, the `best_epoch` and the `history`.
    """
    patience = patience or math.ceil(epochs / 2)
    steps: list[list[Batch]] = []  # Of the epoch under way.
    dataset = batch_dataset(objective, steps)
    step = Step(objective.network, objective, options, dataset.element_spec)
    checkpoint = Checkpoint([], step.state, [])
    if workspace.restore(checkpoint):
        log.info(f"Resuming after {noun} {len(checkpoint.history)}.")
    history = checkpoint.history
    pause = sum(4 * variable.shape.num_elements() for variable in step.state) / _CHECKPOINT_BYTES_A_SECOND
    written = time.monotonic()

    with show_progress(workspace.events, len(history), epochs, noun) as progress:
        while len(history) < epochs and not _has_stalled(history, patience):
            steps[:] = objective.steps(len(history))
            batches, total = iter(dataset), 0.0
            for index, planned in enumerate(steps):
                done = (len(history) + index / len(steps)) / epochs
                total += step(itertools.islice(batches, len(planned)), _schedule(options, done, epochs * len(steps)))
                progress.step(done)
                if not math.isfinite(total):
                    raise TrainingFailed(
                        f"Training failed: the loss is {total}. Lower --learning_rate ({options.learning_rate})."
                    )
            words = sum(len(example.words) for planned in steps for batch in planned for example in batch.examples)
            history.append({"epoch": len(history) + 1, "loss": total / max(words, 1)})
            if dev_f1:
                history[-1]["dev_f1"] = dev_f1()
                if _best(history) is history[-1]:
                    checkpoint.best.clear()
                    checkpoint.best += [weight.numpy() for weight in step.weights]
            if time.monotonic() - written > pause:
                workspace.write_checkpoint(checkpoint)
                written = time.monotonic()
            progress.epoch(history[-1], is_best=_best(history) is history[-1])

    if len(history) < epochs:
        log.info(f"Stopped after epoch {len(history)}: no better dev F1 for {patience} epochs (--patience).")
    for weight, value in zip(step.weights, checkpoint.best, strict=False):
        weight.assign(value)
    return {"epochs": epochs, "patience": patience, "best_epoch": _best(history)["epoch"], "history": history}


def batch_dataset(objective: Objective, steps: Sequence[Sequence[Batch]]) -> tf.data.Dataset:
    """Features, gold tags and extras for whatever `steps` holds when a pass starts, by the tagger's text pipeline."""
    tags, vocabulary = objective.network.tags, objective.network.vocabulary

    def rows() -> Iterator[tuple[np.ndarray, ...]]:
        for examples, extras in itertools.chain.from_iterable(steps):
            yield (
                np.array([word.encode() for example in examples for word in example.words], object),
                np.array([tag for words, spans in examples for tag in tags.encode(spans, len(words))], np.int32),
                np.array([len(example.words) for example in examples], np.int32),
                *extras,
            )

    signature = (*(tf.TensorSpec([None], dtype) for dtype in (tf.string, tf.int32, tf.int32)), *objective.extras)
    encode = tf.autograph.experimental.do_not_convert(
        lambda words, gold, lengths, *extras: (vocabulary.encode(words, lengths), pad_rows(gold, lengths), *extras)
    )
    return tf.data.Dataset.from_generator(rows, output_signature=signature).map(encode).prefetch(4)


def _schedule(options: LoopOptions, done: float, steps: int) -> float:
    """The share of the learning rates. A warm-up of less than a step is left out, as it would waste one."""
    warmup = options.warmup if options.warmup * steps >= 1 else 0.0
    if done < warmup:
        return done / warmup
    return (1 - done) / (1 - warmup) if options.schedule == "linear" else 1.0


def _best(history: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Of equally good epochs the latest, which has learned the most."""
    return max(reversed(history), key=lambda result: result.get("dev_f1", 0))


def _has_stalled(history: Sequence[dict[str, Any]], patience: int) -> bool:
    return bool(history) and len(history) - _best(history)["epoch"] >= patience
