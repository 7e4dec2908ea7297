"""Puts the server together, and runs it on uvicorn."""

import asyncio
import socket

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from tfner.client.protocol import TOKEN_VARIABLE, check_token
from tfner.core.messages import UserError, quoted
from tfner.server import admission, label_studio, playground, rest_api
from tfner.server.access import is_loopback
from tfner.server.batching import Batcher
from tfner.server.direct import ModelVersion
from tfner.server.gate import Gate, error_response
from tfner.server.versions import Versions

_POLL_SECONDS = 1.0
_MAX_HEAD_BYTES = 64 << 10  # Of a request's line and headers.
_GRACE_SECONDS = 600  # For the requests under way when the server is told to stop.
_HEADERS = [
    ("Cache-Control", "no-store"),
    ("X-Content-Type-Options", "nosniff"),
    ("X-Frame-Options", "DENY"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
]


def listen(host: str, port: int, token: str | None) -> socket.socket:
    """Opens the port. Callers that connect now wait until the server runs."""
    if token:
        check_token(token)
    elif not is_loopback(host):
        raise UserError(
            f"--host is {quoted(host)}, which is not loopback, so callers must need a token. Set {TOKEN_VARIABLE} "
            "here and for each caller, for example to what `openssl rand -hex 16` prints."
        )
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = str(error.strerror).partition(" (while")[0]
        raise UserError(f"cannot listen on {quoted(host)}, port {port}: {reason}. Change --host or --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or a body waits 40 ms behind its headers.
    return listener


class Server(uvicorn.Server):
    """`run([listener])` serves until SIGTERM, SIGINT or `should_exit`, and then finishes the requests under way."""

    def __init__(self, versions: Versions | ModelVersion, token: str | None) -> None:
        config = uvicorn.Config(
            _create_app(versions, token),
            http="h11",  # httptools has no limit on headers, and drops the body of a request that offers an upgrade.
            h11_max_incomplete_event_size=_MAX_HEAD_BYTES,
            loop="uvloop",
            timeout_keep_alive=admission.IDLE_SECONDS,
            ws="none",
            lifespan="off",  # It would print a traceback after a second Ctrl-C.
            headers=_HEADERS,
            server_header=False,
            proxy_headers=False,
            access_log=False,  # A URL can hold a user's text.
            log_config=None,
            log_level="error",
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        super().__init__(config)
        self._versions = versions

    async def serve(self, sockets: list[socket.socket] | None = None) -> None:
        polling = asyncio.create_task(self._poll())
        await super().serve(sockets)
        polling.cancel()

    async def _poll(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            await asyncio.to_thread(self._versions.refresh)


def _create_app(versions: Versions | ModelVersion, token: str | None) -> Starlette:
    app = Starlette(
        routes=[*rest_api.routes(), *label_studio.routes(), *playground.routes(), Route("/{path:path}", _no_route)],
        middleware=[Middleware(Gate, token), Middleware(admission.Admission)],
        exception_handlers={405: _no_route, HTTPException: error_response},
    )
    app.router.redirect_slashes = False
    app.state.versions = versions
    app.state.batcher = Batcher()
    app.state.has_token = bool(token)
    return app


async def _no_route(request: Request, error: Exception | None = None) -> Response:
    """Answers a path or a method that no route has. TF Serving calls such a request malformed."""
    call = f"{request.method} {request.scope['path']}"
    if request.scope["path"].startswith("/v1/"):
        return await error_response(request, HTTPException(400, f"Malformed request: {call}"))
    return await error_response(request, HTTPException(404, f"Not found: {call}"))
