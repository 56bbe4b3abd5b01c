"""Media type, size and shape of a body, enforced while it arrives."""

from collections.abc import Mapping

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from opengameagent_core.domain.errors import TooLarge
from opengameagent_server.wire.errors import UnsupportedMediaType, route_path
from opengameagent_server.wire.json_text import ShapeLimit


class BodyLimits:
    """The checks run when the app reads, so that a wrong key is refused before any of them."""

    def __init__(self, app: ASGIApp, max_bytes: int, max_bytes_by_path: Mapping[str, int]) -> None:
        self.app = app
        self.max_bytes = max_bytes
        self.max_bytes_by_path = max_bytes_by_path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["method"] == "POST":
            max_bytes = self.max_bytes_by_path.get(route_path(scope), self.max_bytes)
            receive = _CheckedBody(scope, receive, max_bytes).receive
        await self.app(scope, receive, send)


class _CheckedBody:
    def __init__(self, scope: Scope, receive: Receive, max_bytes: int) -> None:
        self._unchecked_headers: Headers | None = Headers(scope=scope)
        self._receive = receive
        self._max_bytes = max_bytes
        self._size = 0
        self._shape = ShapeLimit()

    async def receive(self) -> Message:
        if self._unchecked_headers is not None:
            self._check_headers(self._unchecked_headers)
            self._unchecked_headers = None
        message = await self._receive()
        if piece := message.get("body"):
            self._size += len(piece)
            self._check_size(self._size)
            self._shape.feed(piece)
        return message

    def _check_headers(self, headers: Headers) -> None:
        media_type = headers.get("content-type", "").partition(";")[0].strip().lower()
        if media_type != "application/json" and not media_type.endswith("+json"):
            raise UnsupportedMediaType("Send the header Content-Type: application/json.")
        if headers.get("content-encoding", "identity").lower() != "identity":
            raise UnsupportedMediaType("Send the body uncompressed, with no Content-Encoding.")
        length = headers.get("content-length", "")
        if length.isdecimal() and len(length) <= 20:
            self._check_size(int(length))

    def _check_size(self, size: int) -> None:
        if size > self._max_bytes:
            raise TooLarge(f"The body is over {self._max_bytes:,} bytes.")
