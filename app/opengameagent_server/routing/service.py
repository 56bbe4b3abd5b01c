"""What the endpoints of one app share, and what an admitted caller can do with it.

Nothing here depends on an HTTP request, so a WebSocket uses it just as a route does.
"""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from opengameagent_core.domain.events import AgentEvent
from opengameagent_core.domain.frames import Frame
from opengameagent_core.domain.inputs import ActorKey, GameInput
from opengameagent_core.loop.run import RunOptions
from opengameagent_core.runtime.runs.commands import Command, CommandResult
from opengameagent_core.runtime.runs.scheduler import RunHandle
from opengameagent_core.runtime.runtime import Runtime
from opengameagent_server.access.audience import AudiencePolicy
from opengameagent_server.access.gate import Caller, Gate
from opengameagent_server.access.principal import Principal
from opengameagent_server.console.sent_inputs import SentInputs
from opengameagent_server.routing.large_inputs import Handle, LargeInputs
from opengameagent_server.routing.speech import with_speech
from opengameagent_server.routing.store_probe import StoreProbe
from opengameagent_server.runtime_protocol.feeds import Feeds
from opengameagent_server.wire.errors import Forbidden, Unauthorized
from opengameagent_server.wire.inputs import AudioInput
from opengameagent_server.wire.projection import View, view_for
from opengameagent_server.wire.uploads import Uploads


@dataclass(frozen=True, slots=True)
class Service:
    """Everything that the endpoints of one app share. It is kept in `app.state.service`."""

    runtime: Runtime
    gate: Gate
    audience_policy: AudiencePolicy
    uploads: Uploads
    large_inputs: LargeInputs
    store_probe: StoreProbe
    feeds: Feeds
    max_archive_bytes: int
    console_inputs: SentInputs = field(default_factory=SentInputs)


@dataclass(frozen=True, slots=True)
class AdmittedCaller:
    """A caller whom `Gate.admit` has let in, with the operations that depend on who they are."""

    caller: Caller
    service: Service

    @property
    def runtime(self) -> Runtime:
        return self.service.runtime

    @property
    def principal(self) -> Principal:
        return self.caller.principal

    @property
    def player(self) -> str | None:
        """The player whose quota pays for the call, or None for the game's backend."""
        return None if self.principal.is_backend else self.principal.subject

    @property
    def input_bytes(self) -> int:
        """The size of the caller's input, if it is large enough to be counted against them."""
        return 0

    async def start(
        self,
        game_input: GameInput,
        on_event: Callable[[AgentEvent], None] | None = None,
        on_frame: Callable[[Frame], None] | None = None,
        wait_for_listener: Callable[[], Awaitable[None]] | None = None,
        recording: AudioInput | None = None,
    ) -> RunHandle:
        """Starts a run at the caller's expense. A `recording` is transcribed first."""
        options = RunOptions(
            subject=self.player,
            on_event=on_event,
            on_frame=on_frame,
            wait_for_listener=wait_for_listener,
        )
        game_input, options = await with_speech(self.runtime, game_input, options, recording)
        start = partial(self.runtime.start, game_input, options)
        return await self.holding_input(game_input, recording, start)

    async def holding_input(
        self,
        game_input: GameInput,
        recording: AudioInput | None,
        start: Callable[[], Awaitable[Handle]],
    ) -> Handle:
        """Starts a run or a scene, and counts a player's large input against them until it ends."""
        # The run keeps only the recording's words. The recording came as base64.
        size = self.input_bytes - (len(recording.data) * 4 // 3 if recording else 0)
        if size > 0 and not self.principal.is_backend:
            return await self.service.large_inputs.start(game_input, start, self.principal, size)
        return await start()

    async def command(self, actor: ActorKey, command: Command) -> CommandResult:
        """Steers or aborts a run.

        A steer adds turns, so when quotas are on a player may steer only a run that they pay for.
        """
        if command.kind == "steer" and self.runtime.quotas.limits.bind_players:
            command = replace(command, payer=self.player)
        result = await self.runtime.command(actor, command)
        if result.status == "otherPayer":
            raise Forbidden("With quotas on, a player may steer only a run that they started.")
        return result

    def view(self, actor: ActorKey) -> View:
        """Returns the filter that decides what this caller sees of the actor's messages."""
        return view_for(self.principal, actor, self.service.audience_policy)

    @property
    def watch_access(
        self,
    ) -> Callable[[Callable[[Unauthorized], None]], AbstractContextManager[None]]:
        """`Gate.watch` for this caller. A stream can keep it without keeping the request's body."""
        return partial(self.service.gate.watch, self.caller)
