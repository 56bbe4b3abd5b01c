"""One run, as the loop, its tools and its extensions see it."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from opengameagent_core.domain.data import Json
from opengameagent_core.domain.errors import GameAgentError
from opengameagent_core.domain.events import AgentEvent
from opengameagent_core.domain.frames import Frame
from opengameagent_core.domain.inputs import ActorKey, GameInput, new_id
from opengameagent_core.domain.limits import Limits
from opengameagent_core.domain.messages import Message, Text
from opengameagent_core.domain.operations import Receipt
from opengameagent_core.domain.provider import ModelInfo, ModelRequest
from opengameagent_core.domain.records import ReceiptHeard, UsageBooked
from opengameagent_core.domain.reply import Reply
from opengameagent_core.domain.request_slots import Urgency
from opengameagent_core.domain.usage import Cause, Usage, UsageRecord
from opengameagent_core.loop.cache import Cache
from opengameagent_core.loop.character import Character, with_first
from opengameagent_core.loop.control import Control, Stop
from opengameagent_core.loop.extension import Extension
from opengameagent_core.loop.host import Host
from opengameagent_core.loop.model_call import ModelCall
from opengameagent_core.loop.past import Past
from opengameagent_core.loop.run_compatibility import ReleasedMembers
from opengameagent_core.loop.run_events import RunEvents
from opengameagent_core.loop.run_log import RunLog
from opengameagent_core.loop.slot import RunSlot
from opengameagent_core.loop.tools import BaseTool
from opengameagent_core.loop.workspace import Owner, State, Workspace

Scope = Callable[[GameInput], Collection[str] | None]

_CUT_OFF = ("Pending", "Aborted", "Error")


@dataclass(frozen=True, kw_only=True, slots=True)
class RunOptions:
    """What the host decides about one run. None of it may come from a request's body.

    Attributes:
        on_event: Called with each event of the run, such as a piece of the reply's text.
        limits: Replaces the runtime's limits for this run.
    """

    subject: str | None = None
    """The player whose quotas pay for it."""
    on_event: Callable[[AgentEvent], None] | None = None
    on_frame: Callable[[Frame], None] | None = None
    """Gets the frames that the input asks for. Without it, none are made."""
    wait_for_listener: Callable[[], Awaitable[None]] | None = None
    """Returns when whoever gets the frames can take more. Speech waits for it."""
    parent: "Run | None" = None
    """Makes it a sub-task, which acts in the parent's name, within its scope and quotas."""
    parent_waits: bool = True
    """Whether the parent waits for this sub-task, and so gives up its slot in the meantime."""
    character: Character | None = None
    """Overrides the actor's character, including the shared instructions and extensions.
    Overrides still get approvals and quotas."""
    limits: Limits | None = None
    extensions: Sequence[Extension] = ()
    """For this run alone, before the character's own. They are neither opened nor closed."""


@dataclass(slots=True)
class Timing:
    """How long one stage of a run took, on the `time.perf_counter` clock.

    It never holds a player's or a character's words, so it is safe to log.
    """

    stage: str
    start: float
    seconds: float = 0
    details: dict[str, Json] = field(default_factory=dict)

    def end(self) -> None:
        self.seconds = time.perf_counter() - self.start

    def __enter__(self) -> dict[str, Json]:
        return self.details

    def __exit__(self, *error: object) -> None:
        self.end()


