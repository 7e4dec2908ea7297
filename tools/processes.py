"""Runs the `tfner` command and measures it."""

import os
import subprocess
import sys
import time


def run_tfner(*arguments: str) -> tuple[float, float]:
    """The seconds and the peak gigabytes of one command, whose standard output is dropped. It must succeed."""
    start = time.monotonic()
    process = subprocess.Popen([sys.executable, "-m", "tfner", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), process.args)
    return time.monotonic() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
