"""What this machine's hardware makes of --precision."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import tensorflow as tf

from tfner.core.messages import log

HARDWARE = {"bfloat16": "avx512_bf16, AMX or a recent GPU", "int8": "a CPU with VNNI, and no GPU"}
# Without its flags, oneDNN refuses bfloat16, and in int8 its sums overflow or take 1,000 times as long.
_CPU_FLAGS = {"bfloat16": {"avx512_bf16", "amx_bf16"}, "int8": {"avx512_vnni", "avx_vnni"}}


def training_dtype(precision: str) -> tf.DType:
    """Resolves `auto` to bfloat16 where the hardware computes in it. Elsewhere that is slower than float32."""
    if precision == "auto":
        return tf.bfloat16 if is_native("bfloat16") else tf.float32
    return tf.as_dtype(precision)


def is_native(precision: str) -> bool:
    """Whether the hardware computes in this precision, and need not emulate it."""
    if gpus := tf.config.get_visible_devices("GPU"):
        is_recent = tf.config.experimental.get_device_details(gpus[0]).get("compute_capability", (0,)) >= (8,)
        return precision == "float32" or (precision == "bfloat16" and is_recent)
    return precision == "float32" or not _CPU_FLAGS[precision].isdisjoint(_cpu_flags())


def warn_if_emulated(precision: str) -> None:
    if not is_native(precision):
        log.warning(f"{precision} is slower than float32 on this machine. It needs {HARDWARE[precision]}.")


@contextlib.contextmanager
def full_float32() -> Iterator[None]:
    """Turns TensorFloat-32 off, with which newer GPUs round the inputs of a float32 product to ten bits."""
    was_enabled = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(was_enabled)


def _cpu_flags() -> list[str]:
    cpu = Path("/proc/cpuinfo")
    return cpu.read_text().split() if cpu.exists() else []
