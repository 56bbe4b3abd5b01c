"""One request to the model, and its answer."""

import time

from opengameagent_core.domain.errors import ContextOverflow, ProviderError
from opengameagent_core.domain.events import ModelEvent
from opengameagent_core.domain.messages import Message
from opengameagent_core.domain.provider import ModelRequest, Provider
from opengameagent_core.domain.reply import Reply
from opengameagent_core.loop.control import Control, Interrupted
from opengameagent_core.loop.extension import Extension
from opengameagent_core.loop.ports import Window
from opengameagent_core.loop.prompt import build_request
from opengameagent_core.loop.run import Run


async def take_turn(run: Run, provider: Provider, window: Window) -> Message:
    """Adds the answer and its usage to the run, even when the request fails half way."""
    async with run.control.waiting():
        whole = await build_request(run)
    request = await window.fit(run, whole)
    run.emit("ModelRequestStarted")
    reply = Reply(run.emit_model_event, run.limits.response_characters)
    try:
        try:
            await request_model(run, provider, request, reply, run.control)
        except ContextOverflow as overflow:
            if reply.has_output:
                raise
            window.overflowed(run, request, overflow)
            shorter = await window.fit(run, whole)
            if shorter.estimated_tokens >= request.estimated_tokens:
                raise
            request = shorter
            await request_model(run, provider, request, reply, run.control)
    except (Exception, Interrupted) as error:
        if reply.has_output or isinstance(error, ProviderError | Interrupted):
            _keep_failed(run, reply, error)
        raise
    window.answered(run, request, reply)
    return _keep(run, reply, ModelEvent("Completed"))


async def request_model(
    run: Run, provider: Provider, request: ModelRequest, reply: Reply, control: Control
) -> None:
    """The one way to a model, so that no request escapes the hooks that meter it."""
    told: list[Extension] = []
    reply.refused = True
    try:
        for extension in run.character.hooks.model:
            await extension.before_model(run, request)
            told.append(extension)
        await _complete(run, provider, request, reply, control)
    finally:
        for extension in told:
            try:
                await extension.after_model(run, request, reply)
            except Exception as error:
                run.subscriber_failed(f"{extension.name}.after_model", error)


async def _complete(
    run: Run, provider: Provider, request: ModelRequest, reply: Reply, control: Control
) -> None:
    seconds = provider.describe(run.input).timeout_seconds or run.limits.model_timeout_seconds
    reply.deadline = time.monotonic() + seconds
    # A summary that starts after the reply has its own control, and nobody waits for it.
    with run.timed("model" if control is run.control else "early_summary") as details:
        try:
            async with control.waiting(seconds):
                reply.refused = False
                await provider.complete(request, reply)
        except TimeoutError:
            raise ProviderError(f"The model did not finish within {seconds:g} seconds.") from None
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


def _keep_failed(run: Run, reply: Reply, error: BaseException) -> None:
    # After an abort the character remembers the words that the player heard. After any other
    # cut the turn is asked again, so they must stay out of the prompt.
    aborted = isinstance(error, Interrupted) and run.control.stopped == "aborted"
    reply.fail("Aborted" if aborted else "Error")
    cause = str(error) if isinstance(error, ProviderError) else "The answer was interrupted."
    _keep(run, reply, ModelEvent("Failed"), cause)


def _keep(run: Run, reply: Reply, event: ModelEvent, error: str | None = None) -> Message:
    run.answer = message = reply.message(error)
    run.add(message)
    run.book("Assistant", reply.usage)
    run.emit("MessageEnded", model_event=event, message=message)
    return message
