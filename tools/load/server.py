"""Measures `tfner serve` on loopback against the same export in a bare session, and checks every answer.

    python -m tools.load.server FILE EXPORT_DIR/VERSION [--only=latency,sentences,batches,long,swap,stop] [--seconds=60]

FILE has labelled sentences. The server runs on a copy of the version. The tool needs Linux and a quiet machine, and
exits with status 1 if an answer is an error or has other spans than the session gives. The parts are:

    latency    one sentence at a time, through HTTP and in the session in turns
    sentences  32 clients with one sentence a request for --seconds, and the server's memory
    batches    32 clients with 32 sentences a request for a third of that
    long       the status call and a sentence, while a text of --characters is tagged
    swap       a new version under load: a copy, or with --model_dir a real export of the same model
    stop       SIGTERM with requests under way
"""

import asyncio
import itertools
import json
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from pathlib import Path

import numpy as np

import tfner
from tools.common.command_line import new_parser, run_tool
from tools.common.internals import MAX_CHARACTERS, load_version
from tools.common.processes import resident_bytes, run_tfner, serving
from tools.common.timing import seconds
from tools.load.clients import Crowd, connect, message

_PARTS = ("latency", "sentences", "batches", "long", "swap", "stop")
_CLIENTS, _ROUNDS, _LATENCY_TEXTS, _BEST_BATCH = 32, 4, 200, 256


def spans(outputs: dict[str, list]) -> list[list[tuple]]:
    rows = zip(*(outputs[name] for name in ("count", "start", "end", "label")), strict=True)
    return [list(zip(*columns, strict=True))[:count] for count, *columns in rows]


def in_batches(texts: list[str], size: int) -> list[list[str]]:
    return [texts[start : start + size] for start in range(0, len(texts), size)]


