"""A disk that fails on demand and can lose power: `FileStores(folder, disk=FaultyDisk(parent))`.

    disk.fail_at(n, "crash")     # the n-th step from now, counting from 0
    ...                          # the store call raises StoreUnavailable
    await stores.aclose()        # as the process's death would, this frees its leases
    disk.power_cut()             # or `disk.recover()`, if only the process died

It works on real files, and keeps beside them what a sync has made durable.
"""

import errno
import os
import shutil
import threading
from contextlib import contextmanager
from pathlib import Path

from opengameagent_core.stores.files.disk import Disk

FAULTS = ("crash", "torn", "full")
TEARABLE = ("write", "sync")
_NEED_SPACE = ("create", "write", "sync", "sync_folder", "make_folder", "rename", "link")


class _Inode:
    def __init__(self, durable):
        self.durable = durable
        """A file's bytes, or a folder's inodes by name."""


class FaultyDisk(Disk):
    def __init__(self, root):
        """All that is in `root` now counts as durable. Every store folder must lie inside it."""
        self.steps = []
        self.fired = False
        self._root = Path(root)
        self._lock = threading.RLock()
        self._inodes = {}
        self._top = self._adopt(self._root)
        self.recover()

    def fail_at(self, step, fault, among=None):
        """A crash stops the disk before the step, and a torn write half way through it.
        A full disk refuses, from that step on, all that needs space.
        With `among`, only steps of those kinds are counted."""
        assert fault in FAULTS
        self._planned, self._steps_left, self._among = fault, step, among
        self.fired = False

    def recover(self):
        """The disk works again, and has lost nothing: space was freed, or a process restarted."""
        self._planned = self._fault = None

    def power_cut(self):
        """Drops all file data and folder entries that were not synced. Close the stores first."""
        for entry in self._root.iterdir():
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        self._inodes = {}
        self._rebuild(self._root, self._top)
        self.recover()

    def create(self, path):
        with self._lock:
            is_new = not os.path.exists(path)
            with self._step("create" if is_new else "truncate"):
                fd = super().create(path)
                if is_new:
                    self._inodes[os.fstat(fd).st_ino] = _Inode(b"")
                return fd

    def write(self, fd, data):
        def half(fault):
            Disk.write(self, fd, data[: len(data) // 2])
            if fault == "torn":
                self._inode(fd).durable = _content(fd)

        with self._step("write", half):
            super().write(fd, data)

    def sync(self, fd):
        def half(fault):
            if fault == "torn":
                inode, content = self._inode(fd), _content(fd)
                kept = (min(len(inode.durable), len(content)) + len(content)) // 2
                inode.durable = content[:kept].ljust(len(content), b"\0")

        with self._step("sync", half):
            self._inode(fd).durable = _content(fd)

    def sync_folder(self, path):
        if Path(path).is_relative_to(self._root):
            with self._step("sync_folder"):
                entries = {entry.name: self._inode(entry.path) for entry in os.scandir(path)}
                self._inode(path).durable = entries

    def sync_file_system(self, path):
        with self._step("sync_file_system"):
            self._top = self._adopt(self._root)

    def truncate(self, fd, size):
        with self._step("truncate"):
            super().truncate(fd, size)

    def make_folder(self, path):
        with self._step("make_folder"):
            super().make_folder(path)
            self._inodes[os.stat(path).st_ino] = _Inode({})

    def rename(self, source, target):
        with self._step("rename"):
            super().rename(source, target)

    def link(self, source, target):
        with self._step("link"):
            super().link(source, target)

    def remove(self, path):
        with self._step("remove"):
            super().remove(path)

    @contextmanager
    def _step(self, name, half_do=None):
        with self._lock:
            if self._is_due(name):
                self._fault, self.fired = self._planned, True
                if half_do and self._fault != "crash":
                    half_do(self._fault)
            self.steps.append(name)
            if self._fault == "full" and name in _NEED_SPACE:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            if self._fault in ("crash", "torn"):
                raise OSError(errno.EIO, "Simulated crash")
            yield

    def _is_due(self, name):
        if not self._planned or (self._among and name not in self._among):
            return False
        self._steps_left -= 1
        return self._steps_left == -1

    def _inode(self, path_or_fd):
        # Lock files are made without the disk, and hold nothing.
        return self._inodes.setdefault(os.stat(path_or_fd).st_ino, _Inode(b""))

    def _adopt(self, path):
        if path.is_dir():
            inode = _Inode({entry.name: self._adopt(entry) for entry in path.iterdir()})
        else:
            inode = _Inode(path.read_bytes())
        self._inodes[path.stat().st_ino] = inode
        return inode

    def _rebuild(self, path, inode):
        if isinstance(inode.durable, dict):
            path.mkdir(exist_ok=True)
            for name, child in inode.durable.items():
                self._rebuild(path / name, child)
        else:
            path.write_bytes(inode.durable)
        self._inodes[path.stat().st_ino] = inode


def _content(fd):
    os.lseek(fd, 0, os.SEEK_SET)
    return os.read(fd, os.fstat(fd).st_size)
