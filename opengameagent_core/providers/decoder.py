"""Reads a streamed response into a reply. Each API's subclass says what its events mean."""

import asyncio
import contextlib
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Annotated, ClassVar, Protocol

import msgspec

from opengameagent_core.domain.errors import ProviderError
from opengameagent_core.domain.provider import ModelRequest
from opengameagent_core.domain.reply import Reply
from opengameagent_core.domain.usage import Usage
from opengameagent_core.providers.call_formats import parse_calls
from opengameagent_core.providers.connection import Response
from opengameagent_core.providers.failures import ConnectionFailed, ToolCallFailed, unreadable
from opengameagent_core.providers.pricing import PriceList
from opengameagent_core.providers.sse import MAX_EVENT_BYTES, EventReader
from opengameagent_core.providers.thinking import ThinkingFilter, ThinkingHabit
from opengameagent_core.providers.written_calls import WrittenCallFilter, add_calls

Count = Annotated[int, msgspec.Meta(ge=0, le=2**40)] | None

_LINGER_SECONDS = 0.05


@dataclass(frozen=True, slots=True)
class Exchange:
    """A request, the reply to fill, and what the route knows about its model."""

    request: ModelRequest
    reply: Reply
    prices: PriceList
    habit: ThinkingHabit


class Framing(Protocol):
    """Splits a body into events."""

    def feed(self, chunk: bytes) -> list[bytes]: ...

    def close(self) -> list[bytes]: ...


class Decoder(ABC):
    """Decodes one response. An API that does not use server-sent events replaces `framing`."""

    framing: ClassVar[Callable[[], Framing]] = EventReader

    def __init__(self, exchange: Exchange) -> None:
        self._reply = reply = exchange.reply
        self._prices = exchange.prices
        self._tools = exchange.request.tools
        self._words = words = WrittenCallFilter(exchange.request, reply)
        speak = words.write if self._tools else reply.text
        self._thinking = ThinkingFilter(reply, exchange.habit, speak, words.retract)
        self._received = 0
        self._stop_reason: str | None = None
        self._closed = False
        """Whether the stream's closing event has come."""
        # An earlier attempt that failed before any output may have set these.
        reply.response_id = reply.response_model = reply.raw_stop_reason = None
        reply.provider_data = None

    async def read(self, chunks: AsyncIterator[bytes]) -> None:
        """Finishes the reply only if the server has said that the answer is over."""
        reading = self._read_events(chunks)
        try:
            # In a task of its own, each later chunk wakes two frames and not the run's whole stack.
            await (reading if _has_arrived(chunks) else asyncio.create_task(reading))
        except ConnectionFailed:
            if self._stop_reason is None:
                raise
        if self._stop_reason is None and not (self._closed and self._has_content()):
            what = "broke off its answer" if self._has_content() else "sent an empty answer"
            raise ProviderError(f"The model server {what}.", transient=True)
        self._reply.raw_stop_reason = self._stop_reason
        self._finish()

    def take_failed_call(self, failure: ToolCallFailed) -> None:
        """Finishes the reply with the call that the server rejected, for the loop to correct."""
        names = [tool.name for tool in self._tools]
        if calls := parse_calls(failure.generation, names)[0]:
            add_calls(self._reply, calls)
        else:
            named = (name for name in names if name in f"{failure.generation} {failure}")
            block = self._reply.open("tool_call", None, max(named, key=len, default="unknown"))
            block.malformed = f"The call could not be read. {failure}"
        self._reply.raw_stop_reason = "tool_use_failed"
        self._finish_reply(cut_by_length=False)

    @abstractmethod
    def _event(self, data: bytes) -> None:
        """Writes one event into the reply, and sets `_stop_reason` and `_closed` when they come."""

    @abstractmethod
    def _finish(self) -> None:
        """Finishes the reply, or raises `ProviderError` if the stop reason is a failure."""

    def _has_content(self) -> bool:
        return bool(self._reply.blocks or self._received)

    def _text(self, delta: str) -> None:
        """Writes text that may still hold thinking or a tool call."""
        self._count_held(len(delta))
        self._thinking.write(delta)

    def _reasoning(self, delta: str) -> None:
        if delta:
            self._thinking.server_sent_reasoning()
            self._reply.reasoning(delta)

    def _count_held(self, characters: int) -> None:
        """Bounds what is held outside the reply, where the reply's own limit does not apply."""
        self._received += characters
        if self._received > 4 * MAX_EVENT_BYTES:
            raise ProviderError("The model's answer is too large to keep.")

    def _finish_reply(self, *, cut_by_length: bool) -> None:
        self._thinking.finish(cut_by_length=cut_by_length)
        self._words.finish()
        self._reply.finish(cut_by_length=cut_by_length)

    def _bill(self, usage: Usage) -> None:
        if not usage.total_tokens and not (usage.cost and usage.cost.total):
            return  # Some servers put zeros in every chunk.
        cost = usage.cost or self._prices.cost(usage, self._reply.response_model)
        self._reply.usage = msgspec.structs.replace(usage, cost=cost)

    async def _read_events(self, chunks: AsyncIterator[bytes]) -> None:
        reader = type(self).framing()
        async for chunk in chunks:
            self._take(reader.feed(chunk))
            del chunk  # In a crowd, the chunks that waiting replies keep would add up to megabytes.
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


def _has_arrived(chunks: AsyncIterator[bytes]) -> bool:
    return isinstance(chunks, Response) and chunks.has_arrived


async def _linger(chunks: AsyncIterator[bytes]) -> None:
    """Waits briefly for the end of the body, because only then can the connection be reused."""
    if _has_arrived(chunks):
        return
    with contextlib.suppress(TimeoutError, ConnectionFailed):
        async with asyncio.timeout(_LINGER_SECONDS):
            async for _ in chunks:
                pass