class Bench:
    """Each part is a method, which prints its figures."""

    def __init__(self, flags: Namespace, texts: list[str], folder: Path, server: subprocess.Popen, port: int) -> None:
        self._flags, self._texts, self._folder, self._server, self._port = flags, texts, folder, server, port
        self._session, self._expected, self.faults = load_version(folder / "1").session, {}, 0
        for batch in in_batches(texts, _BEST_BATCH):
            outputs = {name: array.tolist() for name, array in self._run(batch).items()}
            self._expected |= zip(batch, spans(json.loads(json.dumps(outputs, default=bytes.decode))), strict=True)

    async def latency(self) -> None:
        async with connect(self._port) as connection:
            texts = self._texts[:_LATENCY_TEXTS]
            pairs = [(seconds(self._run, [text]), await connection.seconds(message([text]))) for text in texts]
        bare, served = (1000 * statistics.median(times) for times in zip(*pairs, strict=True))
        added = 1000 * statistics.median(second - first for first, second in pairs)
        print(f"One sentence: {bare:.2f} ms in the session and {served:.2f} ms served. HTTP adds {added:.2f} ms.")

    async def sentences(self) -> None:
        await self._throughput(1, self._flags.seconds, (_CLIENTS, _BEST_BATCH))

    async def batches(self) -> None:
        await self._throughput(32, self._flags.seconds / 3, (_BEST_BATCH,))

    async def long(self) -> None:
        words = " ".join(self._texts) + " "
        text = (words * (self._flags.characters // len(words) + 1))[: self._flags.characters]

        async def waits(request: bytes) -> list[float]:
            times = []
            async with connect(self._port) as other:
                while not times or not tagging.done():
                    times.append(1000 * await other.seconds(request))
                    await asyncio.sleep(0.02)
            return times

        async with connect(self._port) as connection:
            tagging = asyncio.create_task(connection.seconds(message([text])))
            results = await asyncio.gather(waits(message()), waits(message(self._texts[:1])))
            print(f"A text of {len(text):,} characters took {await tagging:.1f} s. Meanwhile:")
        for name, times in zip(("the status", "a sentence"), results, strict=True):
            print(f"  {name} took {statistics.median(times):.1f} ms, and at most {max(times):,.0f} ms")

    async def swap(self) -> None:
        batches, waits = in_batches(self._texts, 1), []
        crowd = Crowd(self._port, batches, _CLIENTS)
        async with crowd.running():
            if model_dir := self._flags.model_dir:
                await asyncio.to_thread(run_tfner, "export", f"--model_dir={model_dir}", f"--export_dir={self._folder}")
            else:
                await asyncio.to_thread(shutil.copytree, self._folder / "1", self._folder / ".draft")
                (self._folder / ".draft").rename(self._folder / "2")
            async with connect(self._port) as connection:
                while b'"2"' not in (answer := (await connection.ask(message()))[1]) and len(waits) < 3000:
                    waits.append(1000 * await connection.seconds(message()))
                    await asyncio.sleep(0.1)
            await asyncio.sleep(1)
        is_served = json.loads(answer)["model_version_status"][0].items() >= {("version", "2"), ("state", "AVAILABLE")}
        self.faults += not is_served
        print(f"Version 2 was {'taken up' if is_served else 'NOT taken up'} under load.")
        print(f"  While it loaded, the status took at most {max(waits, default=0):,.0f} ms.")
        self._check(crowd, batches)

    async def stop(self) -> None:
        """The signal comes with the first answer, when every request has been sent and most still wait."""

        async def ask(batch: list[str]) -> bool:
            async with connect(self._port) as connection:
                status, body = await connection.ask(message(batch))
            return status == 200 and spans(json.loads(body)["outputs"]) == [self._expected[text] for text in batch]

        batches = itertools.islice(itertools.cycle(in_batches(self._texts, 128)), _CLIENTS)
        tasks = [asyncio.create_task(ask(batch)) for batch in batches]
        _, pending = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        self._server.terminate()
        right, status = sum(await asyncio.gather(*pending)), self._server.wait()
        self.faults += len(pending) - right + bool(status)
        print(f"After SIGTERM, {right} of {len(pending)} waiting requests got their answers. The status was {status}.")

    async def _throughput(self, size: int, duration: float, bare_sizes: tuple[int, ...]) -> None:
        """The server and the session take turns, so that a change in the machine's speed meets both."""
        batches, memory, bare = in_batches(self._texts, size), [], {each: [] for each in bare_sizes}
        crowd = Crowd(self._port, batches, _CLIENTS)
        for _ in range(_ROUNDS):
            async with crowd.running():
                await asyncio.sleep(duration / _ROUNDS)
            memory.append(resident_bytes(self._server.pid) / 1e6)
            for each in bare_sizes:
                bare[each].append(self._bare_speed(each, duration / _ROUNDS / 8))
        speed = sum(len(batches[index]) * count for (index, _, _), count in crowd.answers.items()) / crowd.seconds
        print(f"{_CLIENTS} clients, {size} a request, {crowd.seconds:.0f} s: {speed:,.0f} sentences a second.")
        for each, speeds in bare.items():
            own = statistics.median(speeds)
            print(f"  That is {speed / own:.0%} of the session's {own:,.0f} in batches of {each}.")
        print(f"  The server's memory after each round: {', '.join(f'{value:,.0f}' for value in memory)} MB.")
        self._check(crowd, batches)

    def _bare_speed(self, size: int, duration: float) -> float:
        start, count, batches = time.perf_counter(), 0, itertools.cycle(in_batches(self._texts, size))
        while not count or time.perf_counter() < start + duration:
            count += len(self._run(next(batches))["count"])
        return count / (time.perf_counter() - start)

    def _check(self, crowd: Crowd, batches: list[list[str]]) -> None:
        errors = wrong = 0
        for (index, status, body), count in crowd.answers.items():
            if status != 200:
                errors += count
            elif spans(json.loads(body)["outputs"]) != [self._expected[text] for text in batches[index]]:
                wrong += count
        self.faults += errors + wrong
        print(
            f"  {crowd.answers.total():,} requests: {errors} errors, and {wrong} with other spans than the session's."
        )

    def _run(self, texts: list[str]) -> dict[str, np.ndarray]:
        return self._session.run("serving_default", {"text": np.array([text.encode() for text in texts], object)})


def main(arguments: list[str]) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("file")
    parser.add_argument("version", type=Path)
    parser.add_argument("--only", default=",".join(_PARTS), help=f"some of {', '.join(_PARTS)}")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--texts", type=int, default=2048)
    parser.add_argument("--characters", type=int, default=MAX_CHARACTERS)
    parser.add_argument("--model_dir")
    flags = parser.parse_args(arguments)
    if set(flags.only.split(",")).difference(_PARTS):
        parser.error(f"--only must be among {', '.join(_PARTS)}")
    records = tfner.read(flags.file)
    texts = [record.text for record in random.Random(0).sample(records, min(flags.texts, len(records)))]
    with tempfile.TemporaryDirectory() as name:
        shutil.copytree(flags.version, Path(name) / "1")
        with serving(f"--export_dir={name}") as (server, url):
            bench = Bench(flags, texts, Path(name), server, int(url.rpartition(":")[2]))
            for part in filter(flags.only.split(",").__contains__, _PARTS):
                asyncio.run(getattr(bench, part)())
    if bench.faults:
        sys.exit("Some requests failed.")


if __name__ == "__main__":
    run_tool(main)
