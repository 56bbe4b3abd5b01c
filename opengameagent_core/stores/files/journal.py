"""The action journal's files. The file with an operation's name decides its state.

Two other kinds of file are indexes: an empty one in `open`, and one in `conflicts` for its lock.
Both are durable before the operation is dispatched, and are removed after it is finished. So a
crash leaves at worst an index entry for an operation that is not open, and that is ignored.
"""

import os
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress

from msgspec.structs import replace

from opengameagent_core.domain.errors import NotFound, StoreDamaged
from opengameagent_core.domain.operations import Operation, Receipt
from opengameagent_core.stores.files.damage import Damage
from opengameagent_core.stores.files.heads import FileHeads
from opengameagent_core.stores.files.latches import Latch, Latches
from opengameagent_core.stores.files.names import SHARDS, digest, shard, stored_names
from opengameagent_core.stores.files.operation_files import (
    FINISHED,
    EncodedEntry,
    Entry,
    OperationFiles,
    name_for,
    name_of,
)
from opengameagent_core.stores.files.records import Records
from opengameagent_core.stores.files.volume import Volume
from opengameagent_core.stores.files.workers import Workers

_PAGE = 256


def _written_ns(entry: Entry) -> int:
    return entry.written_ns


class FileJournal:
    def __init__(
        self, volume: Volume, workers: Workers, root: str, heads: FileHeads, latches: Latches
    ) -> None:
        self._volume = volume
        self._workers = workers
        self._heads = heads
        self._conflict_latches = latches
        self._operations, self._open, self._conflicts = self.top_folders = (
            f"{root}/operations",
            f"{root}/open",
            f"{root}/conflicts",
        )
        self._entries = OperationFiles(volume, workers, self._operations)
        self._holders = Records(volume, workers, str, "conflict lock")
        self._clock = 0

    async def prepare(self, operation: Operation) -> Operation:
        return await self._workers.run(self._prepare, operation)

    async def dispatch(self, session_id: str, operation_id: str) -> tuple[Operation, bool]:
        return await self._workers.run(self._dispatch, session_id, operation_id)

    async def complete(self, session_id: str, receipt: Receipt) -> Operation:
        return await self._workers.run(self._complete, session_id, receipt)

    async def cancel(self, session_id: str, operation_id: str) -> Operation | None:
        return await self._workers.run(self._cancel, name_for(session_id, operation_id))

    async def fetch(self, name: str) -> Operation | None:
        entry = await self._entries.fetch(name)
        return entry.operation if entry else None

    async def holder_of(self, lock: str) -> str | None:
        """The name of the last operation that was moved here or dispatched with this lock."""
        record = await self._holders.fetch(self._lock_path(lock))
        return record[0] if record else None

    async def operations(self, session_id: str) -> AsyncIterator[Operation]:
        names = await self._workers.run(stored_names, self._operations, digest(session_id))
        damage = Damage()
        for start in range(0, len(names), _PAGE):
            page = names[start : start + _PAGE]
            for operation in await self._workers.run(self._read_sound, page, damage):
                yield operation
        damage.report()

    async def put(self, operation: Operation) -> None:
        await self._workers.run(self._put, operation)

    def stamped(self, operation: Operation) -> Entry:
        self._clock = stamp = max(time.time_ns(), self._clock + 1)  # Some clocks tick coarsely.
        return Entry(operation, stamp)

    def store_all(self, entries: Mapping[str, EncodedEntry]) -> None:
        """Writes entries of the write-ahead log to their files, and updates the indexes."""
        dispatched = [entry.decoded() for entry in entries.values() if entry.state == "dispatched"]
        for entry in sorted(dispatched, key=_written_ns):
            if self._may_be_open(entry.operation):
                with self._conflict_latch(entry.operation):
                    self._point_at(entry.operation)
        self._entries.write_all(entries)
        for session in {name[:32] for name in entries}:
            for pointer in stored_names(self._open, session):
                if (moved := entries.get(pointer[:65])) and moved.state in FINISHED:
                    with suppress(StoreDamaged):  # Whoever next wants the lock is told of it.
                        self._drop_pointers(moved.decoded().operation)

    def list_open(
        self, prefix: str, actor_id: str | None, logged: Mapping[str, Entry]
    ) -> list[Operation]:
        """Lists the open operations whose names begin with `prefix`. `logged` overrides files."""
        actor = "" if actor_id is None else digest(actor_id)
        entries = [
            entry
            for name, entry in logged.items()
            if name.startswith(prefix)
            and actor_id in (None, entry.operation.action.actor_id)
            and self._is_open(entry.operation)
        ]
        for pointer in stored_names(self._open, prefix):
            if pointer.endswith(actor) and pointer[:65] not in logged:
                entry = self._entries.read(pointer[:65])
                if entry and self._is_open(entry.operation):
                    entries.append(entry)
                elif entry and self._is_past(entry.operation):
                    with self._latch(pointer):
                        self._drop_pointers(entry.operation)
        return [entry.operation for entry in sorted(entries, key=_written_ns)]

    def count_open(self, logged: Mapping[str, Entry]) -> int:
        return sum(len(self.list_open(prefix, None, logged)) for prefix in SHARDS)

    def delete(self, session: str) -> None:
        with self._heads.latches.whole(session):
            ignored = Damage()  # Damage must not keep a session from being deleted.
            pointers = stored_names(self._open, session)
            pointed_at = self._read_sound([pointer[:65] for pointer in pointers], ignored)
            self._volume.remove_group(self._operations, session)
            for operation in pointed_at:
                with ignored.noted():
                    self._drop_pointers(operation)
            self._volume.remove_group(self._open, session)

    def _prepare(self, operation: Operation) -> Operation:
        name = name_of(operation)
        with self._latch(name):
            self._heads.require_epoch(name[:32], operation.epoch)
            return self._read(name) or self._write(operation)

    def _dispatch(self, session_id: str, operation_id: str) -> tuple[Operation, bool]:
        name = name_for(session_id, operation_id)
        with self._latch(name):
            operation = self._known(name, operation_id)
            if operation.state != "prepared":
                return operation, False
            self._heads.require_epoch(name[:32], operation.epoch)
            with self._conflict_latch(operation):
                if operation.lock and self._is_locked(operation.lock):
                    return operation, False
                self._point_at(operation)
                return self._write(replace(operation, state="dispatched")), True

    def _complete(self, session_id: str, receipt: Receipt) -> Operation:
        name = name_for(session_id, receipt.operation_id)
        with self._latch(name):
            operation = self._known(name, receipt.operation_id)
            if operation.state == "dispatched":
                operation = self._write(replace(operation, state="completed", receipt=receipt))
                self._drop_pointers(operation)
            return operation

    def _cancel(self, name: str) -> Operation | None:
        with self._latch(name):
            operation = self._read(name)
            if operation is None or operation.state != "prepared":
                return operation
            return self._write(replace(operation, state="cancelled"))

    def _put(self, operation: Operation) -> None:
        with self._latch(name_of(operation)), self._conflict_latch(operation):
            if operation.state == "dispatched" and not self._is_past(operation):
                self._point_at(operation)
            self._write(operation)

    def _epoch(self, operation: Operation) -> int:
        return self._heads.label(digest(operation.action.session_id)).epoch

    def _is_open(self, operation: Operation) -> bool:
        return operation.state == "dispatched" and operation.epoch == self._epoch(operation)

    def _is_past(self, operation: Operation) -> bool:
        """Whether it can never be open again."""
        return operation.state in FINISHED or operation.epoch < self._epoch(operation)

    def _may_be_open(self, operation: Operation) -> bool:
        """One session's damaged head must not keep the others' operations from being stored."""
        with suppress(StoreDamaged):
            return not self._is_past(operation)
        return True

    def _is_locked(self, lock: str) -> bool:
        name = self._holders.label(self._lock_path(lock))
        holder = self._read(name) if name else None
        return holder is not None and holder.lock == lock and self._is_open(holder)

    def _point_at(self, operation: Operation) -> None:
        pointer = self._open_path(operation)
        folder = os.path.dirname(pointer)
        self._volume.make_folder(folder)
        os.close(self._volume.disk.create(pointer))
        self._volume.disk.sync_folder(folder)
        if operation.lock:
            self._holders.write(self._lock_path(operation.lock), name_of(operation))

    def _drop_pointers(self, operation: Operation) -> None:
        if operation.lock:
            path = self._lock_path(operation.lock)
            with self._conflict_latch(operation):
                if self._holders.label(path) == name_of(operation):
                    self._volume.discard(path)
        self._volume.discard(self._open_path(operation))

    def _read(self, name: str) -> Operation | None:
        entry = self._entries.read(name)
        return entry.operation if entry else None

    def _read_sound(self, names: list[str], damage: Damage) -> list[Operation]:
        operations = []
        for name in names:
            with damage.noted():
                if operation := self._read(name):
                    operations.append(operation)
        return operations

    def _known(self, name: str, operation_id: str) -> Operation:
        operation = self._read(name)
        if operation is None:
            raise NotFound(f"The session has no operation {operation_id!r}.")
        return operation

    def _write(self, operation: Operation) -> Operation:
        self._entries.write(self.stamped(operation))
        return operation

    def _latch(self, name: str) -> Latch:
        return self._heads.latches.item(name, name[33:])

    def _conflict_latch(self, operation: Operation) -> AbstractContextManager[None]:
        if not operation.lock:
            return nullcontext()
        name = digest(operation.lock)
        return self._conflict_latches.item(name, name[2:])

    def _open_path(self, operation: Operation) -> str:
        name = name_of(operation)
        return f"{shard(self._open, name)}/{name}-{digest(operation.action.actor_id)}"

    def _lock_path(self, lock: str) -> str:
        name = digest(lock)
        return f"{shard(self._conflicts, name)}/{name}"
