"""Merges the requests that arrive while the model is busy, and runs them outside the event loop."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from starlette.exceptions import HTTPException

from tfner.server.tensors import Arrays
from tfner.server.versions import Version
from tfner.serving.protocol import BATCH_CHARACTERS, MAX_BATCH_SIZE

MAX_PADDED_BYTES = 16 << 20  # A request's texts times its longest. Every row of the answer is padded to the widest.
_PAUSE_SHARE, _MAX_PAUSE = 0.5, 0.01  # The most that is waited after a batch, as a share of its time and in seconds.


class _Job(NamedTuple):
    version: Version
    signature: str
    inputs: Arrays
    rows: int
    size: int  # About the bytes of its strings.
    answer: "asyncio.Future[Arrays]"

    @property
    def is_long(self) -> bool:
        return self.size > BATCH_CHARACTERS

    @property
    def share(self) -> float:
        """How much of a batch it fills."""
        return max(self.rows / MAX_BATCH_SIZE, self.size / BATCH_CHARACTERS)


class Batcher:
    """Runs requests in two queues, so that a long text does not keep the sentences waiting until it is done."""

    def __init__(self) -> None:
        self._short, self._long = _Queue(), _Queue()

    async def run(self, version: Version, signature: str, inputs: Arrays) -> Arrays:
        """Returns the outputs that the request would get alone."""
        sizes = _row_sizes(inputs)
        if len(sizes) > 1 and len(sizes) * max(sizes) > MAX_PADDED_BYTES:
            raise HTTPException(
                413,
                f"The number of texts times the bytes of the longest is over {MAX_PADDED_BYTES:,}. "
                "Send long texts in requests of their own.",
            )
        job = _Job(version, signature, inputs, len(sizes), sum(sizes), asyncio.get_running_loop().create_future())
        (self._long if job.is_long else self._short).add(job)
        return await job.answer


class _Queue:
    """Runs one batch at a time in a thread. A request that finds it idle starts at once."""

    def __init__(self) -> None:
        self._waiting: list[_Job] = []
        self._thread = ThreadPoolExecutor(1)
        self._task: asyncio.Task | None = None
        self._missing, self._room, self._gathered = 0, 0.0, asyncio.Event()  # The state of `_gather`.

    def add(self, job: _Job) -> None:
        self._waiting.append(job)
        self._missing, self._room = self._missing - 1, self._room - job.share
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._work())
        elif self._missing <= 0 or self._room <= 0:
            self._gathered.set()

    async def _work(self) -> None:
        while self._waiting:
            batch, start = self._take_batch(), time.perf_counter()
            results = await asyncio.get_running_loop().run_in_executor(self._thread, _run, batch)
            for job, result in zip(batch, results, strict=True):
                if job.answer.cancelled():
                    continue
                if isinstance(result, Exception):
                    job.answer.set_exception(result)
                else:
                    job.answer.set_result(result)
            await self._gather(len(batch), min((time.perf_counter() - start) * _PAUSE_SHARE, _MAX_PAUSE))

    async def _gather(self, callers: int, seconds: float) -> None:
        """Waits for as many requests as were just answered, unless a batch is full or the time is up before that.

        Callers in a loop would otherwise settle into two groups that take turns, and half a batch of sentences costs
        a small model most of the time of a whole one.
        """
        self._missing, self._room = callers, 1 - sum(job.share for job in self._waiting)
        if self._room > 0:
            self._gathered.clear()
            timer = asyncio.get_running_loop().call_later(seconds, self._gathered.set)
            await self._gathered.wait()
            timer.cancel()

    def _take_batch(self) -> list[_Job]:
        """Takes the oldest job, and as many as fit of the others for the same version and signature."""
        first, *others = self._waiting
        batch, rows, size, self._waiting = [first], first.rows, first.size, []
        for job in others:
            fits = rows + job.rows <= MAX_BATCH_SIZE and size + job.size <= BATCH_CHARACTERS
            if fits and job.version is first.version and job.signature == first.signature:
                batch.append(job)
                rows, size = rows + job.rows, size + job.size
            else:
                self._waiting.append(job)
        return batch


def _row_sizes(inputs: Arrays) -> list[int]:
    """Returns the bytes of the strings in each row. Every string counts one more, as an empty token is a word too."""
    tables = [array.reshape(len(array), -1).tolist() for array in inputs.values() if array.dtype == object]
    return [sum(len(string) + 1 for row in rows for string in row) for rows in zip(*tables, strict=True)]


def _run(batch: list[_Job]) -> list[Arrays | Exception]:
    """Returns each job's outputs or error. A batch that fails is run job by job, so that no job gets another's."""
    first = batch[0]
    try:
        inputs = {name: _joined([job.inputs[name] for job in batch]) for name in first.inputs}
        outputs = first.version.session.run(first.signature, inputs, is_long=first.is_long)
    except Exception as error:
        return [error] if len(batch) == 1 else [_run([job])[0] for job in batch]
    results: list[Arrays | Exception] = []
    counts, start = outputs["count"].tolist(), 0
    for job in batch:
        rows = slice(start, start + job.rows)
        own = slice(max(0, *counts[rows]))  # The merged width would tell a caller about the others' texts.
        results.append({name: array[rows, own] if array.ndim == 2 else array[rows] for name, array in outputs.items()})
        start += job.rows
    return results


def _joined(arrays: list[np.ndarray]) -> np.ndarray:
    """Joins the jobs' values of one input. Rows of tokens are padded with empty ones."""
    if arrays[0].ndim == 2:
        width = max(array.shape[1] for array in arrays)
        arrays = [np.hstack([array, np.full((len(array), width - array.shape[1]), b"", object)]) for array in arrays]
    return np.concatenate(arrays)
