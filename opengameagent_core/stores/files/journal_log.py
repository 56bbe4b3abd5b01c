"""The journal's write-ahead log, which a process keeps while it has the folder to itself.

A change to an operation's own file takes several syncs. Here any number of changes share one
append, and an operation is moved to its own file later, usually once, when it is finished. Until
then the log's entry stands in for that file.
"""

import os
import threading
from collections.abc import Mapping
from contextlib import suppress

import msgspec

from opengameagent_core.domain.errors import StoreDamaged
from opengameagent_core.stores.files.disk import open_existing
from opengameagent_core.stores.files.journal import Entry, FileJournal, name_of
from opengameagent_core.stores.files.log_format import LogFile, encode
from opengameagent_core.stores.files.names import TEMPORARY, digest
from opengameagent_core.stores.files.volume import Volume
from opengameagent_core.stores.protocols import Batch

MOVE_AFTER_BYTES = 128 * 1024

_decode = msgspec.json.Decoder(list[Entry]).decode


class JournalLog:
    """The log and its entries. Every method waits for the disk, so only threads may call them.

    Attributes:
        entries: The newest durable entry of each operation in the log, by its file's name.
        is_in_use: Whether changes go to the log. While they do, nothing else changes the journal.
        version: Rises whenever changes that were worked out earlier may no longer be right.
        added_bytes: How much has been appended since the last move began.
    """

    def __init__(self, volume: Volume, root: str, files: FileJournal) -> None:
        self.entries: dict[str, Entry] = {}
        self.is_in_use = False
        self.version = 0
        self.added_bytes = 0
        self._volume = volume
        self._files = files
        self._path = f"{root}/recent.log"
        self._fd: int | None = None  # Without it, the next change writes the whole log anew.
        self._size = self._revision = 0
        self._passed_over: set[str] = set()
        self._moving = threading.Lock()  # It is taken before `_lock`.
        self._lock = threading.Lock()

    def recover(self) -> None:
        """Reads the log that a process left behind, if there is one. The folder must be locked."""
        self._volume.discard(self._path + TEMPORARY)
        self._volume.settle(self._path)
        self.entries = {}
        if (fd := open_existing(self._path)) is None:
            return
        try:
            log = LogFile(fd, self._path)
            log.find_tip()
            batches = log.between(1, log.tip.revision)
        except StoreDamaged:
            raise StoreDamaged(
                f"{self._path} is damaged, and it holds the newest actions. Restore the data "
                "folders from a backup."
            ) from None
        finally:
            os.close(fd)
        self.entries = {name_of(e.operation): e for batch in batches for e in _decode(batch.data)}

    def add(self, changed: Mapping[str, Entry], version: int) -> bool:
        """Stores the entries durably. Does nothing and returns False if `version` is outdated."""
        with self._lock:
            if version != self.version:
                return False
            if self._fd is None:
                self._rewrite(self.entries | dict(changed))
            else:
                self._append(self._fd, changed)
                self.entries.update(changed)
            return True

    def outdate(self) -> None:
        """Waits for an append that is under way, and refuses changes that were worked out."""
        with self._lock:
            self.version += 1

    def move_settled(self) -> None:
        """Moves the operations that are finished, or that the last move passed over, to files."""
        with self._moving:
            entries = self.entries.copy()
            moved = {n: e for n, e in entries.items() if e.is_finished or n in self._passed_over}
            self._passed_over = entries.keys() - moved.keys()
            self._files.store_all(moved)
            with self._lock:
                if self.is_in_use:
                    self._rewrite({n: e for n, e in self.entries.items() if moved.get(n) is not e})

    def end(self) -> None:
        """Moves every operation to its file and removes the log. If that fails, it stays in use."""
        with self._moving, self._lock:
            self._files.store_all(self.entries)
            self._close()
            self._volume.discard(self._path)
            self._volume.sync_folder(os.path.dirname(self._path))
            self._stop()

    def abandon(self) -> None:
        """Leaves the log as it is, for the next process to recover."""
        with self._moving, self._lock:
            self._stop()

    def delete_session(self, session_id: str) -> None:
        """Removes the session's operations, both from their files and from the log."""
        session = digest(session_id)
        with self._moving:
            self._files.delete(session)
            with self._lock:
                self.version += 1
                if self.is_in_use and os.path.exists(self._path):
                    self._rewrite({n: e for n, e in self.entries.items() if n[:32] != session})

    def _append(self, fd: int, entries: Mapping[str, Entry]) -> None:
        line, disk = self._line(entries), self._volume.disk
        try:
            disk.write(fd, line)
            disk.sync(fd)
        except OSError:
            with suppress(OSError):
                disk.truncate(fd, self._size)
            self._close()
            raise
        self._size += len(line)
        self.added_bytes += len(line)

    def _rewrite(self, entries: dict[str, Entry]) -> None:
        self._close()
        self._volume.replace(self._path, line := self._line(entries))
        self.entries, self._size = entries, len(line)
        self._fd = open_existing(self._path, writable=True)

    def _line(self, entries: Mapping[str, Entry]) -> bytes:
        self._revision += 1
        data = msgspec.json.encode(list(entries.values()))
        return encode(Batch(revision=self._revision, epoch=0, has_snapshot=False, data=data))

    def _close(self) -> None:
        fd, self._fd = self._fd, None
        if fd is not None:
            os.close(fd)

    def _stop(self) -> None:
        self.is_in_use = False
        self.version += 1
        self.entries = {}
        self._close()
