"""Limits the POST requests under way and their bodies. A GET is not counted, so a full server gives its status."""

import asyncio

import anyio
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 16 << 20  # A text at the limit takes 12 MB if JSON escapes each character as a surrogate pair.
MAX_REQUESTS = 512
MAX_QUEUED_BYTES = 64 << 20
IDLE_SECONDS = 75  # For a caller that sends nothing. Most proxies close their own idle connections after 60.


class Admission:
    """Middleware that reads a request's body within the limits, and runs the request for as long as its caller stays.

    It checks the size of a body too, as Starlette's `max_body_size` answers in plain text and not in JSON.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        # The bytes that have arrived of each request under way, by the scope that cancels its upload.
        self._sizes: dict[anyio.CancelScope, int] = {}
        self._unfinished: set[anyio.CancelScope] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "POST":
            return await self._app(scope, receive, send)
        upload = anyio.CancelScope()
        try:
            body = await self._read_body(Request(scope, receive), upload)

            async def receive_body() -> Message:
                return {"type": "http.request", "body": body}

            with anyio.CancelScope() as work:
                disconnect = asyncio.ensure_future(receive())  # It is the only message that can follow the body.
                disconnect.add_done_callback(lambda _: work.cancel())
                await self._app(scope, receive_body, send)
        finally:
            self._release(upload)

    async def _read_body(self, request: Request, upload: anyio.CancelScope) -> bytes:
        _check_body_size(int(request.headers.get("content-length", 0)))
        body = bytearray()
        self._unfinished.add(upload)
        with upload:
            self._make_room(upload, 0)
            async for chunk in request.stream():
                body += chunk
                _check_body_size(len(body))
                self._make_room(upload, len(body))
        if upload not in self._unfinished:
            raise _queue_is_full()
        if upload.cancelled_caught:
            raise HTTPException(408, f"No part of the body came for {IDLE_SECONDS} seconds.", {"Connection": "close"})
        self._unfinished.remove(upload)
        return bytes(body)

    def _make_room(self, upload: anyio.CancelScope, size: int) -> None:
        """Records an upload's progress. In a full queue, it displaces the uploads that have been silent for longest."""
        self._sizes[upload] = size
        upload.deadline = anyio.current_time() + IDLE_SECONDS
        while len(self._sizes) > MAX_REQUESTS or sum(self._sizes.values()) > MAX_QUEUED_BYTES:
            stalled = min(self._unfinished - {upload}, key=lambda other: other.deadline, default=None)
            if stalled is None:
                raise _queue_is_full()
            stalled.cancel()
            self._release(stalled)

    def _release(self, upload: anyio.CancelScope) -> None:
        self._sizes.pop(upload, None)
        self._unfinished.discard(upload)


def _check_body_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise HTTPException(413, f"The body has more than {MAX_BODY_BYTES:,} bytes. Send fewer texts at once.")


def _queue_is_full() -> HTTPException:
    limits = f"{MAX_REQUESTS} requests and {MAX_QUEUED_BYTES:,} bytes"
    return HTTPException(503, f"The queue is full: it holds at most {limits}. Try again later.")
