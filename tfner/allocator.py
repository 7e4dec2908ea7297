"""One setting of the C allocator, which can halve the time of a step on a CPU."""

import ctypes
import platform

_M_TOP_PAD = -2
_KEPT_BYTES = 64 << 20


def keep_freed_memory() -> None:
    """Stops glibc from handing each step's tensors back to the system, only to fault them in again for the next."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_TOP_PAD, _KEPT_BYTES)
