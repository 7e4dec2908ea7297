"""Limits the POST requests under way and their bodies. A GET is not counted, so a full server gives its status."""

import math

import anyio
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 16 << 20  # A text at the limit takes 12 MB if JSON escapes each character as a surrogate pair.
MAX_REQUESTS = 512
MAX_QUEUED_BYTES = 64 << 20
IDLE_SECONDS = 75  # For a caller that sends nothing. Most proxies close their own idle connections after 60.


class Admission:
    """Middleware that reads a request's body within the limits, and then passes the request on.

    It checks the size of a body too, as Starlette's `max_body_size` answers in plain text and not in JSON.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._sizes: dict[anyio.CancelScope, int] = {}  # The bytes of each request under way.

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST":
            return await self._app(scope, receive, send)
        place = anyio.CancelScope()
        try:
            body = await self._read_body(Request(scope, receive), place)

            async def receive_body() -> Message:
                return {"type": "http.request", "body": body}

            await self._app(scope, receive_body, send)
        finally:
            self._sizes.pop(place, None)

    async def _read_body(self, request: Request, place: anyio.CancelScope) -> bytes:
        declared = int(request.headers.get("content-length", 0))
        body = bytearray()
        with place:
            self._hold(place, declared)
            async for chunk in request.stream():
                body += chunk
                self._hold(place, max(declared, len(body)))
        if place.cancel_called:
            raise HTTPException(408, f"No part of the body came for {IDLE_SECONDS} seconds.", {"Connection": "close"})
        place.deadline = math.inf
        return bytes(body)

    def _hold(self, place: anyio.CancelScope, size: int) -> None:
        if size > MAX_BODY_BYTES:
            raise HTTPException(413, f"The body has more than {MAX_BODY_BYTES:,} bytes. Send fewer texts at once.")
        self._sizes[place] = size
        place.deadline = anyio.current_time() + IDLE_SECONDS
        if len(self._sizes) > MAX_REQUESTS or sum(self._sizes.values()) > MAX_QUEUED_BYTES:
            limits = f"{MAX_REQUESTS} requests and {MAX_QUEUED_BYTES:,} bytes"
            raise HTTPException(503, f"The queue is full: it holds at most {limits}. Try again later.")
