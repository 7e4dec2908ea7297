"""Pre-trains an encoder further, on tfner's loss with names, and returns the change as part of its adapter."""

import itertools
import random
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfner.heads.name_targets import NamedRow, NameTargets, lay_out
from tfner.heads.names import NamesHead, names_losses
from tfner.models.arithmetic.elementwise import activate
from tfner.models.arithmetic.floats import Arithmetic
from tfner.models.encoders.transformer import TransformerEncoder
from tfner.pretrained.source import Pretrained
from tfner.pretrained.type_names import PREFIX, NameVectors
from tfner.tagging.predictions import end_to_end
from tfner.text.batches import ROW_SPECS
from tfner.text.subword_ids import SubwordFeatures
from tfner.training.names.objective import Reader, target_specs
from tfner.training.names.tasks import TASKS, make_task
from tfner.training.optimizer import Optimizer
from tools.encoders.corpora import FAMILIAR, NEW, Corpus
from tools.encoders.schedules import Schedule

_HEAD_RATE = 3e-4
_WARMUP = 0.04  # The share of the steps in which the rates rise. They then fall to 0.
_RECASE_RATE = 0.15  # The encoders already read any case, and a copy costs as much as a new sentence.
_CHECKPOINT_STEPS = 50


class Pass(NamedTuple):
    """One of a step's two batches. Their gradients are added."""

    sources: Mapping[str, float]
    task_words: int  # A task has the fewest sentences with this many words.


PASSES = {"familiar": Pass(FAMILIAR, 50), "new": Pass(NEW, 70)}


def draw_batch(corpora: Sequence[Corpus], words: int, vectors: NameVectors, draws: random.Random) -> list[NamedRow]:
    rows = []
    for corpus in draws.choices(corpora, [corpus.share for corpus in corpora], k=TASKS):
        examples = draws.sample(corpus.examples, min(len(corpus.examples), words))
        before = itertools.accumulate((len(example.words) for example in examples), initial=0)
        chosen = [example for example, done in zip(examples, before, strict=False) if done < words]
        rows += make_task(chosen, corpus.labels, vectors, draws, _RECASE_RATE)
    return rows


class _LowRank(Arithmetic):
    """Adds the product of two factors to some kernels, so that no gradient of a whole kernel is needed."""

    def __init__(self, encoder: TransformerEncoder, factors: Mapping[str, keras.Variable]) -> None:
        super().__init__(encoder.named_weights(), encoder.architecture, training=True)
        self._factors = factors

    def dense(self, name: str, inputs: tf.Tensor, activation: str | None = None) -> tf.Tensor:
        if f"{name}/kernel/left" not in self._factors:
            return super().dense(name, inputs, activation)
        left, right = (self._factors[f"{name}/kernel/{side}"].value for side in ("left", "right"))
        return activate(activation, super().dense(name, inputs) + inputs @ left @ right, training=True)


