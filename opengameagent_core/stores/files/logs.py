"""Actor logs, one file each."""

import os
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from itertools import groupby
from typing import TypeVar

from opengameagent_core.domain.inputs import ActorKey
from opengameagent_core.stores.files.damage import Damage
from opengameagent_core.stores.files.disk import open_existing
from opengameagent_core.stores.files.heads import FileHeads
from opengameagent_core.stores.files.known_files import KnownFiles
from opengameagent_core.stores.files.leases import FileLeases
from opengameagent_core.stores.files.log_format import LogFile
from opengameagent_core.stores.files.log_writer import FileWriter, LogEnd, LogPlace
from opengameagent_core.stores.files.names import SHARDS, digest, shard, stored_names
from opengameagent_core.stores.files.volume import Volume
from opengameagent_core.stores.files.workers import Workers
from opengameagent_core.stores.protocols import Batch, LogWriter, Tip

T = TypeVar("T")


class FileLogs:
    def __init__(
        self, volume: Volume, workers: Workers, heads: FileHeads, leases: FileLeases
    ) -> None:
        self._volume = volume
        self._workers = workers
        self._heads = heads
        self._leases = leases
        self._root = heads.root
        self._ends = KnownFiles(volume, if_absent=LogEnd())

    async def acquire(self, key: ActorKey) -> LogWriter:
        place = LogPlace(self._heads, key)
        lease = await self._leases.queue_for(place.name, place.latch)
        writer = FileWriter(self._volume, self._workers, self._heads, self._ends, place, lease)
        # While the disk is behind, a new run queues for it too, or runs would pile up unnoticed.
        if self._workers.is_behind or not (writer.recall() and lease.take_at_once()):
            await lease.take(writer.load, wait=True)
        return writer

    async def is_held(self, key: ActorKey) -> bool:
        name, files = LogPlace(self._heads, key).name, self._leases.files
        return self._leases.local.is_held(name) or await self._workers.run(
            lambda: files.is_another(files.holder(name))
        )

    async def tip(self, key: ActorKey) -> Tip:
        def job() -> Tip:
            with self._reading(key) as log:
                return log.tip if log else Tip()

        if self._workers.started and (end := self._ends.recall(LogPlace(self._heads, key).path)):
            return end.tip
        return await self._workers.run(job)

    async def read(self, key: ActorKey, first: int, last: int) -> list[Batch]:
        def job() -> list[Batch]:
            with self._reading(key) as log:
                return log.between(first, last) if log else []

        return await self._workers.run(job)

    async def read_from_snapshot(self, key: ActorKey, last: int | None = None) -> list[Batch]:
        def job() -> list[Batch]:
            with self._reading(key) as log:
                return log.from_snapshot(last) if log else []

        return await self._workers.run(job)

    async def tips(self, session_id: str) -> dict[str, Tip]:
        return await self.describe_tips(session_id, lambda _, last: Tip(last.revision, last.epoch))

    async def describe_tips(
        self, session_id: str, describe: Callable[[str, Batch], T]
    ) -> dict[str, T]:
        return await self._workers.run(self._describe_tips, digest(session_id), describe)

    async def sessions(self) -> AsyncIterator[tuple[str, datetime]]:
        damage = Damage()
        for prefix in SHARDS:
            for entry in await self._workers.run(self._sessions_in, prefix, damage):
                yield entry
        damage.report()

    async def delete_session(self, session_id: str) -> None:
        await self._workers.run(self._delete, digest(session_id))

    @contextmanager
    def _open(self, name: str, key: ActorKey | None = None) -> Iterator[LogFile | None]:
        fd = open_existing(f"{shard(self._root, name)}/{name}")
        if fd is None:
            yield None
            return
        try:
            yield LogFile(fd, name, key)
        finally:
            os.close(fd)

    @contextmanager
    def _reading(self, key: ActorKey) -> Iterator[LogFile | None]:
        place = LogPlace(self._heads, key)
        with ExitStack() as stack:
            with place.latch:
                if log := stack.enter_context(self._open(place.name, key)):
                    self._settle(place.name)
                    log.find_tip()
            yield log

    def _settle(self, name: str) -> None:
        # Under the latch no append is under way, but one may have died before its sync.
        if self._leases.files.is_abandoned(name):
            self._volume.settle(f"{shard(self._root, name)}/{name}")

    def _describe_tips(self, session: str, describe: Callable[[str, Batch], T]) -> dict[str, T]:
        tips, damage = {}, Damage()
        with self._heads.latches.whole(session):
            for name in stored_names(self._root, f"{session}-"):
                self._settle(name)
                with damage.noted(), self._open(name) as log:
                    if log and (key := log.key()):
                        log.find_tip()
                        if log.last:
                            tips[key.actor_id] = describe(key.actor_id, log.last)
        damage.report()
        return tips

    def _sessions_in(self, prefix: str, damage: Damage) -> list[tuple[str, datetime]]:
        found = []
        for session, group in groupby(sorted(stored_names(self._root, prefix)), lambda n: n[:32]):
            names, session_id = list(group), None
            with damage.noted():
                session_id = self._session_id(session, names)
            if session_id is None:
                continue
            with suppress(FileNotFoundError):  # It is being deleted.
                written = max(os.path.getmtime(f"{self._root}/{prefix}/{name}") for name in names)
                found.append((session_id, datetime.fromtimestamp(written, UTC)))
        return found

    def _session_id(self, session: str, names: list[str]) -> str | None:
        """Reads the ID from any undamaged file, so that one bad file does not hide the session."""
        damage, session_id = Damage(), None
        for name in names:
            with damage.noted():
                if name.endswith(".head"):
                    session_id = self._heads.label(session).session_id
                else:
                    with self._open(name) as log:
                        session_id = key.session_id if log and (key := log.key()) else None
            if session_id is not None:
                return session_id
        damage.report()
        return None

    def _delete(self, session: str) -> None:
        with self._heads.latches.whole(session):
            self._volume.open_logs.close(session)
            self._volume.remove_group(self._root, f"{session}-")
            self._heads.forget_id(session)
            self._leases.files.remove_abandoned(f"{session}-")
