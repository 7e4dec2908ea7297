"""What this machine's hardware makes of --precision."""

import contextlib
from collections.abc import Iterator

import tensorflow as tf

from tfner.core.messages import log
from tfner.core.process import cpu_flags

_HARDWARE = {"bfloat16": "avx512_bf16, AMX or a recent GPU", "int8": "an x86-64 CPU with AVX2, and no GPU"}
# The instruction sets that compute in each precision, the fastest first, and the CPU flags that stand for each.
_INSTRUCTION_SETS = {
    "float32": {"AVX-512": {"avx512f"}, "AVX2": {"avx2"}},
    "bfloat16": {"avx512_bf16 or AMX": {"avx512_bf16", "amx_bf16"}},
    "int8": {"VNNI": {"avx512_vnni", "avx_vnni"}, "AVX2": {"avx2"}},
}


def training_dtype(precision: str) -> tf.DType:
    """Resolves `auto` to bfloat16 where the hardware computes in it. Elsewhere that is slower than float32."""
    if precision == "auto":
        return tf.bfloat16 if is_native("bfloat16") else tf.float32
    return tf.as_dtype(precision)


def instruction_sets(precision: str) -> list[str]:
    """Names those with which this CPU computes in a precision, the fastest first. Beside a GPU, none is used."""
    flags = [] if tf.config.get_visible_devices("GPU") else cpu_flags()
    return [name for name, signs in _INSTRUCTION_SETS[precision].items() if not signs.isdisjoint(flags)]


def is_native(precision: str) -> bool:
    """Whether the hardware computes in this precision, and need not emulate it."""
    if precision == "bfloat16" and (gpus := tf.config.get_visible_devices("GPU")):
        return tf.config.experimental.get_device_details(gpus[0]).get("compute_capability", (0,)) >= (8,)
    return precision == "float32" or bool(instruction_sets(precision))


def warn_if_emulated(precision: str) -> None:
    if not is_native(precision):
        log.warning(f"{precision} is slower than float32 on this machine. It needs {_HARDWARE[precision]}.")


@contextlib.contextmanager
def full_float32() -> Iterator[None]:
    """Turns TensorFloat-32 off, with which newer GPUs round the inputs of a float32 product to ten bits."""
    was_enabled = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(was_enabled)
