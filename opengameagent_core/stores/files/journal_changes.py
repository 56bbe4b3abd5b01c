"""Works out a group of changes to the journal, which the write-ahead log then stores at once."""

import msgspec

from opengameagent_core.domain.errors import InvalidInput
from opengameagent_core.domain.operations import Operation
from opengameagent_core.stores.files.heads import FileHeads
from opengameagent_core.stores.files.journal import FileJournal
from opengameagent_core.stores.files.journal_log import JournalLog
from opengameagent_core.stores.files.operation_files import EncodedEntry, name_for, name_of
from opengameagent_core.stores.journal_rules import JournalRules


class JournalChanges(JournalRules):
    """Each change sees those before it in its group."""

    def __init__(self, log: JournalLog, files: FileJournal, heads: FileHeads) -> None:
        self.changed: dict[str, EncodedEntry] = {}
        self._log = log
        self._files = files
        self._heads = heads
        self._epochs: dict[str, int] = {}

    async def get(self, session_id: str, operation_id: str) -> Operation | None:
        return await self._read(name_for(session_id, operation_id))

    async def _is_locked(self, lock: str) -> bool:
        entries = (self._log.entries | self.changed).items()
        names = [name for name, e in entries if e.lock == lock and e.state == "dispatched"]
        if holder := await self._files.holder_of(lock):
            names.append(holder)
        for name in names:
            other = await self._read(name)
            if other is None or other.lock != lock or other.state != "dispatched":
                continue
            if other.epoch == await self._epoch(other.action.session_id):
                return True
        return False

    async def _epoch(self, session_id: str) -> int:
        if session_id not in self._epochs:
            self._epochs[session_id] = await self._heads.fetch_epoch(session_id)
        return self._epochs[session_id]

    async def _read(self, name: str) -> Operation | None:
        entry = self.changed.get(name)
        return entry.decoded().operation if entry else await self._log.fetch(name)

    def _store(self, operation: Operation) -> Operation:
        try:
            # An entry that cannot be read back would keep the whole log from being recovered.
            entry = EncodedEntry.of(msgspec.json.encode(self._files.stamped(operation)))
        except (TypeError, msgspec.DecodeError) as error:
            raise InvalidInput(f"The action or its receipt cannot be stored: {error}.") from None
        self.changed[name_of(operation)] = entry
        return operation
