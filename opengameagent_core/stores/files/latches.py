"""Locks held for one job of a worker thread, across processes, in a fixed set of files.

A group (a session, a folder of documents) has several lanes. Work on one item holds its lane; work
on the whole group holds them all. Groups and items that share a lane merely wait for each other.
"""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain

from filelock import lock_descriptor, unlock_descriptor

from opengameagent_core.domain.errors import StoreUnavailable

# All the processes that share a folder must agree on these two.
GROUPS = 16
FILES_PER_GROUP = 8

# An append holds its lane while it syncs, and every worker thread may be appending for one session.
# Only a process that is alone can use all the lanes at once, since it takes no files.
LANES = 4 * FILES_PER_GROUP
PATIENCE_SECONDS = 20.0
"""How long taking one latch, or a whole group, may take. Its lanes and files share this time."""


class FileLatch:
    """Keeps out other threads and other processes."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._thread_lock = threading.Lock()
        self._fd = -1

    def acquire(self, deadline: float) -> None:
        _acquire(self._thread_lock, deadline)
        try:
            self._fd = lock_file(self._path, deadline)
        except BaseException:
            self._thread_lock.release()
            raise

    def release(self) -> None:
        try:
            unlock_file(self._fd)
        finally:
            self._thread_lock.release()

    def __enter__(self) -> None:
        self.acquire(time.monotonic() + PATIENCE_SECONDS)

    def __exit__(self, *_: object) -> None:
        self.release()


class Latch:
    """One lane. While the folder is shared, it also takes a file that covers a few lanes."""

    def __init__(self, file: FileLatch) -> None:
        self.file = file
        self.thread_lock = threading.Lock()
        self.is_shared = True

    def __enter__(self) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        _acquire(self.thread_lock, deadline)
        try:
            if self.is_shared:
                self.file.acquire(deadline)
        except BaseException:
            self.thread_lock.release()
            raise

    def __exit__(self, *_: object) -> None:
        try:
            if self.is_shared:
                self.file.release()
        finally:
            self.thread_lock.release()


class Latches:
    def __init__(self, folder: str, kind: str) -> None:
        self._groups = [_lanes_over(f"{folder}/{kind}-{group}") for group in range(GROUPS)]

    def set_shared(self, is_shared: bool) -> None:
        """Says whether other processes must be kept out too. It waits for the present holders."""
        for latch in chain.from_iterable(self._groups):
            with latch.thread_lock:
                latch.is_shared = is_shared

    def item(self, group: str, item: str) -> Latch:
        return self._lanes(group)[int(item[:2], 16) % LANES]

    @contextmanager
    def whole(self, group: str) -> Iterator[None]:
        lanes, deadline = self._lanes(group), time.monotonic() + PATIENCE_SECONDS
        with ExitStack() as held:
            # Every lane comes before any file, since a later lane's holder may want an early file.
            for latch in lanes:
                _acquire(latch.thread_lock, deadline)
                held.callback(latch.thread_lock.release)
            for latch in lanes[:FILES_PER_GROUP]:  # The other lanes use the same files again.
                if latch.is_shared:
                    latch.file.acquire(deadline)
                    held.callback(latch.file.release)
            yield

    def _lanes(self, group: str) -> list[Latch]:
        return self._groups[int(group[:2], 16) % GROUPS]


def _lanes_over(prefix: str) -> list[Latch]:
    files = [FileLatch(f"{prefix}-{number}") for number in range(FILES_PER_GROUP)]
    return [Latch(files[lane % FILES_PER_GROUP]) for lane in range(LANES)]


def _acquire(lock: threading.Lock, deadline: float) -> None:
    if not lock.acquire(timeout=max(0, deadline - time.monotonic())):
        raise _stuck()


def lock_file(path: str, deadline: float) -> int:
    fd = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        while not lock_descriptor(fd, blocking=False):
            if time.monotonic() > deadline:
                raise _stuck()
            time.sleep(0.0005)
    except BaseException:
        os.close(fd)
        raise
    return fd


def unlock_file(fd: int) -> None:
    # Closing is not enough: a child that was forked meanwhile would keep the lock.
    try:
        unlock_descriptor(fd)
    finally:
        os.close(fd)


def _stuck() -> StoreUnavailable:
    return StoreUnavailable(
        f"A write has held the data folder for {PATIENCE_SECONDS:.0f} s. "
        "Is the disk stalled, or another process that uses it paused?"
    )
