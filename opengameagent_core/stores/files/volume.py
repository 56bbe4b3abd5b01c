"""Durable changes to files and folders, each with its syncs in the right order."""

import os
from collections.abc import Mapping
from contextlib import suppress

from opengameagent_core.stores.files.disk import Disk, names_in, open_existing
from opengameagent_core.stores.files.names import TEMPORARY, shard
from opengameagent_core.stores.files.open_logs import OpenLogs

_OPEN_AT_ONCE = 32


class Volume:
    def __init__(self, disk: Disk) -> None:
        self.disk = disk
        self.only_user: str | None = None
        """This process's ID, while no other can change the files. `ExclusiveUse` sets it."""
        self.open_logs = OpenLogs()
        self._durable_folders: set[str] = set()

    def make_root(self, folder: str) -> None:
        """Makes a folder that the user named, whose parents may be missing or unreadable."""
        parent = os.path.dirname(folder)
        if parent == folder:
            return
        self.make_root(parent)
        if not os.path.isdir(folder):
            with suppress(FileExistsError):
                self.disk.make_folder(folder)
        if os.access(parent, os.R_OK | os.W_OK):
            self.disk.sync_folder(parent)

    def make_folder(self, folder: str) -> None:
        # An existing folder is synced too: the process that made it may have died before that.
        if folder not in self._durable_folders:
            with suppress(FileExistsError):
                self.disk.make_folder(folder)
            self.disk.sync_folder(os.path.dirname(folder))
            self._durable_folders.add(folder)

    def replace(self, path: str, content: bytes) -> None:
        """Replaces a file atomically. The caller holds its latch, so one temporary name will do."""
        self.replace_all({path: content})

    def replace_all(self, contents: Mapping[str, bytes]) -> None:
        """Replaces each file atomically. Many files cost less together than one by one."""
        paths = list(contents)
        try:
            for start in range(0, len(paths), _OPEN_AT_ONCE):
                some = paths[start : start + _OPEN_AT_ONCE]
                self.write_synced({path + TEMPORARY: contents[path] for path in some})
            for path in paths:
                self.disk.rename(path + TEMPORARY, path)
        except OSError:
            for path in paths:
                with suppress(OSError):
                    self.disk.remove(path + TEMPORARY)
            raise
        for folder in dict.fromkeys(map(os.path.dirname, paths)):
            self.disk.sync_folder(folder)

    def write_synced(self, contents: Mapping[str, bytes]) -> None:
        """Writes all files before it syncs any, so the first sync does the work that they share."""
        opened: list[int] = []
        try:
            for path, content in contents.items():
                opened.append(self.disk.create(path))
                self.disk.write(opened[-1], content)
            for fd in opened:
                self.disk.sync(fd)
        finally:
            for fd in opened:
                os.close(fd)

    def settle(self, path: str) -> None:
        """Syncs a file that a dead process may have written without syncing it."""
        fd = open_existing(path, writable=True)
        if fd is not None:
            try:
                self.disk.sync(fd)
            finally:
                os.close(fd)
        self.sync_folder(os.path.dirname(path))

    def sync_folder(self, folder: str) -> None:
        with suppress(FileNotFoundError):
            self.disk.sync_folder(folder)

    def discard(self, path: str) -> None:
        """Removes a file that may be missing, and may come back after a power cut."""
        with suppress(FileNotFoundError):
            self.disk.remove(path)

    def remove_group(self, root: str, prefix: str) -> None:
        """Durably removes the files whose names start with `prefix`, unfinished ones too."""
        folder = shard(root, prefix)
        for name in names_in(folder, prefix):
            self.discard(f"{folder}/{name}")
        self.sync_folder(folder)