class Run(Owner, ReleasedMembers):
    """One input on its way through a character. Every hook and tool receives it.

    The runtime makes it. `events`, `log`, `host`, `control` and `urgency` are for the loop, and an
    extension needs none of them.

    Attributes:
        input: What the game sent.
        parent: The run that this one is a sub-task of, if any.
        subject: The player whose quotas pay for it, if any.
        acts_as: The actor whom the game sees behind this run's actions and approvals.
        character: The actor's instructions, tools and extensions.
        is_background: Whether it, or the run that it is a sub-task of, has background priority.
        limits: The limits that hold for this run.
        context: The world as it is now: the input's, or else the last receipt's.
        tools: The tools that are visible in this turn, by name.
        scratch: Room for what an extension keeps during this run. It is never stored.
        timings: The stages of the run so far.
    """

    def __init__(
        self,
        game_input: GameInput,
        options: RunOptions,
        character: Character,
        limits: Limits,
        scope_of: Scope,
        host: Host | None = None,
    ) -> None:
        parent = options.parent
        self.input = game_input
        self.parent = parent
        self.subject: str | None = parent.subject if parent else options.subject
        self.acts_as: ActorKey = parent.acts_as if parent else game_input.key
        self.scope: Collection[str] | None = parent.scope if parent else scope_of(game_input)
        if options.extensions:
            character = with_first(character, options.extensions)
        wants_frames = game_input.frames and options.on_frame
        self.character = character.sending(game_input.frames) if wants_frames else character
        self.scratch: dict[object, Any] = {}
        self.is_background: bool = (
            parent.is_background if parent else game_input.priority == "background"
        )
        self.urgency: Urgency = parent.urgency if parent else Urgency(self.is_background)
        self.limits = limits
        self.context: Mapping[str, Json] = game_input.context or {}
        self.usable_tools: Sequence[str] | None = game_input.tools
        self.tools: dict[str, BaseTool] = {}
        self.timings: list[Timing] = []
        self.parent_waits = options.parent_waits
        self.slot: RunSlot | None = None
        self.control = Control()
        self.events = RunEvents(self, options.on_event)
        self._on_frame = options.on_frame
        self._wait_for_listener = options.wait_for_listener
        self._host = host
        self._log: RunLog | None = None
        self._scope_of = scope_of

    def attach(self, workspace: Workspace, epoch: int) -> None:
        """The runtime calls this once the actor is loaded."""
        self._log = RunLog(workspace, epoch)

    @property
    def log(self) -> RunLog:
        if self._log is None:
            raise GameAgentError("This run does not have its actor yet.")
        return self._log

    @property
    def host(self) -> Host:
        if self._host is None:
            raise GameAgentError("This run belongs to no runtime.")
        return self._host

    @property
    def workspace(self) -> Workspace:
        return self.log.workspace

    @property
    def run_id(self) -> str:
        """Stays the same when the run is resumed."""
        return self.events.run_id

    @property
    def turn(self) -> int:
        """The present turn, counted from 1. It is 0 before the first."""
        return self.events.turn

    @property
    def epoch(self) -> int:
        """Rises each time that the session is restored, imported or deleted."""
        return self._log.epoch if self._log else 0

    @property
    def generation_id(self) -> str | None:
        """The generation of the game's world that this run's actions are meant for."""
        return self._log.generation_id if self._log else None

    @property
    def key(self) -> ActorKey:
        """The session and the actor that this run belongs to."""
        return self.input.key

    @property
    def name(self) -> str:
        """What the character is called: its `name`, or else its actor ID."""
        return self.character.name or self.acts_as.actor_id

    @property
    def locale(self) -> str | None:
        """The language to answer in, as a tag such as `pt-BR`, or None if nobody has set one.

        The input's locale wins over the character's, and a sub-task falls back on its parent's.
        """
        inherited = self.parent.locale if self.parent else None
        return self.input.locale or self.character.locale or inherited

    @property
    def world_revision(self) -> int | None:
        """The world revision that the next action expects, from the latest receipt or the input."""
        stored = self.workspace.mind.run
        return stored.world_revision if stored else self.input.world_revision

    def resume(self, stored: GameInput) -> None:
        """Replaces the retry's input with the stored one, and works out its scope again."""
        self.input = stored
        if not self.parent:
            self.scope = self._scope_of(stored)

    @property
    def stopped(self) -> Stop | None:
        """Why the run was told to stop, such as "aborted" or "disconnected", or else None."""
        return self.control.stopped

    def park(self) -> None:
        """Frees the run's slot under `Limits.concurrent_runs` until its next turn.

        Call it from a tool that is about to wait for a long time, so that other runs can go on.
        """
        if self.slot:
            self.slot.give_up()

    def allows(self, capability: str) -> bool:
        """Whether the host's execution scope for this input grants it."""
        return self.scope is None or capability in self.scope

    def state(self, name: str) -> State:
        """Returns the values that the extension `name` keeps for this actor."""
        return State(self._open_workspace(), name, self)

    @property
    def model(self) -> ModelInfo:
        """What is known of the model that this run's turns go to, such as its window."""
        return self.host.provider.describe(self.input)

    async def flags(self) -> frozenset[str]:
        """The flags that the game has set in this session. They are read once in each turn."""
        return await self.host.flags(self)

    def past(self) -> Past:
        """A new reader of the lines that have left this actor's window."""
        return Past(self.workspace)

    def cache(self, name: str) -> Cache:
        """Returns storage for data that an extension can rebuild. `name` keeps its keys apart."""
        return Cache(self.workspace, name)

    def was_committed(self, operation_id: str) -> bool:
        """Whether it is among the last 256 of its actions that this actor knows were committed."""
        return operation_id in self.workspace.mind.committed

    async def keep_blob(self, data: bytes) -> str:
        """Stores what is too large for the state. Like the state, it follows the actor's saves."""
        return await self._open_workspace().keep_blob(data)

    async def read_blob(self, blob_id: str) -> bytes | None:
        """Returns a blob that this actor kept on this timeline, or None if there is none."""
        return await self._open_workspace().read_blob(blob_id)

    def timed(self, stage: str, **details: Json) -> Timing:
        """Starts a timing. End it, or use it in a `with`."""
        timing = Timing(stage, time.perf_counter(), 0, details)
        self.timings.append(timing)
        return timing

    def hear(self, receipt: Receipt) -> None:
        """Takes note of a sub-task's receipt: later actions expect its `state_revision`."""
        heard = ReceiptHeard(receipt.operation_id, receipt.status, receipt.state_revision)
        self._open_workspace().record(heard)

    async def commit(self) -> None:
        """Stores everything that the run has recorded so far, so that a crash cannot lose it."""
        with self.timed("save"):
            # A tool may call this, and its timeout must not cut a write in half.
            await asyncio.shield(self._open_workspace().commit())

    def usage_record(self, record_id: str, cause: Cause, usage: Usage) -> UsageRecord:
        return UsageRecord(
            record_id=record_id,
            cause=cause,
            run_id=self.run_id,
            input_id=self.input.input_id,
            usage=usage,
        )

    def book(self, cause: Cause, usage: Usage | None) -> None:
        """Adds usage to the actor's ledger: with the run's next write, or soon after its end."""
        if usage and not usage.is_empty:
            self._book(self.usage_record(new_id(), cause, usage))

    def book_request(self, cause: Cause, reply: Reply) -> None:
        """Books a model request. If it was cut off or reported no usage, the ledger notes that."""
        usage = reply.usage or Usage()
        if reply.first_output_at and (usage.is_empty or reply.stop_reason in _CUT_OFF):
            record = self.usage_record(new_id(), cause, usage)
            self._book(msgspec.structs.replace(record, is_partial=True))
        else:
            self.book(cause, usage)

    def _book(self, record: UsageRecord) -> None:
        if self.is_open and self._log:  # A run can be steered before it has its actor.
            self.workspace.record(UsageBooked(record))
        else:
            self.host.book_later(self.key, UsageBooked(record), self.epoch)

    def withhold_input(self) -> None:
        """Keeps the lines that the model has not answered yet out of all later prompts.

        They stay in the transcript. A request that is already built still holds them.
        """
        self._open_workspace()
        self.log.withhold(self.log.stored.new_lines)

    async def ask(
        self,
        question: str,
        *,
        instructions: str = "",
        max_output_tokens: int | None = None,
        purpose: str = "question",
        route: str | None = None,
    ) -> Message:
        """Asks the model a side question, which nobody hears and no transcript keeps.

        The model is sent only `instructions` and `question`. The request counts against the
        player's quotas, and its usage is booked in the actor's ledger. It may also be asked from
        `Extension.after_run`. `purpose` names it for `Extension.around_question`, and `route`
        sends it to another `Router` route than the run's own.
        """
        request = ModelRequest(
            input=self.input.for_question(purpose, route),
            subject=self.subject,
            instructions=instructions,
            recent=[Message(role="User", content=(Text(question),))],
            max_output_tokens=max_output_tokens,
            purpose=purpose,
        )
        reply = Reply(max_characters=self.limits.response_characters)
        control = self.control if self.is_open else self.host.control
        wrappers = self.character.hooks.around_question
        sent: list[Reply] = []
        try:
            await ModelCall(self, request, reply, control, wrappers, sent).proceed()
        finally:
            for attempt in sent:
                self.book_request("Compaction" if purpose == "summary" else "Tool", attempt)
        reply.check_finished()
        return reply.message()

    def send_frame(self, frame: Frame) -> None:
        """Adds a frame to the run's stream, if it has one. Send only what the input asked for."""
        if self._on_frame:
            try:
                self._on_frame(frame)
            except Exception as error:
                self.subscriber_failed("on_frame", error)

    async def wait_for_listener(self) -> None:
        """Await this between large frames, so that a slow listener costs bounded memory."""
        if self._wait_for_listener:
            await self._wait_for_listener()

    def subscriber_failed(self, what: str, error: Exception) -> None:
        """Reports an error that you caught, and lets the run go on."""
        self.events.subscriber_failed(what, error)

    def _open_workspace(self) -> Workspace:
        if not self.is_open:
            raise GameAgentError("This run has ended. Use runtime.edit_state or read_state.")
        return self.workspace
