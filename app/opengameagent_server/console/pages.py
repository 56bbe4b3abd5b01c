"""Serves the pages. They hold no data, so they need no key, and every link in them is relative."""

import asyncio
from pathlib import Path

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from opengameagent_core import NotFound

_FILES = {path.name: path for path in Path(__file__).with_name("static").iterdir()}
# Not from `mimetypes`: Windows' registry may call a script plain text, which no browser runs.
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


async def _console(request: Request) -> Response:
    page = await _read("console.html")
    if request.app.state.service.gate.is_open:
        page = page.replace(b" data-needs-key", b"")
    return Response(page, headers=_HEADERS, media_type="text/html")


async def _reference(request: Request) -> Response:
    return Response(await _read("reference.html"), headers=_HEADERS, media_type="text/html")


async def _asset(request: Request) -> Response:
    name = request.path_params["name"]
    if name not in _FILES or (suffix := _FILES[name].suffix) not in _MEDIA_TYPES:
        raise NotFound("The console has no such file.")
    return Response(await _read(name), headers=_HEADERS, media_type=_MEDIA_TYPES[suffix])


async def _read(name: str) -> bytes:
    return await asyncio.to_thread(_FILES[name].read_bytes)


PAGES = [
    Route("/console", _console),
    Route("/console/", RedirectResponse("../console")),
    Route("/console/{name}", _asset),
    Route("/docs", _reference),
    Route("/docs/", RedirectResponse("../docs")),
]
