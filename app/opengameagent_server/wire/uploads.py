"""Bounds on what large bodies cost together, in memory and in time on the event loop."""

import asyncio
from collections import Counter
from collections.abc import Callable, Hashable
from typing import TypeVar

from starlette.types import Receive

from opengameagent_core.domain.errors import Busy, InvalidInput
from opengameagent_server.wire.errors import BodyTimeout

T = TypeVar("T")

SMALL_BYTES = 65_536
ARRIVAL_SECONDS = 120


class Uploads:
    """Small bodies are never counted or queued, so a greeting does not wait for large ones."""

    def __init__(self, max_body_bytes: int) -> None:
        self.share = 4 * max_body_bytes
        self.held: Counter[Hashable] = Counter()
        self.parser = asyncio.Lock()

    def has_room(self, sender: Hashable, own: int) -> bool:
        """A body that is alone always fits: it may be an archive, which exceeds a share."""
        shared, total = self.held[sender], self.held.total()
        return (shared == own or shared <= self.share) and (total == own or total <= 3 * self.share)


class Upload:
    """One body, counted against its sender until it is released."""

    def __init__(self, uploads: Uploads, sender: Hashable) -> None:
        self._uploads = uploads
        self._sender = sender
        self._held = 0

    async def read(self, receive: Receive) -> bytes:
        body = bytearray()
        try:
            async with asyncio.timeout(ARRIVAL_SECONDS):
                while True:
                    message = await receive()
                    if message["type"] == "http.disconnect":
                        raise InvalidInput("The connection closed before the body had arrived.")
                    body += message.get("body", b"")
                    if len(body) > SMALL_BYTES:
                        self._hold(len(body))
                    if not message.get("more_body"):
                        return bytes(body)
        except TimeoutError:
            raise BodyTimeout(f"The body took over {ARRIVAL_SECONDS} seconds to arrive.") from None

    async def parse(self, parse: Callable[..., T], source: object) -> T:
        """Large bodies are parsed off the event loop, one at a time."""
        if not self._held:
            return parse(source)
        async with self._uploads.parser:
            return await asyncio.to_thread(parse, source)

    def release(self) -> None:
        if self._held:
            self._uploads.held -= Counter({self._sender: self._held})
            self._held = 0

    def _hold(self, size: int) -> None:
        self._uploads.held[self._sender] += size - self._held
        self._held = size
        if not self._uploads.has_room(self._sender, size):
            raise Busy("Too many large bodies are arriving at once. Send this one again shortly.")
