"""What this machine's hardware makes of --precision."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import tensorflow as tf

from tfner.core.messages import log

_BFLOAT16_FLAGS = {"avx512_bf16", "amx_bf16"}
_INT8_FLAGS = {"avx512bw", "avx_vnni"}  # Without them, oneDNN may use reference code that is 1,000 times as slow.


def training_dtype(precision: str) -> tf.DType:
    """Resolves `auto` to bfloat16 where the hardware computes in it. Elsewhere that is slower than float32."""
    if precision == "auto":
        return tf.bfloat16 if has_bfloat16() else tf.float32
    return tf.as_dtype(precision)


def warn_if_slower(precision: str) -> None:
    """Warns if this machine has to emulate the precision."""
    if precision == "bfloat16" and not has_bfloat16():
        log.warning("bfloat16 is slower than float32 on this machine. It needs avx512_bf16, AMX or a recent GPU.")
    if precision == "int8" and not has_int8():
        log.warning("int8 is slower than float32 on this machine. It needs a CPU with AVX-512 or AVX-VNNI, and no GPU.")


@contextlib.contextmanager
def full_float32() -> Iterator[None]:
    """Turns TensorFloat-32 off, with which newer GPUs round the inputs of a float32 product to ten bits."""
    was_enabled = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(was_enabled)


def has_bfloat16() -> bool:
    if gpus := tf.config.get_visible_devices("GPU"):
        return tf.config.experimental.get_device_details(gpus[0]).get("compute_capability", (0,)) >= (8,)
    return not _BFLOAT16_FLAGS.isdisjoint(_cpu_flags())


def has_int8() -> bool:
    return not tf.config.get_visible_devices("GPU") and not _INT8_FLAGS.isdisjoint(_cpu_flags())


def _cpu_flags() -> list[str]:
    cpu = Path("/proc/cpuinfo")
    return cpu.read_text().split() if cpu.exists() else []
