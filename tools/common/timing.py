"""Times function calls. It needs only the standard library, so that the peers' workers can use it too."""

import time
from collections.abc import Callable
from pathlib import Path

_INSTRUCTIONS = ("avx2", "avx512f", "avx_vnni", "avx512_vnni", "avx512_bf16", "amx_int8", "amx_bf16", "asimddp", "i8mm")


def seconds(function: Callable, *arguments: object) -> float:
    """Returns the time of one call."""
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def cpu_instructions() -> str:
    """Names those of the CPU's instruction sets that speed matrix products up. This needs Linux."""
    flags = Path("/proc/cpuinfo").read_text().split()
    return ", ".join(name for name in _INSTRUCTIONS if name in flags) or "no vector instructions of note"
