"""The data-parallel training step: it shards each batch across the devices of a strategy, and sums their gradients."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfner.runs.devices import Devices
from tfner.training.objectives import Batch, Objective, sum_over_devices
from tfner.training.step import Step

_STEPS_PER_DATASET = 500  # A dataset is held in memory, and takes a moment to start.


class DistributedStep(Step):
    """Makes the same update as `Step`. The gradients are dense, and are summed over the devices before clipping."""

    def __init__(self, objective: Objective, devices: Devices) -> None:
        super().__init__(objective, devices)
        self._replicas = devices.strategy.num_replicas_in_sync
        self._shapes: list[np.ndarray] = []  # The largest shape so far of each tensor of a batch.
        self._traced_pass = tf.function(self._pass, autograph=False)

    def run(self, batches: Sequence[Batch], schedules: Sequence[float]) -> Iterator[float]:
        for first in range(0, len(batches), _STEPS_PER_DATASET):
            steps = [self._objective.parts(batch, self._replicas) for batch in batches[first:][:_STEPS_PER_DATASET]]
            dataset = functools.partial(self._dataset, [part for parts in steps for part in parts])
            feed = iter(self._devices.strategy.distribute_datasets_from_function(dataset))
            for parts, schedule in zip(steps, schedules[first:], strict=False):
                total = 0.0
                summed = None
                for part in parts:
                    loss, summed = self._traced_pass(feed, summed, tf.constant(schedule) if part is parts[-1] else None)
                    total += float(loss)
                yield total

    def _pass(self, feed: Iterator, summed: Any, schedule: tf.Tensor | None) -> tuple[tf.Tensor, Any]:
        strategy = self._devices.strategy
        # A TPU's strategy compiles what it runs by itself.
        function = tf.function(self._on_device, jit_compile=True) if self._devices.name == "xla" else self._on_device
        loss, summed = strategy.run(function, (next(feed), summed, schedule))
        return strategy.reduce("SUM", loss, axis=None), summed

    def _on_device(self, batch: tuple, summed: Any, schedule: tf.Tensor | None) -> tuple[tf.Tensor, Any]:
        """Adds to the `summed` gradients. A step's last part comes with its `schedule`, and makes the update."""
        loss, gradients = self._gradients(batch)
        if summed:
            gradients = list(map(tf.add, gradients, summed))
        if schedule is None:
            return loss, gradients
        self._update(sum_over_devices(gradients), schedule)
        return loss, []

    def _shard(self, batch: Batch, index: int) -> list[bytes]:
        """Serialises one device's rows. All devices must take part, so one with no row gets one that does not count."""
        rows = batch[index :: self._replicas]
        tensors = tf.nest.flatten((self._objective.inputs(rows or batch[:1]), tf.constant(min(len(rows), 1))))
        return [tf.io.serialize_tensor(tensor).numpy() for tensor in tensors]

    def _dataset(self, parts: Sequence[Batch], context: tf.distribute.InputContext) -> tf.data.Dataset:
        """Returns the encoded shards for one machine's devices, in turn."""
        specs = (self._objective.input_specs, tf.TensorSpec([], tf.int32))

        def encode(shard: tf.Tensor) -> tuple:
            pairs = zip(tf.unstack(shard), tf.nest.flatten(specs), strict=True)
            parsed = [tf.ensure_shape(tf.io.parse_tensor(data, spec.dtype), spec.shape) for data, spec in pairs]
            inputs, counts = tf.nest.pack_sequence_as(specs, parsed)
            features, targets = self._objective.encode(*inputs)
            features = features._replace(lengths=features.lengths * counts)
            return features.paddable() if self._devices.is_compiled else features, targets

        devices = np.split(np.arange(self._replicas), context.num_input_pipelines)[context.input_pipeline_id]
        shards = tf.constant([self._shard(part, index) for part in parts for index in devices])
        batches = tf.data.Dataset.from_tensor_slices(shards).map(encode)
        # The loop counts the steps. Without an end, the machines need not ask each other whether it has come.
        return (self._with_static_shapes(batches) if self._devices.is_compiled else batches).repeat()

    def _with_static_shapes(self, batches: tf.data.Dataset) -> tf.data.Dataset:
        """Pads each open axis to a power of two that holds every batch so far, so that a run compiles about once."""
        batches = batches.cache()
        specs = tf.nest.flatten(batches.element_spec)
        for batch in batches:
            shapes = [np.array(tensor.shape) for tensor in tf.nest.flatten(batch)]
            self._shapes = list(map(np.maximum, shapes, self._shapes or shapes))
        padded = [
            [known or 1 << int(size - 1).bit_length() for known, size in zip(spec.shape, shape, strict=True)]
            for spec, shape in zip(specs, self._shapes, strict=True)
        ]

        def pad(*batch: Any) -> tuple:
            pairs = zip(tf.nest.flatten(batch), padded, strict=True)
            tensors = [tf.ensure_shape(tf.pad(t, (to - tf.shape(t))[:, None] * [0, 1]), to) for t, to in pairs]
            return tf.nest.pack_sequence_as(batch, tensors)

        return batches.map(pad)
