"""What sets a turn in a scene apart from a plain run."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping

from msgspec.structs import replace

from opengameagent_core.domain.data import Json
from opengameagent_core.domain.errors import Fenced
from opengameagent_core.domain.events import ModelEvent
from opengameagent_core.domain.inputs import GameInput
from opengameagent_core.domain.messages import Message
from opengameagent_core.domain.provider import ModelRequest
from opengameagent_core.loop.extension import Extension
from opengameagent_core.loop.model_call import ModelCall
from opengameagent_core.loop.run import Run
from opengameagent_core.runtime.scenes.company import PLAYER, Company
from opengameagent_core.runtime.scenes.own_part import OwnPart

_MOST_NAMES_TOLD = 12


class Speaking(Extension):
    """Takes part in the run of one turn, outside all of the character's own extensions.

    Args:
        company: Who is present.
        guest: The name under which the scene's payload was spoken, if any.
        epoch: The session's epoch when the scene began.
        open_scene: For the first turn: publishes the input that it is given.
    """

    name = "opengameagent.scene"

    def __init__(
        self,
        company: Company,
        guest: str | None,
        epoch: int,
        open_scene: Callable[[GameInput], Awaitable[None]] | None,
    ) -> None:
        self._company = company
        self._guest = guest
        self._epoch = epoch
        self._open_scene = open_scene

    async def prepare(self, run: Run) -> None:
        if run.epoch != self._epoch:
            raise Fenced("The session was restored or deleted during the scene.")

    async def context(self, run: Run) -> Mapping[str, Json]:
        others = self._company.others(run.input.actor_id)[:_MOST_NAMES_TOLD]
        if not others:
            return {}
        names = ", ".join(map(self._company.name_of, others))
        return {"Scene": f"You are with {names}. Say only your own next line, as {run.name}."}

    async def around_model(self, call: ModelCall) -> None:
        company, run, actor_id = self._company, call.run, call.run.input.actor_id
        others = [name for a in company.others(actor_id) for name in (a, *company.spellings(a))]
        others += [PLAYER, self._guest or PLAYER]
        own = [actor_id, *company.spellings(actor_id)]
        await _proceed_with_own_part(call, lambda: OwnPart(own, others))
        # The model was not asked if another extension gave the answer, as a guard does.
        await self._open(replace(run.input, payload=None) if run.log.stored.withheld else run.input)

    async def before_model(self, run: Run, request: ModelRequest) -> None:
        """By now the run is admitted and its input has passed any guard."""
        if request.is_reply:
            await self._open(run.input)

    async def _open(self, opening: GameInput) -> None:
        if self._open_scene:
            await self._open_scene(opening)
            self._open_scene = None


async def _proceed_with_own_part(call: ModelCall, new_part: Callable[[], OwnPart]) -> None:
    """Publishes only the speaker's own part of the answer, and stops the model where that ends.

    The filter never waits, so it runs as each piece arrives. `rewrite_text` would need a task.
    Pieces that arrive in the same pass of the event loop are published as one.
    """
    part, unsent = new_part(), list[str]()

    def send() -> None:
        draft.publish_text("".join(unsent))
        unsent.clear()

    def relay(event: ModelEvent, message: Message | None) -> None:
        nonlocal part
        if part.has_ended:
            return
        if event.kind == "TextDelta":
            if not unsent:
                asyncio.get_running_loop().call_soon(send)
            unsent.append(part.read(event.delta or ""))
            if part.has_ended:
                draft.stop()
            return
        send()
        if event.kind == "TextEnded" and not draft.is_complete:  # The text was thinking.
            call.reply.retract_text(keep=False)
            part = new_part()
        else:
            draft.relay_reasoning(event)

    draft = call.draft(relay)
    try:
        await draft.proceed()
    except Exception:
        if not part.has_ended:
            raise
    finally:
        send()
        call.reply.take_details(draft.reply)
    draft.publish_text(part.finish())
    draft.publish(text=False, tool_calls=not part.has_ended)
