"""Takes an input in, waits for its actor, and sees that all it held is given back."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from msgspec.structs import replace

from opengameagent_core.domain.errors import Fenced, NotFound, QuotaExceeded, StoreError
from opengameagent_core.domain.events import RunResult
from opengameagent_core.domain.inputs import GameInput, InlineImage, InputPart
from opengameagent_core.domain.messages import Image
from opengameagent_core.loop.control import Interrupted, Stop
from opengameagent_core.loop.run import Run
from opengameagent_core.runtime.actor import Actor
from opengameagent_core.runtime.actors import Actors
from opengameagent_core.runtime.attachments import Attachments
from opengameagent_core.runtime.background import Background
from opengameagent_core.runtime.bookkeeping import book, book_when_possible
from opengameagent_core.runtime.commands import Commands
from opengameagent_core.runtime.lanes import Place
from opengameagent_core.runtime.lifecycle import STOPS, Lifecycle, duplicate
from opengameagent_core.runtime.quotas import QuotaKeeper
from opengameagent_core.runtime.sessions import check_generation, session_topic
from opengameagent_core.stores.protocols import Lease, Stores


class RunHandle:
    """A run that has been accepted. It goes on whether or not anyone waits for it."""

    def __init__(self, run: Run, result: asyncio.Future[RunResult]) -> None:
        self._run = run
        self._result = result

    async def result(self) -> RunResult:
        """A run that fails has a result too. Only a store's failure or a refusal is raised."""
        return await asyncio.shield(self._result)

    def disconnect(self) -> None:
        """Stops the run and leaves it unfinished, so that the same input resumes it."""
        self._run.control.stop("disconnected")

    def abort(self) -> None:
        """Stops the run for good."""
        self._run.control.stop("aborted")


def _tell_finished(run: Run, result: RunResult) -> None:
    for extension in run.character.hooks.finished:
        try:
            extension.finished(run, result)
        except Exception as error:
            run.subscriber_failed(f"{extension.name}.finished", error)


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
        concurrent_runs: int,
    ) -> None:
        self.runs: dict[asyncio.Task[RunResult], Run] = {}
        self._stores = stores
        self._actors = actors
        self._lifecycle = lifecycle
        self._commands = commands
        self._attachments = attachments
        self._quotas = quotas
        self._background = background
        self._slots = asyncio.Semaphore(concurrent_runs)

    async def start(self, run: Run) -> RunHandle:
        # The place is taken first, so that inputs keep their order however long admission takes.
        place = self._actors.lanes.join(run.key)
        quota_slot = None
        try:
            with run.timed("admission"):
                if named := run.input.generation_id:
                    check_generation(await self._stores.heads.read(run.input.session_id), named)
                quota_slot = None if run.parent else await self._quotas.admit(run.subject)
                run.input = await self._with_images_stored(run.input)
        except BaseException as error:
            place.leave()
            if quota_slot:
                await quota_slot.release()
            if isinstance(error, QuotaExceeded) and (repeat := await self._as_repeat(run)):
                return repeat
            raise
        task = asyncio.create_task(self._conduct(run, place, quota_slot))
        self.runs[task] = run
        task.add_done_callback(self._forget)
        return RunHandle(run, task)

    def stop_all(self, reason: Stop) -> None:
        for run in self.runs.values():
            run.control.stop(reason)

    def _forget(self, task: asyncio.Task[RunResult]) -> None:
        del self.runs[task]
        if not task.cancelled():
            task.exception()  # Marks it as seen: the caller may have gone.

    async def _as_repeat(self, run: Run) -> RunHandle | None:
        """The repeat of a finished input costs nothing, so no quota refuses it."""
        with suppress(NotFound):
            actor = await self._actors.view(run.key)
            if run.input.input_id in actor.mind.finished:
                result: asyncio.Future[RunResult] = asyncio.Future()
                result.set_result(await duplicate(actor, run.input.input_id))
                return RunHandle(run, result)
        return None

    async def _with_images_stored(self, game_input: GameInput) -> GameInput:
        parts: list[InputPart] = []
        uploads: dict[str, bytes] = {}
        for part in game_input.content:
            if isinstance(part, InlineImage):
                attachment = await self._attachments.describe(part)
                uploads[attachment.attachment_id] = part.data
                part = Image(attachment)
            parts.append(part)
        for attachment_id, data in uploads.items():
            await self._attachments.keep(game_input.session_id, attachment_id, data)
        return replace(game_input, content=parts) if uploads else game_input

    async def _conduct(self, run: Run, place: Place, quota_slot: Lease | None) -> RunResult:
        held: list[Actor] = []

        def session_changed(epoch: str) -> None:
            # A signal from another process may be late: about a restore that this run comes after.
            if epoch and held and int(epoch) > held[0].head.epoch:
                run.control.stop("session_restored")

        topic = session_topic(run.input.session_id)
        stop_listening = self._stores.signals.listen(topic, session_changed)
        try:
            async with self._turn_with_actor(run, place) as actor:
                held.append(actor)
                with self._commands.serving(run):
                    result = await self._lifecycle.live(run, actor)
        except Interrupted:
            stop = run.control.stopped or "aborted"
            result = RunResult(
                status="Failed", session_revision=0, error=STOPS[stop], error_code=stop
            )
        except Fenced as error:
            result = RunResult(
                status="SessionConflict",
                session_revision=0,
                error=str(error),
                error_code=error.code,
            )
        except StoreError as error:
            _tell_finished(
                run, RunResult(status="Failed", session_revision=0, error_code=error.code)
            )
            raise
        finally:
            run.is_open = False
            stop_listening()
            try:
                if held and held[0].unsaved_usage:
                    await self._save_usage(held[0])
            finally:
                place.leave()
                if quota_slot:
                    await quota_slot.release()
        _tell_finished(run, result)
        return result

    @asynccontextmanager
    async def _turn_with_actor(self, run: Run, place: Place) -> AsyncIterator[Actor]:
        has_slot = False
        try:
            with run.timed("queue"):
                async with run.control.waiting():
                    await place.is_first.wait()
                    # A sub-task runs in its parent's slot; else a full house would wait for itself.
                    has_slot = not run.parent and await self._slots.acquire()
            with run.timed("lease"):
                async with run.control.waiting():
                    writer = await self._stores.logs.acquire(run.key)
            loading = run.timed("load")
            async with self._actors.held(run.key, writer) as actor:
                loading.end()
                yield actor
        finally:
            if has_slot:
                self._slots.release()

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
