"""The middleware that every request passes. It refuses what is not allowed or too much, and writes errors as JSON."""

import json
import traceback

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tfner.core.messages import log
from tfner.server.access import check_access

MAX_BODY_BYTES = 16 << 20  # A text at the limit takes 12 MB if JSON escapes each character as a surrogate pair.
MAX_REQUESTS, MAX_QUEUED_BYTES = 512, 64 << 20  # Of all the POST requests under way.


class Gate:
    """Counts the requests under way and their bodies. A GET is not counted, so a full server still gives its status."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token
        self._requests = self._bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            check_access(scope, self._token)
            await (self._counted if scope["method"] == "POST" else self._app)(scope, receive, send)
        except ClientDisconnect:
            pass
        except HTTPException as error:
            await _response(error)(scope, receive, send)
        except Exception as error:  # Its message may quote a text, so only the caller gets that.
            kind, stack = type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
            log.error(f"A request failed with {kind} at\n{stack.rstrip()}")
            await _response(HTTPException(500, f"{kind}: {error}"))(scope, receive, send)

    async def _counted(self, scope: Scope, receive: Receive, send: Send) -> None:
        reserved = received = 0

        def reserve(size: int) -> None:
            nonlocal reserved
            self._bytes, reserved = self._bytes + size - reserved, size
            if size > MAX_BODY_BYTES:
                raise HTTPException(413, f"The body has more than {MAX_BODY_BYTES:,} bytes. Send fewer texts at once.")
            if self._requests > MAX_REQUESTS or self._bytes > MAX_QUEUED_BYTES:
                limits = f"{MAX_REQUESTS} requests and {MAX_QUEUED_BYTES:,} bytes"
                raise HTTPException(503, f"The queue is full: it holds at most {limits}. Try again later.")

        async def receive_counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > reserved:  # A chunked body has no Content-Length.
                reserve(received)
            return message

        self._requests += 1
        try:
            reserve(int(Headers(scope=scope).get("content-length", 0)))
            await self._app(scope, receive_counted, send)
        finally:
            self._requests, self._bytes = self._requests - 1, self._bytes - reserved


def _response(error: HTTPException) -> Response:
    """Returns an error in TF Serving's form."""
    return Response(json.dumps({"error": error.detail}), error.status_code, error.headers, "application/json")
