"""How an operation moves from one state to the next, for journals that work that out in memory."""

from abc import ABC, abstractmethod

from msgspec.structs import replace

from opengameagent_core.domain.errors import Fenced, NotFound
from opengameagent_core.domain.operations import Operation, Receipt


class JoinsSteps(ABC):
    """A `Journal` that can store an action's first two steps with one write. No journal has to."""

    @abstractmethod
    async def prepare_and_dispatch(self, operation: Operation) -> tuple[Operation, bool]:
        """Does what `prepare` does, and for a new operation also what `dispatch` does.

        It leaves the second step out if that would take a write of its own, since the caller may
        be stopped between two writes.
        """


class JournalRules(ABC):
    """The writing methods of a `Journal`. The subclass sees to it that no two of them overlap."""

    async def prepare(self, operation: Operation) -> Operation:
        await self._require_current(operation)
        action = operation.action
        return await self.get(action.session_id, action.operation_id) or self._store(operation)

    async def dispatch(self, session_id: str, operation_id: str) -> tuple[Operation, bool]:
        operation = await self._known(session_id, operation_id)
        if operation.state != "prepared":
            return operation, False
        await self._require_current(operation)
        if operation.lock and await self._is_locked(operation.lock):
            return operation, False
        return self._store(replace(operation, state="dispatched")), True

    async def complete(self, session_id: str, receipt: Receipt) -> Operation:
        operation = await self._known(session_id, receipt.operation_id)
        if operation.state != "dispatched":
            return operation
        return self._store(replace(operation, state="completed", receipt=receipt))

    async def cancel(self, session_id: str, operation_id: str) -> Operation | None:
        operation = await self.get(session_id, operation_id)
        if operation is None or operation.state != "prepared":
            return operation
        return self._store(replace(operation, state="cancelled"))

    async def put(self, operation: Operation) -> None:
        self._store(operation)

    @abstractmethod
    async def get(self, session_id: str, operation_id: str) -> Operation | None: ...

    @abstractmethod
    async def _epoch(self, session_id: str) -> int: ...

    @abstractmethod
    async def _is_locked(self, lock: str) -> bool: ...

    @abstractmethod
    def _store(self, operation: Operation) -> Operation: ...

    async def _known(self, session_id: str, operation_id: str) -> Operation:
        operation = await self.get(session_id, operation_id)
        if operation is None:
            raise NotFound(f"The session has no operation {operation_id!r}.")
        return operation

    async def _require_current(self, operation: Operation) -> None:
        if operation.epoch != await self._epoch(operation.action.session_id):
            raise Fenced("The session was restored or deleted.")
