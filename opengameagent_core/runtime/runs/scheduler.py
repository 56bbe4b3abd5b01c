"""Takes an input in, waits for its actor, and sees that all it held is given back."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from msgspec.structs import replace

from opengameagent_core.domain.errors import Busy, Fenced, NotFound, QuotaExceeded, StoreError
from opengameagent_core.domain.events import RunResult
from opengameagent_core.domain.inputs import GameInput, InlineImage, InputPart
from opengameagent_core.domain.limits import Limits
from opengameagent_core.domain.messages import Image
from opengameagent_core.loop.control import Interrupted
from opengameagent_core.loop.run import Run
from opengameagent_core.runtime.actors.actor import Actor
from opengameagent_core.runtime.actors.attachments import Attachments
from opengameagent_core.runtime.actors.bookkeeping import book, book_when_possible
from opengameagent_core.runtime.actors.cache import Actors
from opengameagent_core.runtime.actors.lanes import Place
from opengameagent_core.runtime.actors.sessions import check_generation, storing
from opengameagent_core.runtime.background import Background
from opengameagent_core.runtime.quotas import QuotaKeeper
from opengameagent_core.runtime.runs.barks import Barks
from opengameagent_core.runtime.runs.commands import Commands
from opengameagent_core.runtime.runs.follow_ups import FollowUps, delivered
from opengameagent_core.runtime.runs.lifecycle import STOPS, Lifecycle, duplicate, without_agent
from opengameagent_core.runtime.runs.overload import OverloadGuard
from opengameagent_core.runtime.runs.slots import Slots, player_of
from opengameagent_core.runtime.runs.timeline_watch import TimelineWatch
from opengameagent_core.stores.protocols import Lease, Stores

# A lease that takes this long to get is held by a run in another process.
_LONG_LEASE_SECONDS = 1


class RunHandle:
    """A run that has been accepted. It goes on whether or not anyone waits for it."""

    def __init__(
        self,
        run: Run,
        result: asyncio.Future[RunResult],
        has_slot: asyncio.Future[None] | None = None,
    ) -> None:
        self._run = run
        self._result = result
        self._has_slot = has_slot

    @property
    def is_queued(self) -> bool:
        """Whether the run is next for its actor, but has no slot under `concurrent_runs` yet."""
        return not (self._has_slot is None or self._has_slot.done())

    async def wait_for_slot(self) -> None:
        """Returns once the run is not queued, and raises `Busy` if it was queued for too long."""
        if self._has_slot:
            either: list[asyncio.Future[Any]] = [self._has_slot, self._result]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not self._has_slot.done():
                self._result.result()

    @property
    def has_ended(self) -> bool:
        """Whether `result` would return or raise without waiting."""
        return self._result.done()

    def when_ended(self, callback: Callable[[], None]) -> None:
        """Calls `callback` on the event loop once `has_ended` is true."""
        self._result.add_done_callback(lambda _: callback())

    async def result(self) -> RunResult:
        """A run that fails has a result too. Only a store's failure or a refusal is raised."""
        return await asyncio.shield(self._result)

    def disconnect(self) -> None:
        """Stops the run and leaves it unfinished, so that the same input resumes it."""
        self._run.control.stop("disconnected")

    def abort(self) -> None:
        """Stops the run for good."""
        self._run.control.stop("aborted")


