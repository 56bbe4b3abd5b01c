"""The journal's write-ahead log, which a process keeps while it has the folder to itself.

A change to an operation's file takes several syncs. Here any number of changes share one
append, and an operation is moved to its file later, usually once, when it is finished. Until
then the log's entry stands in for that file.
"""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

import msgspec

from opengameagent_core.domain.errors import StoreDamaged
from opengameagent_core.domain.operations import Operation
from opengameagent_core.stores.files.disk import open_existing
from opengameagent_core.stores.files.journal import FileJournal
from opengameagent_core.stores.files.log_format import LogFile, encode
from opengameagent_core.stores.files.names import TEMPORARY, digest
from opengameagent_core.stores.files.operation_files import FINISHED, EncodedEntry, Entry, name_of
from opengameagent_core.stores.files.volume import Volume
from opengameagent_core.stores.protocols import Batch

MOVE_AFTER_BYTES = 128 * 1024

_split = msgspec.json.Decoder(list[msgspec.Raw]).decode


class JournalLog:
    """The log and its entries. The event loop may only call `fetch`, `decoded` and `watching`.

    Attributes:
        entries: The newest durable entry of each operation in the log, by its file's name. They
            are kept encoded, so that no caller shares an operation's values with the log.
        is_in_use: Whether changes go to the log. While they do, nothing else changes the journal.
        added_bytes: How much has been added since the last move began.
    """

    def __init__(self, volume: Volume, root: str, files: FileJournal) -> None:
        self.entries: dict[str, EncodedEntry] = {}
        self.is_in_use = False
        self.added_bytes = 0
        self._volume = volume
        self._files = files
        self._path = f"{root}/recent.log"
        self._fd: int | None = None  # Without it, the next change writes the whole log anew.
        self._size = self._revision = 0
        self._passed_over: set[str] = set()
        self._outdated: set[str] | None = None
        self._moving = threading.Lock()  # It is taken before `_lock`.
        self._lock = threading.Lock()

    async def fetch(self, name: str) -> Operation | None:
        """Looks at the log before the files, since an operation only moves that way."""
        entry = self.entries.get(name)
        return entry.decoded().operation if entry else await self._files.fetch(name)

    def decoded(self, prefix: str = "") -> dict[str, Entry]:
        """Returns a copy of the entries whose names begin with `prefix`."""
        return {n: e.decoded() for n, e in self.entries.copy().items() if n.startswith(prefix)}

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Work out changes and `add` them within this, so that `outdate` can refuse them."""
        self._outdated = set()
        try:
            yield
        finally:
            self._outdated = None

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
            found = [EncodedEntry.of(bytes(raw)) for each in batches for raw in _split(each.data)]
            self.entries = {name_of(entry.decoded().operation): entry for entry in found}
        except (StoreDamaged, msgspec.DecodeError):
            raise StoreDamaged(
                f"{self._path} is damaged, and it holds the newest actions. Restore the data "
                "folders from a backup."
            ) from None
        finally:
            os.close(fd)
        self.added_bytes = log.size

    def add(self, changed: Mapping[str, EncodedEntry]) -> bool:
        """Stores the entries durably. Returns False instead if they must be worked out again."""
        with self._lock:
            outdated = self._outdated
            if not self.is_in_use or outdated is None or outdated & {n[:32] for n in changed}:
                return False
            if self._fd is None:
                self._rewrite(self.entries | dict(changed))
            else:
                self._append(self._fd, changed)
                self.entries.update(changed)
            self.added_bytes += sum(len(entry.data) for entry in changed.values())
            return True

    def outdate(self, session: str) -> None:
        """Waits for an append that is under way, and refuses the session's worked-out changes."""
        with self._lock:
            self._note_outdated(session)

    def move_settled(self) -> None:
        """Moves the operations that are finished, or that the last move passed over, to files."""
        with self._moving:
            entries, passed_over = self.entries.copy(), self._passed_over
            moved = {n: e for n, e in entries.items() if e.state in FINISHED or n in passed_over}
            self._passed_over = entries.keys() - moved.keys()
            self._files.store_all(moved)
            with self._lock:
                if self.is_in_use:
                    self._rewrite({n: e for n, e in self.entries.items() if e is not moved.get(n)})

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
                kept = {n: e for n, e in self.entries.items() if not n.startswith(session)}
                # A log that is not open may end in a failed write, which `entries` lacks.
                is_unsure = self.is_in_use and self._fd is None and os.path.exists(self._path)
                try:
                    if len(kept) < len(self.entries) or is_unsure:
                        self._rewrite(kept)
                finally:
                    self._note_outdated(session)  # Until now, a change could read old entries.

    def _note_outdated(self, session: str) -> None:
        if (outdated := self._outdated) is not None:
            outdated.add(session)

    def _append(self, fd: int, entries: Mapping[str, EncodedEntry]) -> None:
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

    def _rewrite(self, entries: dict[str, EncodedEntry]) -> None:
        self._close()
        self._volume.replace(self._path, line := self._line(entries))
        self.entries, self._size = entries, len(line)
        self._fd = open_existing(self._path, writable=True)

    def _line(self, entries: Mapping[str, EncodedEntry]) -> bytes:
        self._revision += 1
        data = b"[%b]" % b",".join(entry.data for entry in entries.values())
        return encode(Batch(revision=self._revision, epoch=0, has_snapshot=False, data=data))

    def _close(self) -> None:
        fd, self._fd = self._fd, None
        if fd is not None:
            os.close(fd)

    def _stop(self) -> None:
        self.is_in_use = False
        self.entries = {}
        self._close()
