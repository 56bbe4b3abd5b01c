"""The library's front door."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import Executor
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Self

from msgspec.structs import replace

from opengameagent_core.actions.dispatcher import ConflictScope, Dispatcher
from opengameagent_core.actions.exchange import Exchange
from opengameagent_core.actions.handlers import Handlers
from opengameagent_core.actions.operation_ids import OperationIdFactory
from opengameagent_core.domain.data import Data, Json
from opengameagent_core.domain.envelope import stored_input
from opengameagent_core.domain.errors import Busy, InvalidInput, NotFound, StoreError
from opengameagent_core.domain.events import RunResult
from opengameagent_core.domain.health import Health
from opengameagent_core.domain.inputs import SUBTASK_PREFIX, ActorKey, GameInput, new_id
from opengameagent_core.domain.json_values import checked_json
from opengameagent_core.domain.ledger import Ledger
from opengameagent_core.domain.limits import Limits
from opengameagent_core.domain.messages import Audience, Message
from opengameagent_core.domain.mind import REMEMBERED_RUNS
from opengameagent_core.domain.provider import Provider
from opengameagent_core.domain.records import MessageAdded
from opengameagent_core.domain.usage import Cause, Usage, UsageRecord
from opengameagent_core.loop.character import Character
from opengameagent_core.loop.extension import Extension
from opengameagent_core.loop.run import Run, RunOptions, Scope
from opengameagent_core.loop.workspace import Owner, State
from opengameagent_core.runtime.actors.attachments import Attachments, ImageLoader
from opengameagent_core.runtime.actors.cache import Actors
from opengameagent_core.runtime.approvals import Approvals
from opengameagent_core.runtime.background import Background
from opengameagent_core.runtime.cast import Cast
from opengameagent_core.runtime.corrections.corrections import Corrections
from opengameagent_core.runtime.live_cast import LiveCast
from opengameagent_core.runtime.priority import Priority
from opengameagent_core.runtime.quotas import QuotaKeeper, Quotas
from opengameagent_core.runtime.runs.activity import Activity
from opengameagent_core.runtime.runs.admission import (
    check_key,
    check_name,
    checked_input,
    host_message,
)
from opengameagent_core.runtime.runs.commands import Command, CommandResult, Commands
from opengameagent_core.runtime.runs.follow_ups import FollowUps
from opengameagent_core.runtime.runs.lifecycle import STOPS, Lifecycle
from opengameagent_core.runtime.runs.scheduler import RunHandle, Scheduler
from opengameagent_core.runtime.runs.timeline_watch import on_new_epoch
from opengameagent_core.runtime.saves.archives import Archives
from opengameagent_core.runtime.saves.checkpoints import Saves
from opengameagent_core.runtime.scenes.cuts import SceneCuts
from opengameagent_core.runtime.scenes.scenes import Scenes
from opengameagent_core.runtime.storage_quota import charge_write
from opengameagent_core.runtime.subtasks import Subtasks
from opengameagent_core.runtime.window.compaction import Compactor
from opengameagent_core.runtime.window.refusals import RefusalRecovery
from opengameagent_core.runtime.world.events import remember, short_key
from opengameagent_core.runtime.world.log import WorldLogs
from opengameagent_core.runtime.world.perception import Perception
from opengameagent_core.runtime.world.schedule import Schedule
from opengameagent_core.runtime.world.world import World
from opengameagent_core.stores.protocols import Stores

if TYPE_CHECKING:
    from opengameagent_core.runtime.builder import RuntimeBuilder

# How long a stopped run gets to store what it has.
_LAST_SAVE_SECONDS = 5
_MESSAGE_IDS = "opengameagent.messageIds"


@dataclass(kw_only=True)
class RuntimeConfig:
    """The choices that a `RuntimeBuilder` has gathered, from which a `Runtime` is made."""

    provider: Provider
    stores: Stores
    cast: Cast
    limits: Limits
    quotas: Quotas
    scope: Scope
    conflict_scope: ConflictScope
    operation_ids: OperationIdFactory
    executor: Executor | None
    clock: Callable[[], datetime]


class Transcript(Data, frozen=True, kw_only=True):
    """One page of an actor's messages, with the index at which it starts."""

    session_revision: int
    start_index: int
    total_messages: int
    messages: list[Message]


class UsageReport(Data, frozen=True, kw_only=True):
    """An actor's ledger, and the session revision at which it was read."""

    session_revision: int
    ledger: Ledger


