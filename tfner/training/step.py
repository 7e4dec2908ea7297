"""The training step on one device: it sums the gradients of a batch's parts, clips them, and applies them."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import tensorflow as tf

from tfner.core.tracing import traced
from tfner.models.precision import training_dtype
from tfner.runs.devices import Devices
from tfner.training.objectives import Batch, Objective
from tfner.training.optimizer import Optimizer
from tfner.training.options import OptimizerOptions


class Step:
    """Is traced once, for batches of any shape."""

    def __init__(self, objective: Objective, devices: Devices) -> None:
        self._objective = objective
        self._devices = devices
        self._options = OptimizerOptions.pick(objective.settings)
        encoder = objective.network.encoder
        dtype = training_dtype(objective.settings["precision"])
        encoder.prepare_training(dtype=dtype, static_shapes=devices.is_compiled, save_memory=objective.saves_memory)
        # Only the word table is large enough to need a sparse gradient, and a strategy does not allow one.
        self._sparse = encoder.word_table.value if devices.name == "single" else None
        self._optimizers = _optimizers(objective, self._options, is_fused=devices.name == "single")
        self.weights = [weight for optimizer in self._optimizers for weight in optimizer.weights]
        self._steps = tf.Variable(0, dtype=tf.int64)
        self._batches = tf.Variable(0, dtype=tf.int64)
        self._traced_update: Any = None

    @property
    def state(self) -> list[tf.Variable]:
        """Every variable that a step changes."""
        return [self._steps, self._batches, *(variable for part in self._optimizers for variable in part.state)]

    def run(self, batches: Sequence[Batch], schedules: Sequence[float]) -> Iterator[float]:
        """Takes a step for each batch, and yields its summed loss. `schedules` scale the learning rates."""
        return map(self._take_step, batches, schedules)

    @functools.cached_property
    def _traced_gradients(self) -> Callable:
        objective = self._objective
        return traced(lambda *inputs: self._gradients(objective.encode(*inputs)), *objective.input_specs)

    def _take_step(self, batch: Batch, schedule: float) -> float:
        total = 0.0
        summed: list[Any] = []
        for part in self._objective.parts(batch):
            loss, gradients = self._traced_gradients(*self._objective.inputs(part))
            total += float(loss)
            for index, earlier in enumerate(summed):  # One weight at a time, so that no third copy is in memory.
                gradients[index] = _add(earlier, gradients[index])
                summed[index] = None
            summed = gradients
        if self._traced_update is None:
            sparse = tf.IndexedSlicesSpec(None, tf.float32, tf.int32)
            specs = [sparse if _is_sparse(gradient) else tf.TensorSpec(gradient.shape) for gradient in summed]
            self._traced_update = traced(self._update, specs, tf.TensorSpec([]))
        self._traced_update(summed, tf.constant(schedule))
        return total

    def _gradients(self, batch: tuple) -> tuple[tf.Tensor, list[Any]]:
        """Returns the loss and its gradients, for a batch's features and targets."""
        context = tf.distribute.get_replica_context()  # Each device needs its own dropout seed.
        number = (self._batches.assign_add(1) - 1) * context.num_replicas_in_sync
        number += tf.cast(context.replica_id_in_sync_group, tf.int64)
        seed = tf.stack([self._objective.settings["seed"], number])
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(self.weights)
            loss = self._objective.loss(batch[0], batch[1], seed)
        gradients = tape.gradient(loss, self.weights)
        return loss, [
            tf.IndexedSlices(gradient.values, tf.cast(gradient.indices, tf.int32))
            if weight is self._sparse
            else tf.convert_to_tensor(gradient)
            for gradient, weight in zip(gradients, self.weights, strict=True)
        ]

    def _update(self, gradients: list[Any], schedule: tf.Tensor) -> None:
        options = self._options
        gradients = [_sum_by_row(g, w) if _is_sparse(g) else g for g, w in zip(gradients, self.weights, strict=True)]
        # Dividing by --batch_size, and not by this batch's size, means that a word weighs the same in every batch.
        gradient_scale = tf.constant(1 / options.batch_size)
        if options.clip_norm:
            gradient_scale = tf.minimum(gradient_scale, options.clip_norm / tf.linalg.global_norm(gradients))
        step = tf.cast(self._steps.assign_add(1), tf.float32)
        remaining = iter(gradients)
        for optimizer in self._optimizers:
            optimizer.apply([next(remaining) for _ in optimizer.weights], gradient_scale, schedule, step)


def _optimizers(objective: Objective, options: OptimizerOptions, *, is_fused: bool) -> list[Optimizer]:
    """Returns one optimizer each for the word vectors, the rest of the encoder, and the head."""
    rule = "adam" if options.optimizer == "adam" else "momentum"
    encoder = objective.network.encoder
    body = [weight for weight in encoder.trainable_weights if weight is not encoder.word_table]
    head = [weight for weight in objective.head.named_weights().values() if weight.trainable]
    head_rate = options.learning_rate if options.head_learning_rate is None else options.head_learning_rate
    word_rule = "plain" if rule == "adam" and encoder.trains_words_by_sgd else rule
    tables = [encoder.word_table] if options.word_learning_rate else []
    return [
        Optimizer(tables, word_rule, options.word_learning_rate, is_fused=is_fused, is_table=True),
        Optimizer(body, rule, options.learning_rate, options.weight_decay, is_fused=is_fused),
        Optimizer(head, rule, head_rate, options.weight_decay, is_fused=is_fused),
    ]


def _is_sparse(gradient: Any) -> bool:
    return isinstance(gradient, tf.IndexedSlices)


def _add(first: Any, second: Any) -> Any:
    if _is_sparse(first):
        values = tf.concat([first.values, second.values], 0)
        return tf.IndexedSlices(values, tf.concat([first.indices, second.indices], 0))
    return first + second


def _sum_by_row(gradient: tf.IndexedSlices, table: tf.Variable) -> tf.IndexedSlices:
    """Sums the slices that belong to the same row, as the norm and Adam need, which also fixes the update's order."""
    rows, places = tf.unique(gradient.indices)
    summed = tf.math.unsorted_segment_sum(gradient.values, places, tf.size(rows))
    return tf.IndexedSlices(tf.ensure_shape(summed, [None, table.shape[1]]), rows)
