"""The model call, as a stage that extensions wrap."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, suppress
from typing import TYPE_CHECKING

from opengameagent_core.domain.errors import ProviderError
from opengameagent_core.domain.events import ModelEvent
from opengameagent_core.domain.messages import Message
from opengameagent_core.domain.provider import ModelRequest, Provider
from opengameagent_core.domain.reply import Reply
from opengameagent_core.loop.control import Control, Interrupted

if TYPE_CHECKING:
    from opengameagent_core.loop.extension import Extension
    from opengameagent_core.loop.run import Run

Wrapper = Callable[["ModelCall"], Awaitable[None]]
TextRewriter = Callable[[AsyncIterator[str]], AsyncGenerator[str, None]]
OnModelEvent = Callable[[ModelEvent, Message | None], None]


class _Retracted(Exception):
    """The text that a rewriter has read so far was thinking. See `Reply.retract_text`."""


class ModelCall:
    """One question to the model, as `Extension.around_model` and `around_question` receive it.

    Attributes:
        run: The run that asks.
        request: What will be sent. Assign a changed copy before you proceed.
        reply: The answer. Whatever is written to it is published at once, and later stored.
            To answer without the model, write to it and finish it.
    """

    __slots__ = ("_control", "_sent", "_wrappers", "reply", "request", "run")

    def __init__(
        self,
        run: "Run",
        request: ModelRequest,
        reply: Reply,
        control: Control,
        wrappers: Sequence[Wrapper],
        sent: list[Reply],
    ) -> None:
        self.run = run
        self.request = request
        self.reply = reply
        self._control = control
        self._wrappers = wrappers
        self._sent = sent

    async def proceed(self) -> None:
        """Passes the call to the next extension, or to the model, and waits for the whole answer.

        After a failure it may be called again, unless `reply.has_output`. Use a `draft` to be
        free to retry in any case.
        """
        if self._wrappers:
            rest = self._wrappers[1:]
            inner = ModelCall(self.run, self.request, self.reply, self._control, rest, self._sent)
            await self._wrappers[0](inner)
        else:
            await self._send()

    def waiting(self, seconds: float | None = None) -> AbstractAsyncContextManager[None]:
        """Put a long wait inside this, so that an abort or a hang-up ends it at once.

        It raises `TimeoutError` after `seconds`. Do not proceed inside it.
        """
        return self._control.waiting(seconds)

    def draft(self, on_event: OnModelEvent = lambda event, message: None) -> "Draft":
        """Makes an attempt whose answer nobody sees until you publish it.

        `on_event` is told of each step of that answer. Every attempt is metered and booked.
        """
        return Draft(self, Reply(on_event, self.run.limits.response_characters))

    async def rewrite_text(
        self,
        rewrite: TextRewriter,
        *,
        finish: bool = True,
        can_wait: Callable[[str], bool] | None = None,
    ) -> "Draft":
        """Proceeds, and passes the answer's text through `rewrite` before anyone sees it.

        `rewrite` is an async generator. It reads the pieces of text as they arrive, and yields
        what is to be published and stored. If it returns before the text has ended, the request
        is stopped and the answer ends there. Tool calls follow once all the text has passed.

        If the text so far turns out to have been thinking, `rewrite` is started afresh.

        Waking `rewrite` for each piece takes time. While `can_wait` says yes to the text that has
        arrived since, it is left asleep, and later gets that text as one piece.

        Returns the draft, which holds the answer as the model wrote it. With `finish` False, only
        the text is published, and you go on to `publish(text=False)` or to answer otherwise.
        """
        pieces: asyncio.Queue[str | _Retracted | None] = asyncio.Queue()
        is_read, gathered = False, ""

        def sort(event: ModelEvent, message: Message | None) -> None:
            nonlocal gathered
            if event.kind == "TextDelta":
                gathered += event.delta or ""
                if not (can_wait and pieces.empty() and can_wait(gathered)):
                    pieces.put_nowait(gathered)
                    gathered = ""
            elif event.kind == "TextEnded" and not draft.is_complete:
                gathered = ""
                pieces.put_nowait(_Retracted())
            else:
                draft.relay_reasoning(event)

        async def read() -> AsyncIterator[str]:
            nonlocal is_read
            while (piece := await pieces.get()) is not None:
                if isinstance(piece, _Retracted):
                    raise piece
                yield piece
            await asking  # After a failure, text that was held back must not be let out.
            if gathered:
                yield gathered
            is_read = True

        draft = self.draft(sort)
        asking = asyncio.create_task(draft.proceed())
        asking.add_done_callback(lambda task: pieces.put_nowait(None))
        try:
            while True:
                try:
                    async with aclosing(rewrite(read())) as rewritten:
                        async for piece in rewritten:
                            draft.publish_text(piece)
                    break
                except _Retracted:
                    self.reply.retract_text(keep=False)  # The draft relays it as reasoning.
        finally:
            draft.stop()
            with suppress(Exception, Interrupted):  # `read` has raised any failure that matters.
                await asking
            self.reply.take_details(draft.reply)
        if finish:
            draft.publish(text=False, tool_calls=is_read)
        return draft

    async def _send(self) -> None:
        """The one way to a model, so that no request escapes the hooks that meter it."""
        run, request, reply = self.run, self.request, self.reply
        if request.is_reply and not self._sent:
            run.events.emit("ModelRequestStarted")
        if reply not in self._sent:
            self._sent.append(reply)
        told: list[Extension] = []
        reply.refused = True
        try:
            for extension in run.character.hooks.model:
                await extension.before_model(run, request)
                told.append(extension)
            await self._complete(run.host.provider)
        finally:
            for extension in told:
                try:
                    await extension.after_model(run, request, reply)
                except Exception as error:
                    run.subscriber_failed(f"{extension.name}.after_model", error)

    async def _complete(self, provider: Provider) -> None:
        run, reply = self.run, self.reply
        seconds = provider.describe(self.request.input).timeout_seconds
        seconds = seconds or run.limits.model_timeout_seconds
        reply.deadline = time.monotonic() + seconds
        with run.timed("model") as details:
            try:
                async with self._control.waiting(seconds):
                    reply.refused = False
                    await provider.complete(self.request, reply)
            except TimeoutError:
                message = f"The model did not finish within {seconds:g} seconds."
                raise ProviderError(message) from None
            finally:
                details.update(
                    provider=reply.provider,
                    model=reply.model,
                    response_model=reply.response_model,
                    stop_reason=reply.stop_reason,
                    usage=reply.usage,
                    first_output_at=reply.first_output_at,
                    retries=reply.retries,
                    fallbacks=reply.fallbacks,
                )
        if reply.stop_reason == "Pending":
            raise ProviderError("The provider returned without finishing its answer.")


class Draft(ModelCall):
    """An attempt at a model call whose answer is held back. `ModelCall.draft` makes one.

    Proceed with it, read `reply.message()`, and then publish it or make another.
    """

    __slots__ = ("_call", "_relayed")

    def __init__(self, call: ModelCall, reply: Reply) -> None:
        super().__init__(call.run, call.request, reply, Control(), call._wrappers, call._sent)
        reply.draft_of = call.reply
        self._call = call
        self._relayed: dict[int, int] = {}

    @property
    def is_complete(self) -> bool:
        """Whether the model finished this answer."""
        return self.reply.stop_reason != "Pending"

    async def proceed(self) -> None:
        """Like `ModelCall.proceed`, but returns early and without an error after `stop`."""
        with self._call._control.passing_stops_to(self._control):
            try:
                await super().proceed()
            except Interrupted:
                self._call._control.check()

    def stop(self) -> None:
        """Ends this attempt's request, while the run goes on. Any task may call it."""
        self._control.stop("aborted")

    def publish_text(self, text: str) -> None:
        """Publishes text of your own in this attempt's name, while it is still being written."""
        if text and not self._call.reply.blocks:
            self._call.reply.take_details(self.reply)
        self._call.reply.text(text)

    def relay_reasoning(self, event: ModelEvent) -> None:
        """Give this the attempt's events, to publish its reasoning as it arrives."""
        target = self._call.reply
        if event.kind == "ReasoningStarted":
            target.take_details(self.reply)
            self._relayed[event.content_index] = target.open("reasoning").index
        elif event.kind == "ReasoningDelta" and event.delta:
            target.write(target.blocks[self._relayed[event.content_index]], event.delta)

    def publish(self, *, text: bool = True, tool_calls: bool = True) -> None:
        """Makes this attempt the call's answer, and finishes that answer.

        Pass False for `text` if you have published your own, and for `tool_calls` to drop them.
        """
        target = self._call.reply
        target.take_details(self.reply)
        target.metadata |= self.reply.metadata
        wanted = {"reasoning": True, "text": text, "tool_call": tool_calls and self.is_complete}
        for block in self.reply.blocks:
            if block.index in self._relayed:
                copy = target.blocks[self._relayed[block.index]]
            elif wanted[block.kind]:
                copy = target.open(block.kind, block.call_id, block.name)
                if whole := "".join(block.pieces):
                    target.write(copy, whole)
            else:
                continue
            copy.signature, copy.redacted = block.signature, block.redacted
            copy.malformed = block.malformed
        target.finish(cut_by_length=self.reply.stop_reason == "Length")
