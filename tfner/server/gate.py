"""The ASGI application. It refuses a request that is not allowed or too much, and writes errors as JSON."""

import json
import traceback
from collections.abc import Awaitable, Callable

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from tfner.core.messages import log
from tfner.server.access import check_access

MAX_BODY_BYTES = 16 << 20  # A text at the limit takes 12 MB if JSON escapes each character as a surrogate pair.
MAX_REQUESTS, MAX_QUEUED_BYTES = 512, 64 << 20  # Of all the POST requests under way.


class Gate:
    """Counts the requests under way and their bodies. A GET is not counted, so a full server still gives its status.

    `answer` takes a request's method, path and body. Only a POST has its body read.
    """

    def __init__(self, answer: Callable[[str, str, bytes], Awaitable[Response]], token: str | None) -> None:
        self._answer, self._token = answer, token
        self._requests = self._bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        method, path = scope["method"], scope["path"]
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in reversed(scope["headers"])}
        try:
            check_access(path, headers, self._token)
            if method == "POST":
                response = await self._post(path, int(headers.get("content-length", 0)), receive)
            else:
                response = await self._answer("GET" if method == "HEAD" else method, path, b"")
        except ClientDisconnect:
            return
        except HTTPException as error:
            response = _response(error)
        except Exception as error:  # Its message may quote a text, so only the caller gets that.
            kind, stack = type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
            log.error(f"A request failed with {kind} at\n{stack.rstrip()}")
            response = _response(HTTPException(500, f"{kind}: {error}"))
        await response(scope, receive, send)

    async def _post(self, path: str, size: int, receive: Receive) -> Response:
        self._requests, self._bytes = self._requests + 1, self._bytes + size
        try:
            self._check_limits(size)
            body, is_whole = bytearray(), False
            while not is_whole:
                message = await receive()
                if message["type"] == "http.disconnect":
                    raise ClientDisconnect
                body += message["body"]
                is_whole = not message["more_body"]
                if len(body) > size:  # A chunked body has no Content-Length.
                    self._bytes, size = self._bytes + len(body) - size, len(body)
                    self._check_limits(size)
            return await self._answer("POST", path, bytes(body))
        finally:
            self._requests, self._bytes = self._requests - 1, self._bytes - size

    def _check_limits(self, size: int) -> None:
        if size > MAX_BODY_BYTES:
            raise HTTPException(413, f"The body has more than {MAX_BODY_BYTES:,} bytes. Send fewer texts at once.")
        if self._requests > MAX_REQUESTS or self._bytes > MAX_QUEUED_BYTES:
            limits = f"{MAX_REQUESTS} requests and {MAX_QUEUED_BYTES:,} bytes"
            raise HTTPException(503, f"The queue is full: it holds at most {limits}. Try again later.")


def _response(error: HTTPException) -> Response:
    """Returns an error in TF Serving's form."""
    return Response(json.dumps({"error": error.detail}), error.status_code, error.headers, "application/json")
