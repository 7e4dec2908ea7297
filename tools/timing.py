"""The stopwatch that tfner and its peers share."""

import statistics
import time
from collections.abc import Callable


def milliseconds(function: Callable[[], object], seconds: float = 0.3) -> float:
    """The median time of a call, after one that warms up, over at least three calls and `seconds`."""
    function()
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)
