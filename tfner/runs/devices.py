"""Opens the devices that a run trains on, and passes values between its machines."""

import contextlib
import dataclasses
import functools
import io
import json
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np
import tensorflow as tf

from tfner.core.messages import UserError, counted, first_line, listed, log
from tfner.core.private_apis import is_tpu_build
from tfner.runs.cluster import is_chief, read_cluster
from tfner.runs.fingerprint import Fingerprint

_Result = TypeVar("_Result")
_CONNECTION_ERRORS = (tf.errors.UNAVAILABLE, tf.errors.ABORTED, tf.errors.CANCELLED, tf.errors.DEADLINE_EXCEEDED)


@dataclasses.dataclass(frozen=True)
class Devices:
    """A `tf.distribute` strategy under its name in --strategy. The chief is the machine that reads and writes."""

    name: str = "single"
    strategy: tf.distribute.Strategy = dataclasses.field(default_factory=tf.distribute.get_strategy)
    is_chief: bool = True

    @property
    def is_compiled(self) -> bool:
        """Whether XLA compiles the whole step, which then needs static shapes."""
        return self.name in ("tpu", "xla")

    def scope(self) -> contextlib.AbstractContextManager:
        """Returns the scope in which to create the variables that a step uses."""
        return contextlib.nullcontext() if self.name == "single" else self.strategy.scope()

    def on_chief(self, function: Callable[[], _Result]) -> _Result:
        """Calls `function` on the chief alone. Every machine waits for it, and gets its result: JSON or an array.

        So the machines need no shared disk, and they cannot disagree on when to stop.
        """
        if self.name != "multi_worker":
            return function()
        data = b""
        if self.is_chief:
            result = function()
            buffer = io.BytesIO()
            if isinstance(result, np.ndarray):
                np.save(buffer, result)
            data = buffer.getvalue() or json.dumps(result).encode()
        (size,) = self._sum(np.array([len(data)]))
        data = self._sum(np.frombuffer(data.ljust(size + -size % 8, b"\0"), np.int64)).tobytes()[:size]
        return np.load(io.BytesIO(data)) if data.startswith(np.lib.format.MAGIC_PREFIX) else json.loads(data)

    def copy_from_chief(self, variables: list[tf.Variable]) -> None:
        if self.name == "multi_worker":
            for variable in variables:
                variable.assign(self.on_chief(lambda: np.asarray(variable.numpy())))  # noqa: B023  It is called at once.

    def check_same_run(self, fingerprint: Fingerprint) -> None:
        """Refuses machines with different data or settings, which would learn nonsense or wait for ever."""
        if self.name == "multi_worker":
            changes = " and ".join(fingerprint.differences(self.on_chief(lambda: fingerprint.values)))
            if self._sum(np.array([len(changes)]))[0]:
                found = f"this worker differs from the chief in {changes}" if changes else "a worker's run differs"
                raise UserError(f"--strategy: {found}. Give every machine the same settings and files.")

    def _sum(self, values: np.ndarray) -> np.ndarray:
        """Sums integers over the machines. If all but one give zeros, this broadcasts that one's values exactly."""
        tensor = tf.constant(values, tf.int64)
        first = iter([tensor])  # Only the first of a machine's devices counts.
        by_device = self.strategy.experimental_distribute_values_from_function(lambda _: next(first, tensor * 0))
        return self.strategy.reduce("SUM", by_device, axis=None).numpy()


@contextlib.contextmanager
def open_devices(name: str) -> Iterator[Devices]:
    """Yields the devices of a strategy. With several machines, TensorFlow must not have run anything yet."""
    try:
        devices = Devices() if name == "single" else Devices(name, _strategy(name), is_chief(name))
        _announce(devices)
        yield devices
    except tf.errors.OpError as error:
        is_lost = error.error_code in _CONNECTION_ERRORS or "collective" in error.message.lower()
        if name not in ("multi_worker", "tpu") or not is_lost:
            raise
        raise UserError(
            f"--strategy: a machine of this run has stopped or cannot be reached ({type(error).__name__}). "
            "Run the same command again on all of them to resume."
        ) from None


def _announce(devices: Devices) -> None:
    """Names the devices of this machine that hold the weights."""
    strategy = devices.strategy
    is_single = devices.name == "single"
    paths = [tf.Variable(0.0).device] if is_single else strategy.extended.worker_devices
    names = [path.rpartition("device:")[2] for path in paths]
    where = ", ".join(names)
    has_gpu = names[0].startswith("GPU")
    if has_gpu:
        details = map(tf.config.experimental.get_device_details, tf.config.get_visible_devices("GPU")[: len(names)])
        where += f" ({listed({gpu.get('device_name', 'unknown model') for gpu in details})})"
    total = "" if is_single else f" Strategy {devices.name}: {counted(strategy.num_replicas_in_sync, 'device')} in all."
    log.info(f"Running on {where}.{total}")
    if devices.name == "mirrored" and not has_gpu:
        log.warning("--strategy is 'mirrored', but TensorFlow has no GPU to use. This run trains on the CPU.")


@functools.cache  # A second strategy in a process would reuse the keys of the first one's collective operations.
def _strategy(name: str) -> tf.distribute.Strategy:
    if name == "multi_worker":
        return _multi_worker_strategy()
    if name == "tpu":
        return _tpu_strategy()
    if name == "xla" and is_tpu_build():
        raise UserError("--strategy is 'xla', but tensorflow-tpu compiles only for a TPU. Use --strategy=tpu.")
    local = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    return tf.distribute.MirroredStrategy(local) if name == "mirrored" else tf.distribute.OneDeviceStrategy(local[0])


def _multi_worker_strategy() -> tf.distribute.Strategy:
    read_cluster().wait_for_all()
    try:
        return tf.distribute.MultiWorkerMirroredStrategy()
    except RuntimeError:
        raise UserError("--strategy=multi_worker needs a process in which TensorFlow has run nothing.") from None
    except tf.errors.OpError as error:
        cause = first_line(error.message)
        raise UserError(f"--strategy: cannot join ({cause}). Check each HOST:PORT in TF_CONFIG.") from None


def _tpu_strategy() -> tf.distribute.Strategy:
    """Connects to this machine's TPU. Only the `tensorflow-tpu` build lists it, once that has loaded libtpu."""
    if not tf.config.list_physical_devices("TPU"):
        remedy = (
            "Run on a TPU VM whose TPU no other process holds. TF_CPP_MIN_LOG_LEVEL=0 shows whether libtpu loads."
            if is_tpu_build()
            else "This build of TensorFlow cannot use one: install tensorflow-tpu as tfner's docs/devices.md describes."
        )
        raise UserError(f"--strategy is 'tpu', but TensorFlow finds no TPU on this machine. {remedy}")
    resolver = tf.distribute.cluster_resolver.TPUClusterResolver("local")
    tf.tpu.experimental.initialize_tpu_system(resolver)
    return tf.distribute.TPUStrategy(resolver)
