"""Reading a body so that a large one makes no greeting wait."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from starlette.types import Receive

from opengameagent_core.domain.errors import Busy, InvalidInput
from opengameagent_server.access.principal import Principal
from opengameagent_server.wire.budget import SMALL_BYTES, Budget, Holding
from opengameagent_server.wire.errors import BodyTimeout

S = TypeVar("S")
T = TypeVar("T")

ARRIVAL_SECONDS = 120


class Uploads:
    def __init__(self, max_body_bytes: int) -> None:
        self._budget = Budget(max_body_bytes)
        self._parser = asyncio.Lock()

    def begin(self, sender: Principal | None) -> "Upload":
        return Upload(self._budget.holding(sender), self._parser)


class Upload:
    """One body, counted against its sender until it is released."""

    def __init__(self, holding: Holding, parser: asyncio.Lock) -> None:
        self._holding = holding
        self._parser = parser

    async def read(self, receive: Receive) -> bytes:
        try:
            async with asyncio.timeout(ARRIVAL_SECONDS):
                return await self._read(receive)
        except TimeoutError:
            raise BodyTimeout(f"The body took over {ARRIVAL_SECONDS} seconds to arrive.") from None

    async def parse(self, parse: Callable[[S], T], source: S) -> T:
        """Large bodies are parsed off the event loop, one at a time."""
        if not self._holding.size:
            return parse(source)
        async with self._parser:
            return await asyncio.to_thread(parse, source)

    def release(self) -> None:
        self._holding.release()

    async def _read(self, receive: Receive) -> bytes:
        body = bytearray()
        while (message := await receive())["type"] == "http.request":
            body += message.get("body", b"")
            if len(body) > SMALL_BYTES and not self._holding.grow_to(len(body)):
                raise Busy("Too many large bodies are arriving at once. Try again shortly.")
            if not message.get("more_body"):
                return bytes(body)
        raise InvalidInput("The connection closed before the body had arrived.")
