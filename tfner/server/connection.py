"""uvicorn's connection on the fast parser of httptools, with the limits that it lacks."""

import re
from typing import Any
from weakref import WeakSet

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

MAX_HEAD_BYTES = 64 << 10  # Of a request's line and headers, or of a chunk's, while they are unfinished.
MAX_PIPELINED = 64  # Requests that were sent before the answer to an earlier one.
_UPGRADE = re.compile(rb"\nupgrade:", re.IGNORECASE)  # No valid JSON holds this, so it is a header.


class Connection(HttpToolsProtocol):
    """Ends when a caller sends too much besides bodies, or falls silent in the middle of a request."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._head_bytes = 0
        self._overtaken: WeakSet[RequestResponseCycle] = WeakSet()  # Requests that have another pipelined after them.

    def connection_lost(self, exc: Exception | None) -> None:
        for cycle in self._overtaken:  # uvicorn tells only the last, and the others would fail to write their answers.
            cycle.disconnected = True
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._head_bytes += len(data)
        # Java's client and `curl --http2` offer an upgrade, and httptools would then drop the request's body.
        super().data_received(_UPGRADE.sub(b"\nignored:", data))
        if self.transport.is_closing():
            return
        if self._head_bytes > MAX_HEAD_BYTES:
            self.send_400_response(f"The headers have more than {MAX_HEAD_BYTES:,} bytes.")
        elif len(self.pipeline) > MAX_PIPELINED:
            self.transport.close()
        elif not self.pipeline and (self.cycle is None or self.cycle.more_body or self.cycle.response_complete):
            # The next bytes cancel this. A stalled body would otherwise keep its place in the queue for ever.
            self.timeout_keep_alive_task = self.loop.call_later(self.timeout_keep_alive, self.transport.close)

    def on_headers_complete(self) -> None:
        if self.cycle and not self.cycle.response_complete:
            self._overtaken.add(self.cycle)
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        super().on_message_complete()
