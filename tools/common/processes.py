"""Runs the `tfner` command in a new process, and measures its time and memory, or keeps its server running."""

import contextlib
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    gigabytes: float  # The peak of resident memory.


def resident_bytes(pid: int, *, peak: bool = False) -> int:
    """Returns the memory that a running process holds, or the most that it has held. This needs Linux."""
    field = "VmHWM" if peak else "VmRSS"
    return 1024 * int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def run_tfner(*arguments: str) -> Cost:
    """Runs one command and drops its standard output. Raises `CalledProcessError` if it fails."""
    start = time.monotonic()
    with subprocess.Popen([sys.executable, "-m", "tfner", *arguments], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), process.args)
    return Cost(time.monotonic() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9)


@contextlib.contextmanager
def serving(*flags: str, token: str = "") -> Iterator[tuple[subprocess.Popen, str]]:
    """Runs `tfner serve` on a free port of loopback, and yields its process and its URL once it is ready."""
    command, environment = [sys.executable, "-m", "tfner", "serve", "--port=0", *flags], {"TFNER_TOKEN": token}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | environment) as process:
        try:
            if not (line := process.stdout.readline()):
                raise subprocess.CalledProcessError(process.wait(), command)
            yield process, line.split()[-1]
        finally:
            process.terminate()
            process.communicate()
