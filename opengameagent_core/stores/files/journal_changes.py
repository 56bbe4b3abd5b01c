"""Works out a group of changes to the journal, which the write-ahead log then stores at once."""

import msgspec
from msgspec.structs import replace

from opengameagent_core.domain.errors import Fenced, InvalidInput, NotFound
from opengameagent_core.domain.operations import Operation, Receipt
from opengameagent_core.stores.files.heads import FileHeads
from opengameagent_core.stores.files.journal import FileJournal, name_for, name_of
from opengameagent_core.stores.files.journal_log import JournalLog, decode_entry


class JournalChanges:
    """Has the writing methods of a `Journal`. Each change sees those before it in its group."""

    def __init__(self, log: JournalLog, files: FileJournal, heads: FileHeads) -> None:
        self.changed: dict[str, bytes] = {}
        self._log = log
        self._files = files
        self._heads = heads
        self._epochs: dict[str, int] = {}

    async def prepare(self, operation: Operation) -> Operation:
        await self._require_current(operation)
        return await self._read(name_of(operation)) or self._write(operation)

    async def dispatch(self, session_id: str, operation_id: str) -> tuple[Operation, bool]:
        operation = await self._known(session_id, operation_id)
        if operation.state != "prepared":
            return operation, False
        await self._require_current(operation)
        if operation.lock and await self._is_locked(operation.lock):
            return operation, False
        return self._write(replace(operation, state="dispatched")), True

    async def complete(self, session_id: str, receipt: Receipt) -> Operation:
        operation = await self._known(session_id, receipt.operation_id)
        if operation.state != "dispatched":
            return operation
        return self._write(replace(operation, state="completed", receipt=receipt))

    async def cancel(self, session_id: str, operation_id: str) -> Operation | None:
        operation = await self._read(name_for(session_id, operation_id))
        if operation is None or operation.state != "prepared":
            return operation
        return self._write(replace(operation, state="cancelled"))

    async def put(self, operation: Operation) -> None:
        self._write(operation)

    async def _is_locked(self, lock: str) -> bool:
        # Only an entry that mentions the lock can hold it, so the others need not be decoded.
        entries, mention = self._log.entries | self.changed, msgspec.json.encode(lock)
        names = [name for name, entry in entries.items() if mention in entry]
        if holder := await self._files.holder_of(lock):
            names.append(holder)
        for name in names:
            other = await self._read(name)
            is_holding = other and other.lock == lock and other.state == "dispatched"
            if other and is_holding and await self._is_current(other):
                return True
        return False

    async def _is_current(self, operation: Operation) -> bool:
        session_id = operation.action.session_id
        if session_id not in self._epochs:
            self._epochs[session_id] = await self._heads.fetch_epoch(session_id)
        return operation.epoch == self._epochs[session_id]

    async def _require_current(self, operation: Operation) -> None:
        if not await self._is_current(operation):
            raise Fenced("The session was restored or deleted.")

    async def _known(self, session_id: str, operation_id: str) -> Operation:
        if operation := await self._read(name_for(session_id, operation_id)):
            return operation
        raise NotFound(f"The session has no operation {operation_id!r}.")

    async def _read(self, name: str) -> Operation | None:
        entry = self.changed.get(name) or self._log.entries.get(name)
        return decode_entry(entry).operation if entry else await self._files.fetch(name)

    def _write(self, operation: Operation) -> Operation:
        try:
            # An entry that cannot be read back would keep the whole log from being recovered.
            decode_entry(entry := msgspec.json.encode(self._files.stamped(operation)))
        except (TypeError, msgspec.DecodeError) as error:
            raise InvalidInput(f"The action or its receipt cannot be stored: {error}.") from None
        self.changed[name_of(operation)] = entry
        return operation
