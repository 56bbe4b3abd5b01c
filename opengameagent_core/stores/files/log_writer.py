"""The lease on one actor, and the writes to its log."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from opengameagent_core.domain.errors import Fenced
from opengameagent_core.domain.inputs import ActorKey
from opengameagent_core.stores.files.disk import open_existing
from opengameagent_core.stores.files.heads import FileHeads
from opengameagent_core.stores.files.known_files import KnownFiles
from opengameagent_core.stores.files.leases import FileLease
from opengameagent_core.stores.files.log_format import LogFile, encode, encode_log
from opengameagent_core.stores.files.names import digest, shard
from opengameagent_core.stores.files.open_logs import OpenLog
from opengameagent_core.stores.files.volume import Volume
from opengameagent_core.stores.files.workers import Workers
from opengameagent_core.stores.protocols import Batch, Tip


class LogPlace:
    """Where an actor's log is, and the latch that guards it."""

    def __init__(self, heads: FileHeads, key: ActorKey) -> None:
        self.key = key
        self.session, actor = digest(key.session_id), digest(key.actor_id)
        self.name = f"{self.session}-{actor}.log"
        self.folder = shard(heads.root, self.session)
        self.path = f"{self.folder}/{self.name}"
        self.latch = heads.latches.item(self.session, actor)


class LogEnd(NamedTuple):
    """A log's size in bytes, and its last batch."""

    size: int = 0
    tip: Tip = Tip()


class FileWriter:
    def __init__(
        self,
        volume: Volume,
        workers: Workers,
        heads: FileHeads,
        ends: KnownFiles[LogEnd],
        place: LogPlace,
        lease: FileLease,
    ) -> None:
        self._volume = volume
        self._disk = volume.disk
        self._workers = workers
        self._heads = heads
        self._ends = ends
        self._place = place
        self._lease = lease
        self._end = 0
        self._inode: int | None = None
        self._appends_under_way = 0
        self.tip = Tip()
        self.session_epoch = 0

    def recall(self) -> bool:
        """Does what `load` does without reading anything, or returns False if it cannot."""
        epoch = self._heads.known_epoch(self._place.session)
        end = self._ends.recall(self._place.path)
        if epoch is None or end is None:
            return False
        self.session_epoch, (self._end, self.tip) = epoch, end
        return True

    def load(self) -> None:
        """Finds the tip and drops a torn write. Called under the latch, as the lease is taken."""
        place = self._place
        self._volume.open_logs.close(place.name)
        self.session_epoch = self._heads.epoch(place.session)
        self._end, self.tip = LogEnd()
        fd = open_existing(place.path, writable=True)
        if fd is not None:
            try:
                log = LogFile(fd, place.name, place.key)
                log.find_tip()
                if log.end < log.size:
                    self._lease.unsettled = True
                    self._disk.truncate(fd, log.end)
                self._end, self.tip = log.end, log.tip
            finally:
                os.close(fd)
        if self._lease.unsettled:
            self._volume.settle(place.path)
            self._lease.unsettled = False

    async def append(self, batch: Batch, *, expected_revision: int, session_epoch: int) -> None:
        self._require_lease()
        self._appends_under_way += 1
        await self._workers.run(self._append, batch, expected_revision, session_epoch)
        self._appends_under_way -= 1  # After a failure it stays up, and nothing is remembered.

    async def rewrite(self, batches: Sequence[Batch]) -> None:
        self._require_lease()
        self._inode = None
        await self._workers.run(self._rewrite, batches)

    async def release(self) -> None:
        if self._lease.held and self._inode is not None and not self._appends_under_way:
            # If a person has swapped the file meanwhile, the next holder must load it.
            end = LogEnd(self._end, self.tip)
            self._ends.remember(self._place.path, end, only_if=(self._inode, self._end))
        await self._lease.release()

    def _append(self, batch: Batch, expected_revision: int, session_epoch: int) -> None:
        place = self._place
        with place.latch:
            self._require_lease()
            self._require_settled()
            log = self._open(session_epoch)
            try:
                self._require_end(expected_revision, exists=log is not None)
                if batch.revision <= expected_revision:
                    raise ValueError(f"Revision {batch.revision} does not follow the log's last.")
                content = encode(batch) if self._end else encode_log(place.key, [batch])
                if log is None:
                    self._volume.make_folder(place.folder)
                    log = _opened(self._disk.create(place.path), session_epoch)
                self._write(log.fd, content)
            except BaseException:
                if log:
                    os.close(log.fd)
                raise
            self._end += len(content)
            self.tip, self._inode = Tip(batch.revision, batch.epoch), log.inode
            if self._volume.only_user:
                self._volume.open_logs.keep(place.name, log)
            else:
                os.close(log.fd)

    def _open(self, session_epoch: int) -> OpenLog | None:
        """Checks the epoch, and opens the log unless it is empty or missing."""
        place, open_logs = self._place, self._volume.open_logs
        if not self._end:
            open_logs.close(place.name)  # A person may have removed it.
        elif log := open_logs.take(place.name, session_epoch):
            return log
        self._heads.require_epoch(place.session, session_epoch)
        fd = open_existing(place.path, writable=True) if self._end else None
        return None if fd is None else _opened(fd, session_epoch)

    def _write(self, fd: int, content: bytes) -> None:
        self._lease.unsettled = True
        self._ends.forget(self._place.path)
        try:
            self._disk.write(fd, content)
            self._disk.sync(fd)
            if not self._end:
                self._disk.sync_folder(self._place.folder)
        except OSError:
            with suppress(OSError):
                self._disk.truncate(fd, self._end)
            raise
        self._lease.unsettled = False

    def _rewrite(self, batches: Sequence[Batch]) -> None:
        place = self._place
        content = encode_log(place.key, batches)
        with place.latch:
            self._require_lease()
            self._require_settled()
            last = batches[-1].revision if batches else 0
            self._require_end(last, exists=os.path.exists(place.path))
            if batches:
                written = os.stat(place.path).st_mtime_ns
                self._lease.unsettled = True
                self._ends.forget(place.path)
                self._volume.open_logs.close(place.name)
                self._volume.replace(place.path, content)
                self._lease.unsettled = False
                self._end = len(content)
                os.utime(place.path, ns=(written, written))  # Clean-up does not count as use.

    def _require_lease(self) -> None:
        if not self._lease.held:
            raise Fenced("The actor's lease was released.")

    def _require_settled(self) -> None:
        if self._lease.unsettled:
            raise Fenced("An earlier write failed. Release the actor and acquire it again.")

    def _require_end(self, revision: int, *, exists: bool) -> None:
        # While we hold the lease, only the session's deletion can change the log.
        if not exists:
            self._end, self.tip = 0, Tip()
        if self.tip.revision != revision:
            raise Fenced(f"The actor's log does not end at revision {revision}.")


def _opened(fd: int, epoch: int) -> OpenLog:
    return OpenLog(fd, os.fstat(fd).st_ino, epoch)
