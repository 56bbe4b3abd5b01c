"""Server-sent events: frames, and the response that carries them."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from opengameagent_server.wire.errors import ErrorReply, Unauthorized, report
from opengameagent_server.wire.replies import encode
from opengameagent_server.wire.shutdown import on_server_stop

Frames = AsyncGenerator[bytes, None]
"""Each item is any number of whole frames, and is sent at once."""
WatchAccess = Callable[[Callable[[Unauthorized], None]], AbstractContextManager[None]]

HEARTBEAT_SECONDS = 15.0
STALL_SECONDS = 60.0
"""A reader that takes nothing for this long is dropped."""

_COMMENT = b": keep-alive\n\n"
_HEADERS = {
    "content-type": "text/event-stream; charset=utf-8",
    "cache-control": "no-cache",
    "x-accel-buffering": "no",
}
_RAW_HEADERS = [(name.encode(), value.encode()) for name, value in _HEADERS.items()]


def frame(event: bytes, data: object, event_id: str | None = None) -> bytes:
    """JSON escapes every line break, so `data` is always one line."""
    lines = b"event: %b\ndata: %b\n\n" % (event, encode(data))
    return lines if event_id is None else b"id: %b\n%b" % (event_id.encode(), lines)


def error_frame(error: ErrorReply) -> bytes:
    return frame(b"error", error)


@contextmanager
def on_disconnect(receive: Receive, callback: Callable[[], None]) -> Iterator[None]:
    async def listen() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        callback()

    listener = asyncio.create_task(listen())
    try:
        yield
    finally:
        listener.cancel()


class EventStream(Response):
    """The response for every stream of server-sent events. It adds headers and heartbeats.

    It is cut short when the reader leaves or stalls, or when the reader's access ends.

    Args:
        frames: What to send.
        watch_access: The caller's `watch_access`.
        on_close: Is called once, however the stream ends.
        farewell: Makes the last frame when the reader's access ends.
        take_ready: Returns the frames that are there already. They share a write with the headers.
        has_ended: Says whether the frames that were just made are the last. They then share a
            write with the end of the response.
        endless: Marks a stream that only its reader would end. A stopping server closes it at
            once, whereas it waits for other streams. It never carries an error frame: the reader
            learns the cause by connecting again.
    """

    def __init__(
        self,
        frames: Frames,
        watch_access: WatchAccess,
        *,
        on_close: Callable[[], None] = lambda: None,
        farewell: Callable[[ErrorReply], bytes] = error_frame,
        take_ready: Callable[[], bytes] = lambda: b"",
        has_ended: Callable[[], bool] = lambda: False,
        endless: bool = False,
    ) -> None:
        self.background = None
        self._frames = frames
        self._watch_access = watch_access
        self._on_close = on_close
        self._farewell = farewell
        self._take_ready = take_ready
        self._has_ended = has_ended
        self._endless = endless
        self._last_words = b""
        self._cut = asyncio.timeout(None)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with suppress(TimeoutError):
            try:
                async with self._cut:
                    with (
                        on_disconnect(receive, self._stop),
                        on_server_stop(self._stop) if self._endless else nullcontext(),
                        self._watch_access(self._end_access),
                    ):
                        # In a task of its own, a frame does not wake every middleware's stack.
                        await asyncio.create_task(self._stream(send))
                        return
            finally:
                self._on_close()
                await self._frames.aclose()
        with suppress(TimeoutError):
            async with asyncio.timeout(1):
                await send({"type": "http.response.body", "body": self._last_words})

    async def _stream(self, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": [*_RAW_HEADERS]})
        writer = _Writer(send, self._stop)
        try:
            await writer.write(_COMMENT + self._take_ready())
            try:
                async for frames in self._frames:
                    if self._has_ended():
                        return await send({"type": "http.response.body", "body": frames})
                    await writer.write(frames)
                    del frames  # Or every waiting stream would keep its last write in memory.
            except Exception as error:
                if not self._endless:
                    raise
                report(error, to_backend=False)
            return await send({"type": "http.response.body"})
        finally:
            writer.close()

    def _end_access(self, refusal: Unauthorized) -> None:
        if not self._endless:
            self._last_words = self._farewell(report(refusal, to_backend=False))
        self._stop()

    def _stop(self) -> None:
        if not self._cut.expired():
            self._cut.reschedule(0)


class _Writer:
    """Sends a comment when the stream is idle, and notices when not even that gets through."""

    def __init__(self, send: Send, on_stall: Callable[[], None]) -> None:
        self._send = send
        self._on_stall = on_stall
        self._loop = asyncio.get_running_loop()
        self._written_at = self._loop.time()
        self._heartbeat: asyncio.Task[None] | None = None
        self._leeway = HEARTBEAT_SECONDS / 15
        self._tick_at(self._written_at + HEARTBEAT_SECONDS)

    async def write(self, data: bytes) -> None:
        await self._send({"type": "http.response.body", "body": data, "more_body": True})
        self._written_at = self._loop.time()

    def close(self) -> None:
        self._timer.cancel()
        if self._heartbeat:
            self._heartbeat.cancel()

    def _tick_at(self, due: float) -> None:
        # Streams that are due at nearly the same time share one wake-up of the process.
        self._timer = self._loop.call_at(due - due % self._leeway, self._tick)

    def _tick(self) -> None:
        now = self._loop.time()
        idle, due = now - self._written_at, now + HEARTBEAT_SECONDS
        if self._heartbeat and not self._heartbeat.done():
            if idle >= STALL_SECONDS:
                self._on_stall()
        elif idle >= HEARTBEAT_SECONDS - 2 * self._leeway:
            self._heartbeat = asyncio.create_task(self.write(_COMMENT))
        else:
            due -= idle
        self._tick_at(due + self._leeway / 2)
