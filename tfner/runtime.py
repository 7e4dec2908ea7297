"""Settings of the process. They can halve the time of a step on a CPU, and that of reading a large file."""

import contextlib
import ctypes
import gc
import importlib
import os
import platform
import sys
from collections.abc import Iterator

_M_TOP_PAD, _M_MMAP_THRESHOLD = -2, -3


def start_tensorflow(*, is_transformer: bool) -> None:
    """Imports TensorFlow with the settings that suit an encoder, unless it is running or the user has chosen."""
    _keep_freed_memory()
    if "tensorflow" not in sys.modules:
        if is_transformer:  # Each of its operations can use every core, and two at once only get in each other's way.
            os.environ.setdefault("TF_NUM_INTEROP_THREADS", "1")
        if platform.machine() == "x86_64":
            os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
        with _silence() if os.environ.get("TF_CPP_MIN_LOG_LEVEL") == "3" else contextlib.nullcontext():
            importlib.import_module("tensorflow")


@contextlib.contextmanager
def without_cycle_checks() -> Iterator[None]:
    """While millions of objects without cycles are made, Python's collector would walk them again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _keep_freed_memory() -> None:
    """Stops glibc from handing each step's tensors back to the system, only to fault them in again for the next."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_TOP_PAD, 64 << 20)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)


@contextlib.contextmanager
def _silence() -> Iterator[None]:
    """oneDNN announces itself before TensorFlow reads its log level."""
    saved, null = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
        os.close(null)
