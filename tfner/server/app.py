"""Puts the server together, and runs it on uvicorn."""

import asyncio
import socket
from pathlib import Path

import uvicorn
from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse, Response

from tfner.core.messages import UserError, quoted
from tfner.corpus.highlight import HUES
from tfner.scoring.pages import render_page
from tfner.server import label_studio, rest_api
from tfner.server.access import is_loopback
from tfner.server.batching import Batcher
from tfner.server.connection import Connection
from tfner.server.gate import Gate
from tfner.server.versions import Versions
from tfner.serving.protocol import TOKEN_VARIABLE, check_token
from tfner.tagging.base import MAX_CHARACTERS, STYLES

_PAGE = Path(__file__).with_name("page") / "page.html"
_POLL_SECONDS = 1.0
_IDLE_SECONDS = 75  # For a caller that sends nothing. Most proxies close their own idle connections after 60.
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

    def __init__(self, versions: Versions, token: str | None) -> None:
        self._versions, self._has_token, self._batcher = versions, bool(token), Batcher()
        self._routes = label_studio.routes(versions, self._batcher) | {("GET", "/"): self._page}
        config = uvicorn.Config(
            Gate(self._answer, token),
            http=Connection,
            loop="uvloop",
            timeout_keep_alive=_IDLE_SECONDS,
            ws="none",
            lifespan="off",
            headers=_HEADERS,
            server_header=False,
            proxy_headers=False,
            access_log=False,  # A URL can hold a user's text.
            log_config=None,
            log_level="error",
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        super().__init__(config)

    async def serve(self, sockets: list[socket.socket] | None = None) -> None:
        polling = asyncio.create_task(self._poll())
        await super().serve(sockets)
        polling.cancel()

    async def _poll(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            await asyncio.to_thread(self._versions.refresh)

    async def _answer(self, method: str, path: str, body: bytes) -> Response:
        """Routes a request, at less cost than Starlette's router and request objects."""
        if path.startswith("/v1/"):
            return await rest_api.answer(self._versions.served, self._batcher, method, path, body)
        if route := self._routes.get((method, path)):
            return await route(body)
        raise HTTPException(404, f"Not found: {method} {path}")

    async def _page(self, body: bytes) -> Response:
        served = self._versions.served
        data = {"model": served.name, "types": served.newest().types, "hues": HUES, "hasToken": self._has_token}
        return HTMLResponse(render_page(_PAGE, data=data | {"limit": MAX_CHARACTERS}, styles=STYLES))
