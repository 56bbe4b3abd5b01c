"""Durable changes to files and folders, each with its syncs in the right order."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from secrets import token_hex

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
        try:
            self.write_synced({path + TEMPORARY: content for path, content in contents.items()})
            for path in contents:
                self.disk.rename(path + TEMPORARY, path)
        except OSError:
            self._clear_away(path + TEMPORARY for path in contents)
            raise
        self._sync_folders_of(contents)

    def add_linked(self, contents: Mapping[tuple[str, ...], bytes]) -> set[str]:
        """Makes one file for each group of paths, and returns the paths that now lead to theirs.

        A path is left out if it is taken, or if its file system has no hard links.
        """
        # A crash can leave a source linked to live files, and writing it again would empty them.
        # So its name is random.
        sources = {f"{paths[0]}.{token_hex(8)}{TEMPORARY}": paths for paths in contents}
        linked: set[str] = set()
        try:
            self.write_synced({source: contents[paths] for source, paths in sources.items()})
            for source, paths in sources.items():
                for path in paths:
                    with suppress(OSError):
                        self.disk.link(source, path)
                        linked.add(path)
        finally:
            self._clear_away(sources)
        self._sync_folders_of(linked)
        return linked

    def write_synced(self, contents: Mapping[str, bytes]) -> None:
        """Writes many files before it syncs any, so the first sync does their shared work."""
        paths = list(contents)
        for start in range(0, len(paths), _OPEN_AT_ONCE):
            opened: list[int] = []
            try:
                for path in paths[start : start + _OPEN_AT_ONCE]:
                    opened.append(self.disk.create(path))
                    self.disk.write(opened[-1], contents[path])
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

    def _clear_away(self, temporary_paths: Iterable[str]) -> None:
        for path in temporary_paths:
            with suppress(OSError):
                self.disk.remove(path)

    def _sync_folders_of(self, paths: Iterable[str]) -> None:
        for folder in dict.fromkeys(map(os.path.dirname, paths)):
            self.disk.sync_folder(folder)
