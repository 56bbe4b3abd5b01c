"""The file stores write their data only through this class, so a test can fail any step."""

import ctypes
import os
import sys
import time
from collections.abc import Callable

_BINARY = getattr(os, "O_BINARY", 0)
_WRITE = os.O_RDWR | os.O_APPEND | _BINARY
_sync_data = getattr(os, "fdatasync", os.fsync)


class Disk:
    def create(self, path: str) -> int:
        """Opens an empty file for appending."""
        return os.open(path, _WRITE | os.O_CREAT | os.O_TRUNC, 0o666)

    def write(self, fd: int, data: bytes) -> None:
        written = os.write(fd, data)
        while written < len(data):
            written += os.write(fd, data[written:])

    def truncate(self, fd: int, size: int) -> None:
        os.ftruncate(fd, size)

    def sync(self, fd: int) -> None:
        _sync_data(fd)

    def sync_folder(self, path: str) -> None:
        if sys.platform == "win32":  # It cannot open a folder.
            return
        fd = os.open(path, os.O_RDONLY)
        try:
            os.fsync(fd)
        finally:
            os.close(fd)

    def sync_file_system(self, path: str) -> None:
        """Syncs everything on the file system that holds `path`. Windows has no call for it."""
        if sys.platform == "darwin":
            os.sync()
        elif sys.platform == "linux":
            fd = os.open(path, os.O_RDONLY)
            try:
                if ctypes.CDLL(None, use_errno=True).syncfs(fd):
                    raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
            finally:
                os.close(fd)

    def make_folder(self, path: str) -> None:
        os.mkdir(path)

    def rename(self, source: str, target: str) -> None:
        _outwait_readers(os.replace, source, target)

    def link(self, source: str, target: str) -> None:
        os.link(source, target)

    def remove(self, path: str) -> None:
        _outwait_readers(os.unlink, path)


def _outwait_readers(step: Callable[..., None], *paths: str) -> None:
    """Windows refuses to replace or remove a file while anyone is reading it."""
    for _ in range(200 if sys.platform == "win32" else 0):
        try:
            return step(*paths)
        except PermissionError:
            time.sleep(0.01)
    return step(*paths)


def open_existing(path: str, *, writable: bool = False) -> int | None:
    try:
        return os.open(path, _WRITE if writable else os.O_RDONLY | _BINARY)
    except FileNotFoundError:
        return None


def names_in(folder: str, prefix: str = "") -> list[str]:
    try:
        return [name for name in os.listdir(folder) if name.startswith(prefix)]
    except FileNotFoundError:
        return []
