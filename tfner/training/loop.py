"""The training loop: epochs of steps, the best epoch on dev data, early stopping and checkpoints."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfner.corpus.records import Record
from tfner.messages import UserError, log
from tfner.tagger import Tagger
from tfner.text.vocabulary import pad_rows
from tfner.training.examples import Example, Examples
from tfner.training.options import TrainOptions
from tfner.training.progress import show_progress
from tfner.training.step import Step
from tfner.training.workspace import Checkpoint, Workspace

_EPOCHS = 15
_FEWEST_STEPS = 300  # Small data gets more epochs, up to this many steps.


def fit(
    tagger: Tagger, examples: Examples, dev: Sequence[Record], options: TrainOptions, workspace: Workspace
) -> dict[str, Any]:
    """Trains, or resumes, and leaves the best epoch's weights in the tagger: the last epoch's if `dev` is empty.

    Returns:
        The planned `epochs`, the `patience`, the `best_epoch` and the `history`.
    """
    network = tagger.network
    epochs = options.epochs or max(_EPOCHS, math.ceil(_FEWEST_STEPS / len(examples.batches(0))))
    patience = options.patience or math.ceil(epochs / 2)
    step = Step(network, options)
    checkpoint = Checkpoint([], [], [])
    if workspace.has_checkpoint:
        checkpoint = workspace.read_checkpoint()
        _assign(step.state, checkpoint.state)
        log.info(f"Resuming after epoch {len(checkpoint.history)}.")
    history = checkpoint.history

    batches: list[list[Example]] = []  # Of the epoch under way.
    dataset = _dataset(tagger, batches)
    train_step = tf.function(step, input_signature=[*dataset.element_spec, tf.TensorSpec([])], autograph=False)
    with show_progress(workspace.events, len(history), epochs) as progress:
        while len(history) < epochs and not _has_stalled(history, patience):
            batches[:] = examples.batches(len(history))
            losses = []
            for index, (features, gold) in enumerate(dataset):
                done = (len(history) + index / len(batches)) / epochs
                losses.append(train_step(features, gold, tf.constant(done)))
                progress.step(done)
            loss = float(np.sum(losses)) / sum(len(example.words) for batch in batches for example in batch)
            if not math.isfinite(loss):
                raise UserError(
                    f"Training failed: the loss is {loss}. Lower --learning_rate ({options.learning_rate})."
                )
            history.append({"epoch": len(history) + 1, "loss": loss})
            if dev:
                history[-1]["dev_f1"] = tagger.evaluate(dev).f1
            if is_best := _best(history) is history[-1]:
                checkpoint.best = [weight.numpy() for weight in network.trainable_weights]
            checkpoint.state = [variable.numpy() for variable in step.state]
            workspace.write_checkpoint(checkpoint)
            progress.epoch(history[-1], is_best=is_best)

    if len(history) < epochs:
        log.info(f"Stopped after epoch {len(history)}: no better dev F1 for {patience} epochs (--patience).")
    _assign(network.trainable_weights, checkpoint.best)
    return {"epochs": epochs, "patience": patience, "best_epoch": _best(history)["epoch"], "history": history}


def _dataset(tagger: Tagger, batches: Sequence[list[Example]]) -> tf.data.Dataset:
    """Features and gold tags for whatever `batches` holds when a pass starts, by the tagger's own text pipeline."""
    tags, vocabulary = tagger.network.tags, tagger.network.vocabulary

    def rows() -> Iterator[tuple[np.ndarray, ...]]:
        for batch in batches:
            yield (
                np.array([word.encode() for example in batch for word in example.words], object),
                np.array([tag for words, spans in batch for tag in tags.encode(spans, len(words))], np.int32),
                np.array([len(example.words) for example in batch], np.int32),
            )

    signature = tuple(tf.TensorSpec([None], dtype) for dtype in (tf.string, tf.int32, tf.int32))
    encode = tf.autograph.experimental.do_not_convert(
        lambda words, gold, lengths: (vocabulary.encode(words, lengths), pad_rows(gold, lengths))
    )
    return tf.data.Dataset.from_generator(rows, output_signature=signature).map(encode).prefetch(4)


def _best(history: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Of equally good epochs the latest, which has learned the most."""
    return max(reversed(history), key=lambda result: result.get("dev_f1", 0))


def _has_stalled(history: Sequence[dict[str, Any]], patience: int) -> bool:
    return bool(history) and len(history) - _best(history)["epoch"] >= patience


def _assign(variables: Sequence[Any], values: Sequence[np.ndarray]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)
