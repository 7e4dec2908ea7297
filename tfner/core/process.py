"""Starts TensorFlow, and tunes the process for it. docs/reference/python.md lists what a host program may notice."""

import contextlib
import ctypes
import functools
import gc
import os
import platform
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from tfner.core.messages import UserError, log

# The passes of TensorFlow's graph optimiser that make a tagger faster. The others only delay its first call.
GRAPPLER_PASSES = ("function", "common_subgraph_elimination", "dependency", "remap")
# Parameters of glibc's mallopt.
_M_TOP_PAD = -2
_M_MMAP_THRESHOLD = -3
_BACKEND_ADVICE = (
    "tfner needs the backend 'tensorflow'. Set the environment variable KERAS_BACKEND=tensorflow, which wins over "
    "~/.keras/keras.json, and start Python again."
)
_tensorflow_pid: int | None = None  # The process that first used TensorFlow. A fork inherits the value.


def start_tensorflow(environment: Mapping[str, str] | None = None) -> None:
    """Tunes the process and imports TensorFlow, with the variables in `environment` if it is not yet imported."""
    check_not_forked()
    if os.environ.get("TFNER_TUNE_PROCESS") != "0":
        _tune_process(environment or {})
    check_keras_backend()
    _warn_of_unusable_gpu()


def check_keras_backend() -> None:
    """Imports Keras, and raises `UserError` unless it uses TensorFlow. The host's choice is not overruled."""
    try:
        with garbage_collection_paused():
            import keras
    except (ImportError, ValueError) as error:  # The backend is not installed, or is unknown.
        raise UserError(f"Keras cannot start its backend: {error}. {_BACKEND_ADVICE}") from error
    if keras.config.backend() != "tensorflow":
        raise UserError(f"Keras uses the backend {keras.config.backend()!r} in this process. {_BACKEND_ADVICE}")


def _tune_process(environment: Mapping[str, str]) -> None:
    """Makes the lasting changes to the process, which can halve the time of a step. The user's own variables win."""
    if platform.libc_ver()[0] == "glibc":  # Keep freed memory, as the next step needs tensors of the same sizes.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_TOP_PAD, 64 << 20)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
    if "tensorflow" not in sys.modules:
        # Without AVX2, oneDNN's float32 products are hundreds of times slower than TensorFlow's own.
        defaults = {"TF_ENABLE_ONEDNN_OPTS": "1"} if "avx2" in cpu_flags() else {}
        for name, value in {**defaults, "TF_CPP_MIN_LOG_LEVEL": "3", **environment}.items():
            os.environ.setdefault(name, value)
        # oneDNN announces itself before TensorFlow reads its log level.
        with _stderr_silenced() if os.environ["TF_CPP_MIN_LOG_LEVEL"] == "3" else contextlib.nullcontext():
            check_keras_backend()  # Keras imports TensorFlow, or else a backend that must come before it.
    from tensorflow import config

    # TensorFlow would take all of every GPU's memory at once. Unlike `set_memory_growth`, the variable is no error
    # once TensorFlow has run something.
    gpus = config.list_physical_devices("GPU")
    if gpus and all(
        config.experimental.get_memory_growth(gpu) is None and not config.get_logical_device_configuration(gpu)
        for gpu in gpus
    ):
        os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")


def cpu_flags() -> list[str]:
    """Returns the words of Linux's description of the CPU, among which are its instruction sets, such as avx2."""
    description = Path("/proc/cpuinfo")
    return description.read_text().split() if description.exists() else []


def usable_cores() -> int:
    """Counts the cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def is_forked() -> bool:
    """Whether this process is a fork of one that has used TensorFlow, whose threads do not survive a fork."""
    return _tensorflow_pid not in (None, os.getpid())


def check_not_forked() -> None:
    """Raises `UserError` where TensorFlow would hang, and otherwise notes that this process uses TensorFlow."""
    global _tensorflow_pid
    if is_forked():
        raise UserError(
            "This process was forked after its parent had loaded a model, and TensorFlow would hang in it. Start the "
            'workers with multiprocessing.get_context("spawn"), or load the model only after the fork.'
        )
    _tensorflow_pid = os.getpid()


@contextlib.contextmanager
def garbage_collection_paused() -> Iterator[None]:
    """Pauses Python's cycle collector, which would keep walking the many objects that are being created."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@functools.cache
def _warn_of_unusable_gpu() -> None:
    import tensorflow as tf

    if not tf.config.list_physical_devices("GPU") and _driver_has_gpu():
        remedy = (
            "Install its CUDA libraries with `pip install '.[gpu]'` in your clone of tfner. "
            "If you have, set TF_CPP_MIN_LOG_LEVEL=0 to see TensorFlow's reason."
            if tf.test.is_built_with_cuda()
            else "This build of TensorFlow has no CUDA support."
        )
        log.warning(
            f"This machine has an NVIDIA GPU that TensorFlow cannot use. {remedy} "
            "To use the CPU without this warning, set CUDA_VISIBLE_DEVICES=-1."
        )


def _driver_has_gpu() -> bool:
    """Asks NVIDIA's driver, which needs no CUDA toolkit and leaves out what CUDA_VISIBLE_DEVICES hides."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    return driver.cuInit(0) == 0 and driver.cuDeviceGetCount(ctypes.pointer(count)) == 0 and count.value > 0


@contextlib.contextmanager
def _stderr_silenced() -> Iterator[None]:
    saved = os.dup(2)
    with Path(os.devnull).open("wb") as null:
        os.dup2(null.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
