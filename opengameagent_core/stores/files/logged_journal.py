"""The journal of the file stores. It uses the write-ahead log whenever that is in use."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import Any, TypeVar

from opengameagent_core.domain.errors import StoreError
from opengameagent_core.domain.group_commit import GroupCommit, Pending
from opengameagent_core.domain.operations import Operation, Receipt
from opengameagent_core.stores.files import journal_log
from opengameagent_core.stores.files.heads import FileHeads
from opengameagent_core.stores.files.journal import FileJournal
from opengameagent_core.stores.files.journal_changes import JournalChanges
from opengameagent_core.stores.files.journal_log import JournalLog
from opengameagent_core.stores.files.names import digest
from opengameagent_core.stores.files.operation_files import name_for, name_of
from opengameagent_core.stores.files.workers import Uninterruptible, Workers
from opengameagent_core.stores.journal_rules import JoinsSteps

logger = logging.getLogger(__name__)

T = TypeVar("T")
Change = Callable[[JournalChanges | FileJournal], Awaitable[T]]


class LoggedJournal(JoinsSteps):
    def __init__(
        self, workers: Workers, heads: FileHeads, files: FileJournal, log: JournalLog
    ) -> None:
        self._workers = workers
        self._heads = heads
        self._files = files
        self._log = log
        self._groups: GroupCommit[None, Change[Any]] = GroupCommit(self._commit)
        self._move: asyncio.Future[None] | None = None

    async def prepare(self, operation: Operation) -> Operation:
        return await self._make(lambda journal: journal.prepare(operation))

    async def dispatch(self, session_id: str, operation_id: str) -> tuple[Operation, bool]:
        return await self._make(lambda journal: journal.dispatch(session_id, operation_id))

    async def prepare_and_dispatch(self, operation: Operation) -> tuple[Operation, bool]:
        async def both(journal: JournalChanges | FileJournal) -> tuple[Operation, bool]:
            stored = await journal.prepare(operation)
            is_new = stored is operation  # One that was there already is read back as a copy.
            if not is_new or journal is self._files:
                return stored, False
            return await journal.dispatch(stored.action.session_id, stored.action.operation_id)

        return await self._make(both)

    async def complete(self, session_id: str, receipt: Receipt) -> Operation:
        return await self._make(lambda journal: journal.complete(session_id, receipt))

    async def cancel(self, session_id: str, operation_id: str) -> Operation | None:
        return await self._make(lambda journal: journal.cancel(session_id, operation_id))

    async def put(self, operation: Operation) -> None:
        await self._make(lambda journal: journal.put(operation))

    async def delete_session(self, session_id: str) -> None:
        await self._workers.run(self._log.delete_session, session_id)

    async def get(self, session_id: str, operation_id: str) -> Operation | None:
        return await self._log.fetch(name_for(session_id, operation_id))

    async def dispatched(self, session_id: str, actor_id: str | None = None) -> list[Operation]:
        logged = self._log.decoded(session := digest(session_id))
        return await self._workers.run(self._files.list_open, session, actor_id, logged)

    async def count_dispatched(self) -> int:
        return await self._workers.run(self._files.count_open, self._log.decoded())

    async def operations(self, session_id: str) -> AsyncIterator[Operation]:
        logged = self._log.decoded(digest(session_id))
        for entry in logged.values():
            yield entry.operation
        async for operation in self._files.operations(session_id):
            if name_of(operation) not in logged:
                yield operation

    def _make(self, change: Change[T]) -> Awaitable[T]:
        if not self._log.is_in_use:
            return change(self._files)
        self._groups.add(None, change, done := Uninterruptible[T]())
        return done

    async def _commit(self, _: None, group: Sequence[Pending[Change[Any]]]) -> None:
        outcomes = None
        while outcomes is None:
            outcomes = await self._try_to_commit([pending.change for pending in group])
        for pending, outcome in zip(group, outcomes, strict=True):
            pending.settle(outcome)
        if self._log.added_bytes > journal_log.MOVE_AFTER_BYTES:
            await self._begin_move()

    async def _try_to_commit(self, changes: Sequence[Change[Any]]) -> list[object] | None:
        """Returns None if an epoch changed or the log ended while the changes were worked out."""
        log = self._log
        if not log.is_in_use:
            return [await _outcome(change(self._files)) for change in changes]
        with log.watching():
            group = JournalChanges(log, self._files, self._heads)
            outcomes = [await _outcome(change(group)) for change in changes]
            is_stored = not group.changed or await self._workers.run(log.add, group.changed)
        return outcomes if is_stored else None

    async def _begin_move(self) -> None:
        """Later changes wait while the last move is unfinished, so moves cannot fall behind."""
        if self._move and not self._move.done():
            await asyncio.wait([self._move])
        self._log.added_bytes = 0
        self._move = self._workers.run(self._log.move_settled)
        self._move.add_done_callback(_report_failure)


def _report_failure(move: asyncio.Future[None]) -> None:
    if isinstance(error := move.exception(), StoreError):
        logger.warning("Actions could not be moved to their files, and stay in the log: %s", error)
    elif error:
        raise error


async def _outcome(change: Awaitable[object]) -> object:
    try:
        return await change
    except Exception as error:
        return error