class Student:
    """An encoder with its names' head, and those of their weights that learn."""

    def __init__(self, source: Pretrained, schedule: Schedule) -> None:
        settings = {"head_layers": source.names_layers, "seed": 0, "dropout": 0.0, "output_dropout": 0.0}
        encoder = TransformerEncoder.create(source, settings, Counter())
        self.reader = Reader(encoder, NamesHead(source.names_head.weights))
        layers = tuple(f"layer_{index}/" for index in range(schedule.frozen_layers, source.architecture.layers))
        normal = np.random.default_rng(0).normal
        self.learned: dict[str, keras.Variable] = {}
        for name, weight in encoder.named_weights().items():
            if name.startswith(layers) and schedule.rank and name.endswith("/kernel"):
                inputs, outputs = weight.shape
                left = normal(0, inputs**-0.5, (inputs, schedule.rank)).astype(np.float32)
                self.learned[f"{name}/left"] = keras.Variable(left)
                self.learned[f"{name}/right"] = keras.Variable(np.zeros((schedule.rank, outputs), np.float32))
            elif name.startswith(layers):
                self.learned[name] = weight
        self._start = {name: weight.numpy() for name, weight in self.learned.items()}
        self._arithmetic = _LowRank(encoder, self.learned)

    def __call__(self, features: SubwordFeatures, vectors: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        # A seed selects the encoder's path for training. With no dropout, its value is not used.
        states = self.reader.encoder.encode_with(self._arithmetic, features, tf.zeros([2], tf.int32))[0]
        return states, self.reader.head(states, vectors)

    def adapter(self, start: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Returns the adapter that it started from, with what it has learned. Factors join the earlier ones."""
        parts = {**start, **{PREFIX + name: w.numpy() for name, w in self.reader.head.named_weights().items()}}
        for name, weight in self.learned.items():
            kernel, _, side = name.rpartition("/")
            if side not in ("left", "right"):
                parts[name] = parts[name] + weight.numpy() - self._start[name]
            elif name in parts:
                parts[name] = np.concatenate([parts[name], weight.numpy()], axis=int(side == "left"))
            elif side == "left":
                parts[kernel] = parts[kernel] + weight.numpy() @ self.learned[f"{kernel}/right"].numpy()
        return parts


def train(
    student: Student,
    teacher: Reader | None,
    schedule: Schedule,
    corpora: Sequence[Corpus],
    vectors: NameVectors,
    folder: Path,
) -> None:
    """Takes the steps that the checkpoint in the folder lacks. A batch depends only on its step's number."""
    optimizers = [
        Optimizer(list(student.learned.values()), "adam", schedule.rate),
        Optimizer(list(student.reader.head.named_weights().values()), "adam", _HEAD_RATE),
    ]
    step = _step_function(student, teacher, optimizers, target_specs(vectors))
    done = tf.Variable(0)
    checkpoint = tf.train.Checkpoint(done=done, state=[variable for each in optimizers for variable in each.state])
    manager = tf.train.CheckpointManager(checkpoint, folder, max_to_keep=1)
    manager.restore_or_initialize()
    groups = [([c for c in corpora if c.source in sources], words) for sources, words in PASSES.values()]
    losses = []
    words = 0
    started = time.monotonic()
    for number in range(int(done) + 1, schedule.steps + 1):
        draws = random.Random(number)
        batches = [lay_out(draw_batch(*group, vectors, draws), vectors) for group in groups]
        progress = number / (schedule.steps + 1)
        factor = min(progress / _WARMUP, (1 - progress) / (1 - _WARMUP))
        losses.append(step([(*end_to_end(texts), targets) for texts, targets in batches], factor, float(number)))
        words += sum(len(targets.types) for _, targets in batches)
        if number % _CHECKPOINT_STEPS == 0 or number == schedule.steps:
            done.assign(number)
            manager.save()
            terms = " ".join(f"{term:.3f}" for term in np.mean(losses, axis=0))
            print(f"step {number}: {time.monotonic() - started:.0f} s, {words:,} words, losses {terms}", flush=True)
            losses.clear()


def _step_function(
    student: Student, teacher: Reader | None, optimizers: Sequence[Optimizer], specs: NameTargets
) -> Callable:
    """Returns the function that takes a step, and returns each pass's terms of the loss for a word."""
    weights = [optimizer.weights for optimizer in optimizers]

    def step(batches: list[tuple], factor: tf.Tensor, number: tf.Tensor) -> tf.Tensor:
        terms = []
        loss = 0.0
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(weights)
            for name, (words, lengths, targets) in zip(PASSES, batches, strict=True):
                taught = None
                with tape.stop_recording():
                    features = student.reader.features(words, lengths)
                    if teacher and name == "familiar":
                        taught = teacher(teacher.features(words, lengths), targets.vectors, None)
                sums = names_losses(student(features, targets.vectors), taught, targets)
                loss += tf.reduce_sum(sums)
                terms.append(sums / tf.cast(tf.size(words), tf.float32))
        gradients = tape.gradient(loss, weights)
        scale = 1 / tf.maximum(tf.linalg.global_norm(tf.nest.flatten(gradients)), 1.0)
        for optimizer, own in zip(optimizers, gradients, strict=True):
            optimizer.apply(own, scale, factor, number)
        return tf.concat(terms, axis=0)

    signature = [[(*ROW_SPECS, specs)] * len(PASSES), tf.TensorSpec([]), tf.TensorSpec([])]
    return tf.function(step, signature, autograph=False)
