"""Reading a response into a reply. Each API says what its events mean."""

import asyncio
import contextlib
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from typing import Annotated, cast

import httpx
import msgspec

from opengameagent_core.domain.errors import ProviderError
from opengameagent_core.domain.reply import Reply
from opengameagent_core.domain.usage import Usage
from opengameagent_core.providers.connection import TRANSPORT_ERRORS
from opengameagent_core.providers.failures import unreadable
from opengameagent_core.providers.pricing import Tariff
from opengameagent_core.providers.sse import EventReader

Count = Annotated[int, msgspec.Meta(ge=0, le=2**40)] | None

_LINGER_SECONDS = 0.05


class Decoder(ABC):
    def __init__(self, reply: Reply, tariff: Tariff) -> None:
        self._reply = reply
        self._tariff = tariff
        self._stop_reason: str | None = None
        self._closed = False
        """Whether the stream's closing event has come."""
        # What an attempt that failed before any output has left behind.
        reply.response_id = reply.response_model = reply.raw_stop_reason = None
        reply.provider_data = None

    async def read(self, response: httpx.Response) -> None:
        """Finishes the reply only if the server has said that the answer is over."""
        try:
            # In a task of its own, each chunk wakes two frames and not the run's whole stack.
            await asyncio.create_task(self._read_events(_chunks(response)))
        except TRANSPORT_ERRORS:
            if self._stop_reason is None:
                raise
        if self._stop_reason is None and not (self._closed and self._has_content()):
            what = "broke off its answer" if self._has_content() else "sent an empty answer"
            raise ProviderError(f"The model server {what}.", transient=True)
        self._reply.raw_stop_reason = self._stop_reason
        self._finish()

    @abstractmethod
    def _event(self, data: bytes) -> None: ...

    @abstractmethod
    def _finish(self) -> None: ...

    def _has_content(self) -> bool:
        return bool(self._reply.blocks)

    def _bill(self, usage: Usage) -> None:
        if not usage.total_tokens and not (usage.cost and usage.cost.total):
            return  # some servers fill every chunk with zeros
        cost = usage.cost or self._tariff.cost(usage, self._reply.response_model)
        self._reply.usage = msgspec.structs.replace(usage, cost=cost)

    async def _read_events(self, chunks: AsyncIterator[bytes]) -> None:
        reader = EventReader()
        async for chunk in chunks:
            self._take(reader.feed(chunk))
            if self._closed:
                return await _linger(chunks)
        return self._take(reader.close())

    def _take(self, events: list[bytes]) -> None:
        for data in events:
            try:
                self._event(data)
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as problem:
                raise unreadable(data, problem) from None
            if self._closed:
                return


def _chunks(response: httpx.Response) -> AsyncIterator[bytes]:
    """httpx's decoding costs time on every chunk, and we ask for no compression."""
    if "content-encoding" in response.headers:
        return response.aiter_bytes()
    return aiter(cast(httpx.AsyncByteStream, response.stream))


async def _linger(chunks: AsyncIterator[bytes]) -> None:
    """A connection is reused only if its body was read to the end, which may never come."""
    with contextlib.suppress(TimeoutError, *TRANSPORT_ERRORS):
        async with asyncio.timeout(_LINGER_SECONDS):
            async for _ in chunks:
                pass
