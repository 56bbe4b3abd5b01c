"""Locks held for one job of a worker thread, across processes, in a fixed set of files.

A group (a session, a folder of documents) has a few lanes. Work on one item holds its lane; work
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

GROUPS = 16
PATIENCE_SECONDS = 20.0


class Latch:
    def __init__(self, path: str) -> None:
        self._path = path
        self._thread_lock = threading.Lock()
        self._fd = -1
        self._is_shared = True

    def set_shared(self, is_shared: bool) -> None:
        """Says whether other processes must be kept out too. It waits for the present holder."""
        with self._thread_lock:
            self._is_shared = is_shared

    def __enter__(self) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        if not self._thread_lock.acquire(timeout=PATIENCE_SECONDS):
            raise _stuck()
        try:
            if self._is_shared:
                self._fd = lock_file(self._path, deadline)
        except BaseException:
            self._thread_lock.release()
            raise

    def __exit__(self, *_: object) -> None:
        try:
            if self._is_shared:
                unlock_file(self._fd)
        finally:
            self._thread_lock.release()


class Latches:
    def __init__(self, folder: str, kind: str, lanes: int = 8) -> None:
        self._groups = [
            [Latch(f"{folder}/{kind}-{group}-{lane}") for lane in range(lanes)]
            for group in range(GROUPS)
        ]

    def set_shared(self, is_shared: bool) -> None:
        for latch in chain.from_iterable(self._groups):
            latch.set_shared(is_shared)

    def item(self, group: str, item: str) -> Latch:
        lanes = self._lanes(group)
        return lanes[int(item[:2], 16) % len(lanes)]

    @contextmanager
    def whole(self, group: str) -> Iterator[None]:
        with ExitStack() as held:
            for latch in self._lanes(group):
                held.enter_context(latch)
            yield

    def _lanes(self, group: str) -> list[Latch]:
        return self._groups[int(group[:2], 16) % GROUPS]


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