class Scheduler:
    def __init__(
        self,
        stores: Stores,
        actors: Actors,
        lifecycle: Lifecycle,
        commands: Commands,
        attachments: Attachments,
        quotas: QuotaKeeper,
        background: Background,
        follow_ups: FollowUps,
        limits: Limits,
    ) -> None:
        self.runs: dict[asyncio.Task[RunResult], Run] = {}
        self._stores = stores
        self._actors = actors
        self._lifecycle = lifecycle
        self._commands = commands
        self._attachments = attachments
        self._quotas = quotas
        self._background = background
        self._follow_ups = follow_ups
        self._slots = Slots(limits)
        self._overload = OverloadGuard(limits.overload_seconds)
        self._barks = Barks(stores, lifecycle, quotas, follow_ups, self._slots)
        self._is_shut_down = False

    async def wait_in_line(self, subject: str | None) -> None:
        await self._overload.wait_in_line(subject)

    async def start(self, run: Run) -> RunHandle:
        if run.parent is None:
            self._overload.admit(run)
        try:
            return await (self._start_bark(run) if run.input.ephemeral else self._start(run))
        except BaseException:
            self._overload.forget(run)
            raise

    async def _start(self, run: Run) -> RunHandle:
        # The place is taken first, so that inputs keep their order however long admission takes.
        place = self._actors.lanes.join(run.key)
        must_wait = self._must_wait(run, place)
        watch, quota_slot = TimelineWatch(run, self._stores), None
        try:
            with run.timed("admission"):
                if named := run.input.generation_id:
                    check_generation(await watch.look(), named)
                elif must_wait:
                    await watch.look()
                if must_wait:  # The store has answered, and the rest of the wait is not for it.
                    self._overload.started(run)
                quota_slot = await self._admit(run)
                run.input = await self._with_images_stored(run, watch.epoch or 0)
            if self._is_shut_down:
                raise Busy("The runtime is closing.")
        except BaseException as error:
            place.leave()
            if quota_slot:
                await quota_slot.release()
            if isinstance(error, QuotaExceeded) and (repeat := await self.as_repeat(run)):
                self._overload.forget(run)
                return repeat
            raise
        task = asyncio.create_task(self._conduct(run, place, watch, quota_slot))
        self.runs[task] = run
        self._commands.accept(run)
        self._commands.hurry_those_before(run)
        task.add_done_callback(self._forget)
        return RunHandle(run, task, self._slot_to_come(run) if place.is_first.is_set() else None)

    async def _start_bark(self, run: Run) -> RunHandle:
        """No steer or abort for its actor reaches a bark; only its own handle stops it."""
        task = asyncio.create_task(await self._barks.admit(run))
        self._overload.started(run)
        if self._is_shut_down:
            run.control.stop("shutting_down")
        self.runs[task] = run
        task.add_done_callback(self._forget)
        return RunHandle(run, task, self._slot_to_come(run))

    def _slot_to_come(self, run: Run) -> asyncio.Future[None] | None:
        """Is done when the run has its slot. None means that it is sure to find one free."""
        return self._slots.watch(run) if len(self.runs) > self._slots.count else None

    def shut_down(self) -> None:
        self._is_shut_down = True
        for run in self.runs.values():
            run.control.stop("shutting_down")

    async def _admit(self, run: Run) -> Lease | None:
        """Counts the run against its player. A foreground sub-task counts as its parent."""
        if run.parent is None:
            return await self._quotas.admit(run.subject, is_background=run.is_background)
        return None if run.parent_waits else await self._quotas.admit_background_task(run.subject)

    def _must_wait(self, run: Run, place: Place) -> bool:
        has_images = any(isinstance(part, InlineImage) for part in run.input.content)
        return has_images or self._slots.is_full or not place.is_first.is_set()

    def _forget(self, task: asyncio.Task[RunResult]) -> None:
        self._overload.forget(run := self.runs.pop(task))
        if not run.input.ephemeral:
            self._commands.dismiss(run)
        if not task.cancelled():
            task.exception()  # Marks it as seen: the caller may have gone.

    async def as_repeat(self, run: Run) -> RunHandle | None:
        """The repeat of a finished input costs nothing, so no quota refuses it."""
        with suppress(NotFound):
            async with self._actors.viewing(run.key) as actor:
                if run.input.input_id in actor.mind.finished:
                    result = await duplicate(actor, run.input.input_id)
                    run.is_open = False
                    return RunHandle(run, self._background.spawn(delivered(run, result)))
        return None

    async def _with_images_stored(self, run: Run, epoch: int) -> GameInput:
        game_input = run.input
        parts: list[InputPart] = []
        uploads: dict[str, bytes] = {}
        for part in game_input.content:
            if isinstance(part, InlineImage):
                attachment = await self._attachments.describe(part, player_of(run))
                uploads[attachment.attachment_id] = part.data
                part = Image(attachment)
            parts.append(part)
        for attachment_id, data in uploads.items():
            async with storing(self._stores, game_input.session_id, epoch):
                await self._attachments.keep(game_input.session_id, attachment_id, data)
        return replace(game_input, content=parts) if uploads else game_input

    async def _conduct(
        self, run: Run, place: Place, watch: TimelineWatch, quota_slot: Lease | None
    ) -> RunResult:
        actor, stop_listening = None, watch.listen()
        try:
            async with self._turn_with_actor(run, place, watch) as actor:
                with self._commands.serving(run):
                    result = await self._lifecycle.execute(run, actor)
        except Interrupted:
            stop = run.control.stopped or "aborted"
            result = without_agent(STOPS[stop], stop)
        except Fenced as error:
            result = without_agent(str(error), error.code)
        except (StoreError, Busy) as error:
            self._follow_ups.start(run, without_agent(str(error), error.code))
            raise
        finally:
            run.is_open = False
            stop_listening()
            try:
                if actor and actor.unsaved_usage:
                    await self._save_usage(actor)
            finally:
                place.leave()
                if quota_slot:
                    await quota_slot.release()
        result = await delivered(run, result)
        self._follow_ups.start(run, result)
        return result

    @asynccontextmanager
    async def _turn_with_actor(
        self, run: Run, place: Place, watch: TimelineWatch
    ) -> AsyncIterator[Actor]:
        late_look = watch.look_if_kept_waiting(self._background)
        try:
            async with run.control.waiting():
                with run.timed("queue"):
                    await place.is_first.wait()
                    await self._slots.take(run)
                parking = asyncio.get_running_loop().call_later(_LONG_LEASE_SECONDS, run.park)
                try:
                    with run.timed("lease"):
                        writer = await self._stores.logs.acquire(run.key)
                finally:
                    parking.cancel()
            self._overload.started(run)
            late_look.cancel()
            loading = run.timed("load")
            async with self._actors.held(run.key, writer) as actor:
                loading.end()
                watch.see(actor.head.epoch)
                run.control.check()
                yield actor
        finally:
            late_look.cancel()
            run.park()

    async def _save_usage(self, failed: Actor) -> None:
        """The run could not be stored, but its money is spent all the same."""
        key, usage, epoch = failed.key, failed.unsaved_usage, failed.head.epoch
        with suppress(StoreError, TimeoutError):
            async with asyncio.timeout(1):
                writer = await self._stores.logs.acquire(key)
            async with self._actors.held(key, writer) as actor:
                book(actor, usage, epoch)
                await actor.commit()
            return
        self._background.spawn(book_when_possible(self._actors, key, usage, epoch))
