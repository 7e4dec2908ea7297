"""HTTP clients that cost far less than the server, as the two share the machine's cores."""

import asyncio
import contextlib
import json
import re
import time
from collections import Counter
from collections.abc import AsyncIterator, Sequence

MODEL = "/v1/models/tfner"
_MAX_SECONDS = 1800  # A client stops by itself after this.


def message(texts: Sequence[str] | None = None) -> bytes:
    """Returns a request that tags the texts, or else one for the status."""
    line = f"POST {MODEL}:predict" if texts else f"GET {MODEL}"
    body = json.dumps({"inputs": {"text": texts}}).encode() if texts else b""
    return f"{line} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


class Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    async def ask(self, request: bytes) -> tuple[int, bytes]:
        """Returns the answer's status and body."""
        self._writer.write(request)
        head = await self._reader.readuntil(b"\r\n\r\n")
        return int(head[9:12]), await self._reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))

    async def seconds(self, request: bytes) -> float:
        """Returns the time that an answer takes, which must be a success."""
        start = time.perf_counter()
        status, body = await self.ask(request)
        if status != 200:
            raise RuntimeError(f"The server answered {status}: {body[:200]!r}")
        return time.perf_counter() - start


@contextlib.asynccontextmanager
async def connect(port: int) -> AsyncIterator[Connection]:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    with contextlib.closing(writer):
        yield Connection(reader, writer)


class Crowd:
    """Clients that each send their next request as soon as the last is answered. A lost connection raises an error."""

    def __init__(self, port: int, batches: Sequence[Sequence[str]], clients: int) -> None:
        self._port, self._requests, self._clients = port, [message(batch) for batch in batches], clients
        self._sent, self._deadline = 0, 0.0
        self.answers: Counter[tuple[int, int, bytes]] = Counter()  # By the batch's index, the status and the body.
        self.seconds = 0.0

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Keeps the clients going during the block, and then waits for their last answers."""
        start = time.perf_counter()
        self._deadline = start + _MAX_SECONDS
        clients = asyncio.gather(*(self._client() for _ in range(self._clients)))
        try:
            yield
        finally:
            self._deadline = 0
            await clients
            self.seconds += time.perf_counter() - start

    async def _client(self) -> None:
        async with connect(self._port) as connection:
            while time.perf_counter() < self._deadline:
                index, self._sent = self._sent % len(self._requests), self._sent + 1
                status, body = await connection.ask(self._requests[index])
                self.answers[index, status, body] += 1
