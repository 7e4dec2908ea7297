"""Merges the requests that arrive while the model is busy, and runs them outside the event loop."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from starlette.exceptions import HTTPException

from tfner.client.protocol import BATCH_CHARACTERS, MAX_BATCH_SIZE, Outputs
from tfner.server.tensors import Inputs
from tfner.server.versions import Version

MAX_PADDED_BYTES = 16 << 20  # A request's texts times its longest. Every row of the answer is padded to the widest.
_PAUSE_SHARE = 0.5  # The longest pause after a batch, as a share of its time.
_MAX_PAUSE = 0.01  # The same, in seconds.
_DECODE = np.frompyfunc(bytes.decode, 1, 1)


class _Job(NamedTuple):
    version: Version
    signature: str
    inputs: Inputs
    rows: int
    size: int  # About the bytes of its strings.
    answer: "asyncio.Future[Outputs]"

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
        self._short = _Queue()
        self._long = _Queue()

    async def run(self, version: Version, signature: str, inputs: Inputs) -> Outputs:
        """Returns the outputs that the request would get alone. If it is cancelled while it waits, it never runs."""
        sizes = _row_sizes(inputs)
        if len(sizes) > 1 and len(sizes) * max(sizes) > MAX_PADDED_BYTES:
            raise HTTPException(
                413,
                f"The number of texts times the bytes of the longest is over {MAX_PADDED_BYTES:,}. "
                "Send long texts in requests of their own.",
            )
        job = _Job(version, signature, inputs, len(sizes), sum(sizes), asyncio.get_running_loop().create_future())
        queue = self._long if job.is_long else self._short
        queue.add(job)
        try:
            return await job.answer
        except asyncio.CancelledError:
            queue.remove(job)
            raise


class _Queue:
    """Runs one batch at a time in a thread. A request that finds it idle starts at once."""

    def __init__(self) -> None:
        self._waiting: list[_Job] = []
        self._thread = ThreadPoolExecutor(1)
        self._task: asyncio.Task | None = None
        self._missing = 0  # The requests that `_gather` still waits for.
        self._room = 0.0  # The share of the next batch that is empty.
        self._gathered = asyncio.Event()

    def add(self, job: _Job) -> None:
        self._waiting.append(job)
        self._missing -= 1
        self._room -= job.share
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._work())
        elif self._missing <= 0 or self._room <= 0:
            self._gathered.set()

    def remove(self, job: _Job) -> None:
        self._waiting = [other for other in self._waiting if other is not job]

    async def _work(self) -> None:
        while self._waiting:
            batch = self._take_batch()
            start = time.perf_counter()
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

        Callers in a loop would otherwise alternate in two half-full batches, which nearly halves the throughput.
        """
        self._missing = callers
        self._room = 1 - sum(job.share for job in self._waiting)
        if self._room > 0:
            self._gathered.clear()
            timer = asyncio.get_running_loop().call_later(seconds, self._gathered.set)
            await self._gathered.wait()
            timer.cancel()

    def _take_batch(self) -> list[_Job]:
        """Takes the oldest job, and as many as fit of the others for the same version and signature."""
        first, *others = self._waiting
        self._waiting = []
        batch = [first]
        rows = first.rows
        size = first.size
        for job in others:
            fits = rows + job.rows <= MAX_BATCH_SIZE and size + job.size <= BATCH_CHARACTERS
            if fits and job.version is first.version and job.signature == first.signature:
                batch.append(job)
                rows += job.rows
                size += job.size
            else:
                self._waiting.append(job)
        return batch


def _row_sizes(inputs: Inputs) -> list[int]:
    """Returns the bytes of the strings in each row. Every string counts one more, as an empty token is a word too."""
    if "tokens" in inputs:
        return [sum(map(len, row)) + len(row) for row in inputs["tokens"]]
    return [sum(map(len, row)) + len(row) for row in zip(*inputs.values(), strict=True)]


def _run(batch: list[_Job]) -> Sequence[Outputs | Exception]:
    """Returns each job's outputs or error. A batch that fails is run job by job, so that no job gets another's."""
    first = batch[0]
    try:
        outputs = first.version.session.run(first.signature, _joined(batch), is_long=first.is_long)
        return list(_split(outputs, batch))
    except Exception as error:
        return [error] if len(batch) == 1 else [_run([job])[0] for job in batch]


def _joined(batch: list[_Job]) -> dict[str, np.ndarray]:
    """Returns the inputs of all the jobs. Rows of tokens are padded with empty ones, which no length may reach."""
    inputs = {name: [row for job in batch for row in job.inputs[name]] for name in batch[0].inputs}
    if rows := inputs.get("tokens"):
        width = max(map(len, rows))
        inputs["lengths"] = [n if n <= len(row) else -1 for n, row in zip(inputs["lengths"], rows, strict=True)]
        inputs["tokens"] = [row + [b""] * (width - len(row)) for row in rows]
    return {name: np.array(column, object) for name, column in inputs.items()}


def _split(outputs: dict[str, np.ndarray], batch: list[_Job]) -> Iterator[Outputs]:
    """Yields each job's rows, with strings decoded. They have its own width, which tells nothing of the others."""
    counts = outputs["count"].tolist()
    start = 0
    outputs = {name: _DECODE(array) if array.dtype == object else array for name, array in outputs.items()}
    for job in batch:
        rows = slice(start, start + job.rows)
        own = rows, slice(max(0, *counts[rows]))
        yield {name: array[own if array.ndim == 2 else rows].tolist() for name, array in outputs.items()}
        start += job.rows
