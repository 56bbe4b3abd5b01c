"""Starts and stops the runs behind sub-tasks, and writes down how each one ended."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from opengameagent_core import (
    ActorKey,
    GameAgentError,
    NotFound,
    Run,
    RunResult,
    Runtime,
    State,
    ToolError,
    Usage,
)
from opengameagent_core.extensions.delegation import briefing, records
from opengameagent_core.extensions.delegation.records import STATE, Status, Subtask

_LAST_SAVE_SECONDS = 2

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Ending:
    status: Status
    error: str | None
    usage: Usage


@dataclass(frozen=True)
class _Child:
    parent: Run
    abort: Callable[[], None]
    disconnect: Callable[[], None]
    ending: asyncio.Task[_Ending | None]
    """None when it was cut off, and can be resumed."""


class Children:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self._live: dict[ActorKey, _Child] = {}
        self._watchers: set[asyncio.Task[None]] = set()

    async def origin(self, session_id: str) -> str:
        """Changes with every restore, and differs in every fork and import."""
        head = await self.runtime.stores.heads.read(session_id)
        return records.digest(session_id, head.epoch, head.generation_id)

    async def do_now(self, run: Run, subtask: Subtask) -> None:
        child = await self._start(run, subtask)
        try:
            await asyncio.shield(child.ending)
        except asyncio.CancelledError:
            # A parent that can be resumed resumes its child. An abort or a timeout ends both.
            is_cut = run.control.stopped in ("disconnected", "shutting_down")
            (child.disconnect if is_cut else child.abort)()
            raise
        finally:
            if ending := await asyncio.shield(child.ending):
                _settle(run.state(STATE), subtask, ending)
        await self._pass_on_receipts(run, subtask.child_of(run.key))

    async def begin(self, run: Run, subtask: Subtask) -> None:
        """Also resumes it. If another host runs it still, this waits there and repeats nothing."""
        key = subtask.child_of(run.key)
        if key not in self._live:
            self._live[key] = child = await self._start(run, subtask)
            watcher = asyncio.create_task(self._watch(child, subtask))
            self._watchers.add(watcher)
            watcher.add_done_callback(self._watchers.discard)

    async def catch_up(self, run: Run) -> None:
        """Brings the records of a running parent up to date."""
        state = run.state(STATE)
        for subtask in records.running(state):
            child = self._live.get(subtask.child_of(run.key))
            if subtask.origin != await self.origin(run.key.session_id):
                # What it spent belongs to the timeline in which it ran.
                _settle(state, subtask, _Ending("Cancelled", "session_restored", Usage()))
            elif child and child.ending.done():
                if ending := child.ending.result():
                    _settle(state, subtask, ending)
            elif not subtask.order.background:
                await self.cancel(run, subtask)
            elif subtask.payer == records.digest(run.subject):
                with suppress(ToolError):
                    await self.begin(run, subtask)

    async def cancel(self, run: Run, subtask: Subtask) -> None:
        key = subtask.child_of(run.key)
        ending = None
        if child := self._live.get(key):
            child.abort()
            ending = await asyncio.shield(child.ending)
        _settle(run.state(STATE), subtask, ending or await self._finish(key, "Cancelled", None))

    def abort_those_of(self, run: Run) -> None:
        for child in self._live.values():
            if child.parent is run:
                child.abort()

    async def aclose(self) -> None:
        if self._watchers:
            _, late = await asyncio.wait(self._watchers, timeout=_LAST_SAVE_SECONDS)
            for watcher in late:
                watcher.cancel()
            await asyncio.gather(*late, return_exceptions=True)

    async def _start(self, run: Run, subtask: Subtask) -> _Child:
        if self.runtime.closing:
            raise ToolError("No task can be delegated now: the service is closing.", "Transient")
        game_input = await briefing.child_input(self.runtime, run, subtask)
        handle = await self.runtime.start(game_input, briefing.child_options(run, subtask))

        async def ending() -> _Ending | None:
            return await self._ending_of(game_input.key, await handle.result())

        return _Child(run, handle.abort, handle.disconnect, asyncio.create_task(ending()))

    async def _ending_of(self, key: ActorKey, result: RunResult) -> _Ending | None:
        if result.error_code in ("disconnected", "shutting_down"):
            return None
        status = result.agent.status if result.agent else None
        if status in ("Completed", "Stopped"):
            return _Ending("Completed", None, await self._spent(key))
        if status == "Aborted" or result.error_code in ("aborted", "session_restored"):
            return await self._finish(key, "Cancelled", result.error_code)
        # Only the code: the provider's own words are not for a player's transcript.
        return await self._finish(key, "Failed", result.error_code or "limit_exceeded")

    async def _finish(self, key: ActorKey, status: Status, error: str | None) -> _Ending:
        """So that no action or approval of the child is left waiting."""
        await self.runtime.abort(key)
        return _Ending(status, error, await self._spent(key))

    async def _spent(self, key: ActorKey) -> Usage:
        try:
            return (await self.runtime.usage(key)).ledger.total
        except NotFound:
            return Usage()

    async def _pass_on_receipts(self, run: Run, child: ActorKey) -> None:
        """The parent's next action must expect the revision that the child left the world in."""
        for message in await briefing.last_messages(self.runtime, child, briefing.MAX_MESSAGES):
            details = message.details if isinstance(message.details, dict) else {}
            if isinstance(operation_id := details.get("operationId"), str):
                operation = await self.runtime.actions.get(child.session_id, operation_id)
                if operation and operation.receipt:
                    run.hear(operation.receipt)

    async def _watch(self, child: _Child, subtask: Subtask) -> None:
        parent = child.parent
        try:
            if ending := await child.ending:
                async with self.runtime.edit_state(parent.key, STATE) as state:
                    if not await self._is_deleted(parent):
                        _settle(state, subtask, ending)
        except GameAgentError as error:
            logger.warning("A sub-task's ending waits for its parent's next input: %s", error.code)
        finally:
            del self._live[subtask.child_of(parent.key)]

    async def _is_deleted(self, run: Run) -> bool:
        head = await self.runtime.stores.heads.read(run.key.session_id)
        return head.epoch != run.epoch and head.restored_mark_id is None


def _settle(state: State, subtask: Subtask, ending: _Ending) -> None:
    """The status and the usage commit together. A restore may have taken the record away, but
    the money is spent all the same."""
    if any(each.child_id == subtask.child_id for each in records.running(state)):
        records.store(state, replace(subtask, status=ending.status, error=ending.error))
    state.book(subtask.child_id, ending.usage)
