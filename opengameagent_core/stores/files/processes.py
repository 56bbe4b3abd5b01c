"""Which processes have the folder open. Each holds one file lock, which dies with it."""

import os
import time
from contextlib import suppress

from filelock import lock_descriptor, unlock_descriptor

from opengameagent_core.domain.inputs import new_id
from opengameagent_core.stores.files.disk import names_in, open_existing
from opengameagent_core.stores.files.latches import FileLatch, lock_file, unlock_file
from opengameagent_core.stores.files.volume import Volume

_INBOX = ".inbox"


class Processes:
    def __init__(self, volume: Volume, live: str, latch: FileLatch) -> None:
        self._volume = volume
        self._folder, self._spares = self.folders = (f"{live}/processes", f"{live}/spares")
        # Without it, `is_alive` could see the lock of another check, or a file not yet locked.
        self.latch = latch
        self._fd: int | None = None
        self.me = ""

    def join(self) -> None:
        self.leave()  # An earlier try may have failed half way.
        self.me = new_id()
        with self.latch:
            self._fd = lock_file(f"{self._folder}/{self.me}", time.monotonic())
            os.close(self._volume.disk.create(self.inbox(self.me)))
        for process in self.others():
            self.is_alive(process)

    def leave(self) -> None:
        if self._fd is not None:
            fd, self._fd = self._fd, None
            unlock_file(fd)
            with suppress(OSError):  # If this fails, the next process to join cleans up.
                self._forget(self.me)

    def others(self) -> set[str]:
        return {name[:32] for name in names_in(self._folder) if _is_id(name[:32])} - {self.me}

    def inbox(self, process: str) -> str:
        return f"{self._folder}/{process}{_INBOX}"

    def spare(self, number: int) -> str:
        """A path for a file that is removed when this process is gone."""
        return f"{self._spares}/{self.me}-{number}"

    def is_alive(self, process: str) -> bool:
        """Whether the process still runs. If it does not, its files are removed."""
        if not _is_id(process):
            return False
        with self.latch:
            if _is_locked(f"{self._folder}/{process}"):
                return True
            self._forget(process)
            return False

    def _forget(self, process: str) -> None:
        for name in names_in(self._spares, process):
            self._volume.discard(f"{self._spares}/{name}")
        self._volume.discard(self.inbox(process))
        self._volume.discard(f"{self._folder}/{process}")


def _is_id(text: str) -> bool:
    return len(text) == 32 and text.isalnum()


def _is_locked(path: str) -> bool:
    fd = open_existing(path, writable=True)
    if fd is None:
        return False
    try:
        if not lock_descriptor(fd, blocking=False):
            return True
        unlock_descriptor(fd)
        return False
    finally:
        os.close(fd)
