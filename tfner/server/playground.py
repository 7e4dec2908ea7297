"""The page on which to try the model, and the call by which that page notices a new version."""

from pathlib import Path
from typing import Any

from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from tfner.corpus.highlight import HUES
from tfner.scoring.pages import render_page
from tfner.server.direct import NamedVersion
from tfner.server.versions import Served
from tfner.tagging.base import MAX_CHARACTERS, STYLES

_TEMPLATE = Path(__file__).with_name("page") / "page.html"


def routes() -> list[Route]:
    return [Route("/", _page), Route("/newest", _newest)]


async def _page(request: Request) -> Response:
    versions = request.app.state.versions
    model = _describe_newest(versions.served)
    data = {"model": model, "hues": HUES, "hasToken": request.app.state.has_token, "limit": MAX_CHARACTERS}
    types = versions.types if isinstance(versions, NamedVersion) else None
    return HTMLResponse(render_page(_TEMPLATE, data=data, styles=STYLES, types=types))


async def _newest(request: Request) -> Response:
    return JSONResponse(_describe_newest(request.app.state.versions.served))


def _describe_newest(served: Served) -> dict[str, Any]:
    version = served.newest()
    return {"name": served.name, "version": f"{version.number} ({version.fingerprint})", "types": version.types}
