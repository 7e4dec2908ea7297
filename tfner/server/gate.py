"""Refuses the callers that have no access, and turns every error into an answer in TF Serving's form."""

import json
import traceback

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from tfner.core.messages import log
from tfner.server.access import check_access


class Gate:
    """The outermost of our middleware. Starlette's exception handlers see only the errors that routes raise."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            check_access(scope["path"], Headers(scope=scope), self._token)
            await self._app(scope, receive, send)
        except ClientDisconnect:
            pass
        except Exception as error:  # Starlette would raise it again, and uvicorn would log its message.
            response = await error_response(Request(scope), error)
            await response(scope, receive, send)


async def error_response(request: Request, error: Exception) -> Response:
    """Returns an error as JSON. An unexpected one is logged without its message, which may quote a text."""
    if not isinstance(error, HTTPException):
        kind = type(error).__name__
        stack = "".join(traceback.format_tb(error.__traceback__))
        log.error(f"A request failed with {kind} at\n{stack.rstrip()}")
        error = HTTPException(500, f"{kind}: {error}")
    return Response(json.dumps({"error": error.detail}), error.status_code, error.headers, "application/json")
