"""Sets up the standard streams: output is UTF-8 and named in errors, and closed streams get placeholders."""

import errno
import io
import os
import select
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any


class _StandardOutput(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            # What is still buffered is dropped, or Python would report the same error again as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())
            reason = "it is closed" if error.errno == errno.EBADF else error.strerror
            raise OSError(error.errno, reason, "standard output") from None


def more_waiting(source: Path | None) -> Callable[[], bool]:
    """Returns a test of whether another line has arrived. If not, a sender may be waiting for the last one's answer."""
    return lambda: source is not None or bool(select.select([sys.stdin], [], [], 0)[0])


def set_up() -> None:
    """Call this before any file is opened, which would otherwise take the number of a closed stream."""
    # Using a closed input or output still fails, as its stand-in is opened the other way. Notices are dropped.
    for name, mode, access in (("stdin", "r", os.O_WRONLY), ("stdout", "w", os.O_RDONLY), ("stderr", "w", os.O_WRONLY)):
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, access)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, mode, closefd=False))
    output = _StandardOutput(sys.stdout.fileno(), "w", closefd=False)
    is_prompt = output.isatty() or getattr(sys.stdout, "write_through", False)
    sys.stdout = io.TextIOWrapper(io.BufferedWriter(output), "utf-8", line_buffering=is_prompt)
