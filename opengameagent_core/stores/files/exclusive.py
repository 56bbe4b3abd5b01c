"""Lets a process that has the folder to itself do without lease files and without most locks.

Such a process holds one file lock for the whole folder. Every newcomer waits for that lock before
it touches any data. When the holder sees a newcomer, it writes its leases and its journal's log
to files, starts to lock files for each job, and unlocks the folder. It then shares the folder
until it is closed.
"""

import os
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from opengameagent_core.domain.errors import StoreUnavailable
from opengameagent_core.stores.files.journal_log import JournalLog
from opengameagent_core.stores.files.latches import (
    PATIENCE_SECONDS,
    Latches,
    lock_file,
    unlock_file,
)
from opengameagent_core.stores.files.lease_table import LeaseTable
from opengameagent_core.stores.files.processes import Processes
from opengameagent_core.stores.files.reserve import Reserve
from opengameagent_core.stores.files.volume import Volume
from opengameagent_core.stores.files.workers import is_disk_full

POLL_SECONDS = 0.2

_held_locks: set[int] = set()


class ExclusiveUse:
    """`live` is the folder for locks, and `logs` is the one whose files the leases guard."""

    def __init__(
        self,
        volume: Volume,
        live: str,
        logs: str,
        processes: Processes,
        leases: LeaseTable,
        latches: Sequence[Latches],
        reserve: Reserve,
        journal_log: JournalLog,
    ) -> None:
        self._volume = volume
        self._lock_path = f"{live}/latches/exclusive"
        # It stands in for all the lease files: if it outlives its maker, any log may be unsynced.
        self._marker = f"{live}/leases-in-memory"
        self._logs = logs
        self._processes = processes
        self._leases = leases
        self._latches = latches
        self._reserve = reserve
        self._journal_log = journal_log
        self._closing = threading.Event()
        self._watcher: threading.Thread | None = None

    def begin(self) -> None:
        """Waits until the folder may be used, and keeps it for this process if no other has it.

        The process must have joined first, since that is how the present holder learns of it.
        """
        lock = self._wait_for_lock()
        try:
            is_alone = not any(map(self._processes.is_alive, self._processes.others()))
            if os.path.exists(self._marker) or (is_alone and self._leases.names()):
                self._volume.disk.sync_file_system(self._logs)
                self._volume.discard(self._marker)
            self._journal_log.recover()
            if not is_alone:
                self._journal_log.end()
            else:
                os.close(self._volume.disk.create(self._marker))
                self._leases.keep_in_memory()
                self._set_exclusive(True)
                self._journal_log.is_in_use = True
                self._closing.clear()
                self._watcher = threading.Thread(
                    target=self._hold, args=[lock], name="opengameagent-folder", daemon=True
                )
                self._watcher.start()
        finally:
            if self._watcher is None:
                _unlock(lock)

    def end(self) -> None:
        """Unlocks the folder. No job may be under way."""
        if self._watcher:
            self._closing.set()
            self._watcher.join()
            self._watcher = None

    def _wait_for_lock(self) -> int:
        try:
            lock = lock_file(self._lock_path, time.monotonic() + PATIENCE_SECONDS)
        except StoreUnavailable:
            raise StoreUnavailable(
                f"Another process has the data folder open, and has not shared it within "
                f"{PATIENCE_SECONDS:.0f} s. Is that process paused, or the disk stalled?"
            ) from None
        _held_locks.add(lock)
        return lock

    def _hold(self, lock: int) -> None:
        """Keeps the folder until it is wanted. If handing it over fails, it tries again."""
        is_closing = False
        while not is_closing:
            is_closing = self._closing.wait(POLL_SECONDS)
            with suppress(OSError, StoreUnavailable):
                if is_closing or self._processes.others():
                    self._write_out()
                    break
        self._journal_log.abandon()
        self._set_exclusive(False)
        _unlock(lock)

    def _write_out(self) -> None:
        try:
            self._journal_log.end()
            self._leases.keep_in_files()
        except OSError as error:
            if is_disk_full(error):
                self._reserve.give_up_part()  # The newcomer may have come to free the disk.
            raise
        self._volume.discard(self._marker)

    def _set_exclusive(self, is_exclusive: bool) -> None:
        self._volume.only_user = self._processes.me if is_exclusive else None
        for latches in self._latches:
            latches.set_shared(not is_exclusive)
        self._volume.open_logs.close()


def _unlock(lock: int) -> None:
    _held_locks.discard(lock)
    unlock_file(lock)


def _close_inherited_locks() -> None:
    """A forked child that outlived its parent would otherwise keep everyone out."""
    while _held_locks:
        os.close(_held_locks.pop())


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_close_inherited_locks)
