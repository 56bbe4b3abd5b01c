"""The two ways to answer a run: all at once, or as a stream of its events."""

import asyncio
import re
from collections import deque
from collections.abc import Callable
from typing import Generic, Protocol, TypeVar

from msgspec.structs import replace
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from opengameagent_core.domain.events import AgentEvent
from opengameagent_core.domain.frames import Frame
from opengameagent_core.runtime.runs.scheduler import RunHandle
from opengameagent_core.runtime.scenes.handle import TurnHandle
from opengameagent_server.wire.errors import ErrorReply, report
from opengameagent_server.wire.projection import BackendView, View
from opengameagent_server.wire.replies import ReplyBody, encode, json_response
from opengameagent_server.wire.streams import Frames, error_frame, frame, on_disconnect

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

BATCH_BYTES = 131_072
JOIN_FROM_EVENTS = 4096
JOINED_CHARACTERS = 4096
MAX_EVENTS = 16_384
LINGER_SECONDS = 0.05
"""How long an event without words may wait, so that it shares a write with those that follow."""

_DELTA = re.compile(rb'(?<="delta":)""')


class Started(Protocol[T_co]):
    """A run or a scene that has been accepted."""

    @property
    def is_queued(self) -> bool: ...

    async def wait_for_slot(self) -> None: ...

    async def result(self) -> T_co: ...

    def disconnect(self) -> None: ...


async def wait_while_queued(started: Started[object], receive: Receive) -> None:
    """Call this before any header is sent, so that a wait that is too long can still be a 503."""
    if started.is_queued:
        with on_disconnect(receive, started.disconnect):
            await started.wait_for_slot()


class ResultResponse(Response, Generic[T]):
    """Waits for the result, and answers with what `render` makes of it. A hang-up interrupts."""

    def __init__(self, started: Started[T], render: Callable[[T], ReplyBody]) -> None:
        self.background = None
        self._started = started
        self._render = render

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            with on_disconnect(receive, self._started.disconnect):
                result = await self._started.result()
        finally:
            self._started.disconnect()
        await json_response(self._render(result))(scope, receive, send)


class Backlog:
    """The events that a reader has yet to take, rendered only when it is ready for them.

    An event shares its message with the run, so it costs far less than its frame would. For a
    reader that falls behind, neighbouring deltas are joined; one that is hopeless is dropped.
    With `only_text`, the reader is sent no event but the text deltas.
    """

    def __init__(self, view: View, *, only_text: bool = False) -> None:
        self._view = view
        self._only_text = only_text
        self._events: deque[AgentEvent | Frame] = deque()
        self._arrival: asyncio.Future[None] | None = None
        self._linger: asyncio.TimerHandle | None = None
        self._overflowed = False
        self.has_ended = False
        self.has_failed = False
        """Whether the frames have ended with an `error` and not with a `result`."""
        self._taken = asyncio.Event()
        self._block: tuple[int, int] | None = None
        self._around_delta: list[bytes] = []

    def add_frame(self, added: Frame) -> None:
        if self._view.sees_speech:
            self.add(added)

    def add(self, event: AgentEvent | Frame) -> None:
        if self._only_text and isinstance(event, AgentEvent) and not event.text:
            return
        events = self._events
        if len(events) < JOIN_FROM_EVENTS:
            events.append(event)
        elif joined := _joined(events[-1], event):
            events[-1] = joined
        elif len(events) < MAX_EVENTS:
            events.append(event)
        else:
            self._overflowed = True
        if self._arrival is None:
            return
        if isinstance(event, Frame) or event.text:
            self._wake()
        elif self._linger is None:
            self._linger = self._arrival.get_loop().call_later(LINGER_SECONDS, self._wake)

    async def wait_until_read(self) -> None:
        """Holds back whoever makes large frames, such as audio, until the reader has caught up."""
        while self._events:
            self._wake()
            self._taken.clear()
            await self._taken.wait()

    async def frames(self, run: RunHandle | TurnHandle) -> Frames:
        run.when_ended(self._wake)
        while not self._overflowed:
            batch = self.take() if self._events else b""
            if run.has_ended and not self._events:
                self.has_ended = True
                yield batch + await self._last_frame(run)
                return
            if batch:
                yield batch
            else:
                self._arrival = asyncio.get_running_loop().create_future()
                await self._arrival
        self.has_failed = True
        yield error_frame(ErrorReply("run_failed", "The stream was read too slowly."))

    async def _last_frame(self, run: RunHandle | TurnHandle) -> bytes:
        try:
            return frame(b"result", self._view.result(await run.result()))
        except Exception as error:
            self.has_failed = True
            to_backend = isinstance(self._view, BackendView)
            return error_frame(report(error, to_backend=to_backend, unknown="run_failed"))

    def take(self) -> bytes:
        """Renders the oldest events that are waiting, and returns their frames."""
        batch, events = bytearray(), self._events
        while events and len(batch) < BATCH_BYTES:
            event = events.popleft()
            if isinstance(event, Frame):
                batch += frame(event.kind.encode(), event)
                continue
            step = event.model_event
            if step is None or step.kind != "TextDelta":
                batch += self._frame(event)
                continue
            # Most frames are text deltas, and those of one block differ only in their words.
            if (block := (event.turn, step.content_index)) != self._block:
                blank = self._frame(replace(event, model_event=replace(step, delta="")))
                self._block, self._around_delta = block, _DELTA.split(blank)
            batch += encode(step.delta).join(self._around_delta)
        self._taken.set()
        return bytes(batch)

    def _frame(self, event: AgentEvent) -> bytes:
        shown = self._view.event(event)
        return frame(b"agent", shown) if shown else b""

    def _wake(self) -> None:
        if self._arrival is not None and not self._arrival.done():
            self._arrival.set_result(None)
        if self._linger is not None:
            self._linger.cancel()
        self._arrival = self._linger = None


def _joined(first: AgentEvent | Frame, second: AgentEvent | Frame) -> AgentEvent | None:
    if isinstance(first, Frame) or isinstance(second, Frame):
        return None
    one, other = first.model_event, second.model_event
    if not (one and one.delta and other and other.delta) or len(one.delta) >= JOINED_CHARACTERS:
        return None
    if (one.kind, one.content_index) != (other.kind, other.content_index):
        return None
    return replace(first, model_event=replace(one, delta=one.delta + other.delta))