class Runtime:
    """Runs the characters of a game. `RuntimeBuilder` makes it.

    Use it in `async with`, on one event loop. `run` sends an input and returns the result.
    `actions`, `approvals`, `saves`, `archives` and `quotas` hold the calls on those subjects.
    """

    def __init__(self, plan: RuntimeConfig) -> None:
        self.stores, self.provider, self.limits = plan.stores, plan.provider, plan.limits
        stores, provider = plan.stores, plan.provider
        self._scope = plan.scope
        self._background = background = Background()
        self._actors = actors = Actors(stores, plan.limits.cache_bytes)
        self.actions = Exchange(stores, partial(charge_write, stores))
        self.approvals = Approvals(stores, plan.clock)
        self.attachments = Attachments(stores, actors, plan.limits.queue_seconds)
        self.subtasks = Subtasks(stores)
        self.quotas = QuotaKeeper(plan.quotas, stores, provider, plan.clock)
        self.saves = Saves(stores, actors, self.attachments, plan.clock)
        worlds = WorldLogs(stores, actors, background, plan.limits.cache_bytes // 4)
        perception, schedule = Perception(worlds), Schedule(worlds)
        self._follow_ups = FollowUps(provider, actors, worlds)
        # These come last, so that the window is fitted to the request as others have left it,
        # and an approval is asked only for a call that all else allows.
        self._cast = LiveCast(
            plan.cast,
            [
                perception,
                schedule,
                Compactor(actors),
                RefusalRecovery(),
                Priority(),
                ImageLoader(self.attachments),
                self.approvals,
                self.quotas,
            ],
        )
        self.world = World(stores, worlds, self.quotas, self._cast, self.open)
        self.scenes = Scenes(stores, worlds, self._cast, background, self._start, self.open)
        self._handlers = Handlers(self.actions, plan.executor, partial(on_new_epoch, stores))
        self._commands = Commands(stores, actors, background)
        self.archives = Archives(
            stores, self.attachments, self._commands, plan.limits.queue_seconds
        )
        self._lifecycle = Lifecycle(
            stores,
            Dispatcher(
                stores, self.actions, self._handlers, plan.operation_ids, plan.conflict_scope
            ),
            self.approvals,
            perception,
            schedule,
        )
        self.corrections = Corrections(
            stores,
            actors,
            self._commands,
            self._lifecycle,
            self._cast,
            SceneCuts(stores, worlds, self._cast),
        )
        self._scheduler = Scheduler(
            stores,
            actors,
            self._lifecycle,
            self._commands,
            self.attachments,
            self.quotas,
            background,
            self._follow_ups,
            plan.limits,
        )
        self.activity = Activity(stores, actors, perception, self._scheduler.runs)
        self.closing = False
        self._starting: set[Run] = set()
        self._opening = asyncio.Lock()
        self._resources: AsyncExitStack | None = None

    @property
    def extensions(self) -> Sequence[Extension]:
        """The extensions of all characters, with each one listed once."""
        return self._cast.extensions

    def character(self, actor_id: str) -> Character:
        """The character that an actor plays, with the shared instructions and locale filled in.

        Raises:
            NotFound: If no character matches, and unknown actors are refused.
        """
        return self._cast.character_of(actor_id)

    async def __aenter__(self) -> Self:
        await self.open()
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.aclose()

    async def open(self) -> None:
        """Opens the stores and the extensions. Calling it again does nothing."""
        if self._resources or self.closing:
            return
        async with self._opening, AsyncExitStack() as resources:
            if not self._resources:
                resources.push_async_callback(self.provider.aclose)
                await self.provider.discover()
                await self.stores.open()
                resources.push_async_callback(self.stores.aclose)
                await self._cast.open(self)
                resources.push_async_callback(self._cast.aclose)
                self._resources = resources.pop_all()

    async def recast(self, builder: "RuntimeBuilder") -> None:
        """Replaces the characters with those of `builder`. A run under way keeps its own.

        The builder's shared instructions, tools and extensions are taken too, but not its
        provider, stores or limits. An extension that is in both casts stays open. A new one is
        opened now, and one that has left is closed after its last run. If this raises, nothing
        has changed.
        """
        await self.open()
        if self.closing:
            raise Busy("The runtime is closing.")
        await self._cast.replace(builder.cast, self, self._extensions_in_use)

    def _extensions_in_use(self) -> set[Extension]:
        runs = [*self._starting, *self._scheduler.runs.values(), *self._follow_ups.runs.values()]
        return {extension for run in runs for extension in run.character.extensions}

    async def drain(self, seconds: float = 0) -> None:
        """Refuses new inputs, and gives runs `seconds` to end. The rest can be resumed later."""
        self.closing = True
        deadline = time.monotonic() + seconds
        await _wait_for([*self._scheduler.runs, *self._background.tasks], seconds)
        await self._follow_ups.wait(deadline - time.monotonic())
        self._scheduler.shut_down()
        self._follow_ups.control.stop("shutting_down")
        await _wait_for(
            [*self._scheduler.runs, *self._handlers.running.values()], _LAST_SAVE_SECONDS
        )
        await self._follow_ups.wait(_LAST_SAVE_SECONDS)
        self.actions.close()

    async def aclose(self) -> None:
        """Stops the runs that are left, and closes the extensions, the stores and the provider."""
        await self.drain()
        left = [*self._scheduler.runs, *self._handlers.running.values(), *self._background.tasks]
        left += self._follow_ups.background.tasks
        for task in left:
            task.cancel()
        await _wait_for(left, _LAST_SAVE_SECONDS)
        if self._resources:
            await self._resources.aclose()

    async def start(self, game_input: GameInput, options: RunOptions | None = None) -> RunHandle:
        """Starts a run and returns its handle without waiting. Raises if the input is refused."""
        return await self._start(game_input, options or RunOptions(), False)

    async def wait_in_line(self, subject: str | None) -> None:
        """A server may await this before it parses an input from `subject`.

        When a crowd arrives at once, its first inputs then get their word before the last are read.
        """
        await self._scheduler.wait_in_line(subject)

    async def _start(
        self, game_input: GameInput, options: RunOptions, is_repeat: bool
    ) -> RunHandle:
        game_input = checked_input(game_input)
        if game_input.actor_id.startswith(SUBTASK_PREFIX) and not options.parent:
            raise InvalidInput(f"An actorId that begins with {SUBTASK_PREFIX} is reserved.")
        await self.open()
        if self.closing:
            raise Busy("The runtime is closing.")
        character = self._cast.character_of(game_input.actor_id, options.character)
        route = character.route or (options.parent.input.route if options.parent else None)
        if route and not game_input.route:
            game_input = replace(game_input, route=route)
        limits = options.limits or self.limits
        run = Run(game_input, options, character, limits, self._scope, self._follow_ups)
        self._starting.add(run)
        try:
            with self.quotas.storage.paid_by(run.subject):
                repeat = await self._scheduler.as_repeat(run) if is_repeat else None
                return repeat or await self._scheduler.start(run)
        finally:
            self._starting.remove(run)

    async def run(self, game_input: GameInput, options: RunOptions | None = None) -> RunResult:
        """Sends an input to its actor, and waits for the result.

        Cancelling this call leaves the run unfinished, so that the same input resumes it.
        """
        handle = await self.start(game_input, options)
        try:
            return await handle.result()
        finally:
            handle.disconnect()

    async def steer(self, key: ActorKey, payload: Json) -> bool:
        """Adds a user message that opens the next turn. False if the actor is not running."""
        return (
            await self.command(key, Command(kind="steer", payload=payload))
        ).status == "accepted"

    async def abort(self, key: ActorKey) -> bool:
        """Finishes the actor's run, whether it is going on or interrupted. False if it has none."""
        stopped = await self.command(key, Command(kind="abort"))
        if stopped.status == "accepted" and stopped.turn:
            return True
        # A run stopped before its first turn may have been about to resume an interrupted one.
        return await self._finish_interrupted_run(key) or stopped.status == "accepted"

    async def _finish_interrupted_run(self, key: ActorKey) -> bool:
        try:
            cut = (await self._actors.view(key)).mind.run
        except NotFound:
            return False
        if cut is None:
            return False
        # Extensions go first, so that after a crash in between, a repeated abort reaches them.
        for extension in self._cast.extensions:
            await extension.aborting(key, cut.run_id)
        async with self._actors.edit(key, bounded=False) as actor:
            if actor.mind.run and actor.mind.run.run_id == cut.run_id:
                await self._lifecycle.finish_as_it_stands(actor, STOPS["aborted"])
        return True

    async def command(self, key: ActorKey, command: Command) -> CommandResult:
        """Steers or aborts the actor's run. The command may require a certain run and turn."""
        command = replace(command, payload=checked_json(command.payload, "payload"))
        await self.open()
        return await self._commands.send(key, command)

    async def transcript(self, key: ActorKey, start: int = 0, count: int = 256) -> Transcript:
        """Returns up to `count` messages from index `start`, even those that were summed up."""
        await self.open()
        async with self._actors.viewing(key) as actor:
            return Transcript(
                session_revision=actor.session_revision,
                start_index=start,
                total_messages=actor.mind.message_count,
                messages=await actor.messages(start, count),
            )

    async def usage(self, key: ActorKey) -> UsageReport:
        """Returns all that the actor has ever spent. Loading a save does not rewind it."""
        await self.open()
        actor = await self._actors.view(key)
        return UsageReport(session_revision=actor.session_revision, ledger=actor.ledger.copy())

    async def book(self, game_input: GameInput, cause: Cause, usage: Usage) -> None:
        """Adds what an input cost outside any run to its actor's ledger. It waits for the actor."""
        input_id = game_input.input_id
        record = UsageRecord(
            record_id=new_id(), cause=cause, run_id="", input_id=input_id, usage=usage
        )
        await self.open()
        async with self._actors.edit(game_input.key, bounded=False) as actor:
            actor.book_once(record)

    async def stored_input(self, game_input: GameInput) -> GameInput | None:
        """If this input is a retry, returns what was stored of its first attempt."""
        await self.open()
        with suppress(NotFound):
            async with self._actors.viewing(game_input.key) as actor:
                if (cut := actor.mind.run) and cut.input_id == game_input.input_id:
                    return stored_input(cut.messages[0], game_input)
                if game_input.input_id in actor.mind.finished:
                    ending = await actor.ending_of(game_input.input_id)
                    (message,) = await actor.messages(ending.first_message, 1)
                    return stored_input(message, game_input)
        return None

    async def append_message(
        self,
        key: ActorKey,
        message: Message,
        *,
        audience: Audience = "owner",
        recipient: str | None = None,
        message_id: str | None = None,
    ) -> int:
        """Adds the host's own Assistant or Custom message, and returns the session revision.

        Repeating one of the actor's last 1,024 values of `message_id` changes nothing.
        """
        if message_id is not None:
            check_name(message_id, "messageId")
        message = host_message(key, message, audience, recipient)
        await self.open()
        async with self._actors.edit(key) as actor:
            if message_id is not None:
                if short_key(message_id) in actor.mind.state.get(_MESSAGE_IDS, ()):
                    return actor.session_revision
                remember(actor, _MESSAGE_IDS, short_key(message_id), True, REMEMBERED_RUNS)
            await self._lifecycle.finish_as_it_stands(
                actor, "The host's message finished this run."
            )
            actor.record(MessageAdded(message))
        return actor.session_revision

    async def read_state(self, key: ActorKey, name: str) -> State:
        """Returns the stored state of the extension `name`, without waiting for a run.

        Read it at once, because a later run may change it.
        """
        await self.open()
        return State(await self._actors.view(key), name, None)

    @asynccontextmanager
    async def edit_state(self, key: ActorKey, name: str) -> AsyncIterator[State]:
        """Lends the state of the extension `name`, and stores the changes when the block ends.

        It waits until the actor is free, so calling it from that actor's own run would deadlock.
        """
        check_key(key)
        await self.open()
        owner = Owner()
        async with self._actors.edit(key) as actor:
            try:
                yield State(actor, name, owner)
            finally:
                owner.is_open = False

    def reserve_cache(self, size: int) -> Callable[[], None]:
        """Counts an index that all actors share against `Limits.cache_bytes`, by its bytes.

        It takes half of the remaining cache at most, so that actors can still stay warm.
        Call the function that is returned to give the room back.
        """
        return self._actors.reserve(size)

    async def check_stores(self) -> Health:
        """Reports whether the stores can be used just now."""
        try:
            await self.open()
            await self.stores.check()
        except StoreError as error:
            down = Health(kind="Other", name="stores", state="Unavailable", required=True)
            return replace(down, diagnostic_code=error.code, detail=str(error))
        return Health(kind="Other", name="stores", state="Ready", required=True)

    async def health(self) -> list[Health]:
        """The state of the runtime, its stores, its models and its extensions."""
        own = Health(kind="Runtime", name="agent-runtime", state="Ready", required=True)
        if self.closing:
            own = replace(own, state="Unavailable", diagnostic_code="closing")
        extensions = dict.fromkeys(health for e in self._cast.extensions for health in e.health())
        return [own, await self.check_stores(), *self.provider.health(), *extensions]


async def _wait_for(tasks: Sequence[asyncio.Task[Json]], seconds: float) -> None:
    if tasks and seconds:
        await asyncio.wait(tasks, timeout=seconds)
