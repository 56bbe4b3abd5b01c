"""What this process last wrote to its files, so that it need not read them again."""

import os
from collections.abc import Hashable
from contextlib import suppress
from typing import Generic, TypeVar

from opengameagent_core.stores.files.volume import Volume

T = TypeVar("T")

_MOST_FILES = 4096


class KnownFiles(Generic[T]):
    """Remembers one value for each recently used file. `if_absent` stands for a missing file.

    A value is recalled only while no other process has the folder open, and only while its file
    looks the same, since a person may put back a file from a backup. Looking at a file takes no
    lock and reads no data, so the event loop may do it.
    """

    def __init__(self, volume: Volume, if_absent: T) -> None:
        self._volume = volume
        self._if_absent = if_absent
        self._known: dict[str, tuple[Hashable, T]] = {}

    def recall(self, path: str) -> T | None:
        """Returns the file's value, or None if the file must be read."""
        try:
            version = self._version(os.stat(path))
        except OSError as error:
            return self._if_absent if isinstance(error, FileNotFoundError) else None
        known = self._known.get(path)
        return known[1] if known and version and known[0] == version else None

    def remember(self, path: str, value: T, *, only_if: tuple[int, int] | None = None) -> None:
        """Notes a value that is durable. The caller holds the file's latch or its lease.

        `only_if` gives the inode and the size that the file must have.
        """
        if len(self._known) >= _MOST_FILES:
            self._known.clear()
        with suppress(OSError):  # The write that made the file must not fail because of this.
            if self._volume.only_user:
                status = os.stat(path)
                if only_if in (None, (status.st_ino, status.st_size)):
                    self._known[path] = self._version(status), value

    def forget(self, path: str) -> None:
        """Call it before you change the file, because a clock may be too coarse to show that."""
        self._known.pop(path, None)

    def _version(self, status: os.stat_result) -> Hashable:
        """Is None while the folder is shared. A process has a new ID each time that it opens it."""
        user = self._volume.only_user
        return user and (user, _fingerprint(status))


def _fingerprint(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns
