"""The action journal in memory."""

from collections.abc import AsyncIterator

from opengameagent_core.domain.operations import Operation
from opengameagent_core.stores.journal_rules import JournalRules
from opengameagent_core.stores.memory.sessions import MemoryHeads


class MemoryJournal(JournalRules):
    def __init__(self, heads: MemoryHeads) -> None:
        self._heads = heads
        self._all: dict[str, dict[str, Operation]] = {}
        self._dispatched: dict[str, dict[str, Operation]] = {}
        self._lock_holders: dict[str, Operation] = {}

    async def get(self, session_id: str, operation_id: str) -> Operation | None:
        return self._all.get(session_id, {}).get(operation_id)

    async def dispatched(self, session_id: str, actor_id: str | None = None) -> list[Operation]:
        return [
            operation
            for operation in self._dispatched.get(session_id, {}).values()
            if self._is_current(operation) and actor_id in (None, operation.action.actor_id)
        ]

    async def count_dispatched(self) -> int:
        return sum([len(await self.dispatched(session_id)) for session_id in self._dispatched])

    async def operations(self, session_id: str) -> AsyncIterator[Operation]:
        for operation in list(self._all.get(session_id, {}).values()):
            yield operation

    async def delete_session(self, session_id: str) -> None:
        for operation in self._dispatched.pop(session_id, {}).values():
            self._unlock(operation)
        self._all.pop(session_id, None)

    async def _epoch(self, session_id: str) -> int:
        return self._heads.epoch(session_id)

    async def _is_locked(self, lock: str) -> bool:
        holder = self._lock_holders.get(lock)
        return holder is not None and self._is_current(holder)

    def _is_current(self, operation: Operation) -> bool:
        return operation.epoch == self._heads.epoch(operation.action.session_id)

    def _store(self, operation: Operation) -> Operation:
        action = operation.action
        self._all.setdefault(action.session_id, {})[action.operation_id] = operation
        dispatched = self._dispatched.setdefault(action.session_id, {})
        if previous := dispatched.pop(action.operation_id, None):
            self._unlock(previous)
        if operation.state == "dispatched":
            dispatched[action.operation_id] = operation
            if operation.lock and self._is_current(operation):
                self._lock_holders[operation.lock] = operation
        return operation

    def _unlock(self, operation: Operation) -> None:
        if operation.lock and self._lock_holders.get(operation.lock) is operation:
            del self._lock_holders[operation.lock]
