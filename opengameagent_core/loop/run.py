"""One run, as the loop, its tools and its extensions see it."""

import asyncio
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from opengameagent_core.domain.data import Json
from opengameagent_core.domain.errors import GameAgentError
from opengameagent_core.domain.events import AgentEvent, EventKind, ModelEvent
from opengameagent_core.domain.failures import report
from opengameagent_core.domain.inputs import ActorKey, GameInput, new_id
from opengameagent_core.domain.limits import Limits
from opengameagent_core.domain.messages import Message
from opengameagent_core.domain.operations import Receipt
from opengameagent_core.domain.records import MessageAdded, ReceiptHeard, UsageBooked
from opengameagent_core.domain.usage import Cause, Usage, UsageRecord
from opengameagent_core.loop.character import Character
from opengameagent_core.loop.control import Control
from opengameagent_core.loop.tools import BaseTool
from opengameagent_core.loop.workspace import Owner, State, Workspace

Scope = Callable[[GameInput], Collection[str] | None]

MAX_SUBSCRIBER_ERRORS = 16


@dataclass(frozen=True, kw_only=True, slots=True)
class RunOptions:
    """What the host decides about a run. None of it may come from a request's body."""

    subject: str | None = None
    """The player whose quotas pay for it."""
    on_event: Callable[[AgentEvent], None] | None = None
    parent: "Run | None" = None
    """Makes it a sub-task, which acts in the parent's name, within its scope and quotas."""
    character: Character | None = None
    """Stands in for the actor's own, shared instructions and extensions included. Approvals and
    quotas still hold."""
    limits: Limits | None = None


@dataclass(slots=True)
class Timing:
    """A stage of a run, in seconds on the `time.perf_counter` clock. It holds no one's words."""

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


class Run(Owner):
    workspace: Workspace
    """Set by the runtime once the actor is loaded, as are `epoch` and `generation_id`."""

    def __init__(
        self,
        game_input: GameInput,
        options: RunOptions,
        character: Character,
        limits: Limits,
        scope_of: Scope,
    ) -> None:
        parent = options.parent
        self.input = game_input
        self.parent = parent
        self.subject: str | None = parent.subject if parent else options.subject
        self.acts_as: ActorKey = parent.acts_as if parent else game_input.key
        """The actor whom the game sees behind this run's actions and approvals."""
        self.scope: Collection[str] | None = parent.scope if parent else scope_of(game_input)
        self.character = character
        self.limits = limits
        self.run_id = new_id()
        self.turn = 0
        self.answer: Message | None = None
        """The model's in this turn, whole or not."""
        self.epoch = 0
        self.generation_id: str | None = None
        self.context: Mapping[str, Json] = game_input.context or {}
        self.usable_tools: Sequence[str] | None = game_input.tools
        self.tools: dict[str, BaseTool] = {}
        """Those visible in this turn."""
        self.control = Control()
        self.timings: list[Timing] = []
        self.subscriber_errors: list[str] = []
        self._scope_of = scope_of
        self._is_in_turn = False
        self._on_event = options.on_event
        self._observers = character.hooks.observe

    @property
    def key(self) -> ActorKey:
        return self.input.key

    @property
    def world_revision(self) -> int | None:
        """What the next action expects: the input's, or else the last receipt's."""
        stored = self.workspace.mind.run
        return stored.world_revision if stored else self.input.world_revision

    def resume(self, stored: GameInput) -> None:
        """The stored input wins over the retry, and so does the scope that it is given."""
        self.input = stored
        if not self.parent:
            self.scope = self._scope_of(stored)

    def allows(self, capability: str) -> bool:
        """Whether the host's execution scope for this input grants it."""
        return self.scope is None or capability in self.scope

    def state(self, name: str) -> State:
        return State(self._open_workspace(), name, self)

    def was_committed(self, operation_id: str) -> bool:
        """Whether it is among the last 256 of its actions that this actor knows were committed."""
        return operation_id in self.workspace.mind.committed

    async def keep_blob(self, data: bytes) -> str:
        """Stores what is too large for the state. Like the state, it follows the actor's saves."""
        return await self._open_workspace().keep_blob(data)

    async def read_blob(self, blob_id: str) -> bytes | None:
        """None unless this actor kept it, on this timeline."""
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
        """Makes durable all that the run has recorded so far."""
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
        if usage and not usage.is_empty:
            self.workspace.record(UsageBooked(self.usage_record(new_id(), cause, usage)))

    def add(self, message: Message) -> None:
        self.workspace.record(MessageAdded(message))

    def start_turn(self, turn: int, answer: Message | None = None) -> None:
        self.turn, self.answer, self._is_in_turn = turn, answer, True
        self.emit("TurnStarted")

    def end_turn(self) -> None:
        """Does nothing between turns."""
        if self._is_in_turn:
            self._is_in_turn = False
            self.emit("TurnEnded", message=self.answer)

    def announce(self, message: Message) -> None:
        self.emit("MessageStarted", message=message)
        self.emit("MessageEnded", message=message)

    def emit(self, kind: EventKind, **fields: Any) -> None:
        self._publish(AgentEvent(kind, self.run_id, self.turn, **fields))

    def emit_model_event(self, event: ModelEvent, message: Message | None) -> None:
        kind: EventKind = "MessageStarted" if event.kind == "Started" else "MessageUpdated"
        self._publish(AgentEvent(kind, self.run_id, self.turn, event, message))

    def subscriber_failed(self, what: str, error: Exception) -> None:
        if len(self.subscriber_errors) < MAX_SUBSCRIBER_ERRORS:
            self.subscriber_errors.append(report(what, error))

    def _publish(self, event: AgentEvent) -> None:
        if self._on_event:
            try:
                self._on_event(event)
            except Exception as error:
                self.subscriber_failed("on_event", error)
        for observer in self._observers:
            try:
                observer.observe(self, event)
            except Exception as error:
                self.subscriber_failed(f"{observer.name}.observe", error)

    def _open_workspace(self) -> Workspace:
        if not self.is_open:
            raise GameAgentError("This run has ended. Use runtime.edit_state or read_state.")
        return self.workspace
