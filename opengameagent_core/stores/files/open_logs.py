"""Keeps the logs that were appended to last open, for a process that has the folder to itself.

Each system call of a worker thread makes the event loop hand over the interpreter. An append to
a log that is kept here opens nothing, and does not look at the session's head.
"""

import os
import threading
from typing import NamedTuple

MOST_OPEN = 64


class OpenLog(NamedTuple):
    """A log's descriptor and inode, and the epoch that its session had when it was opened."""

    fd: int
    inode: int
    epoch: int


class OpenLogs:
    """Open logs by their names. An append takes its log out of here until it is done.

    Whoever replaces or removes a log, or writes its session's head, must close it first, under
    the log's latch.
    """

    def __init__(self) -> None:
        self._logs: dict[str, OpenLog] = {}
        self._lock = threading.Lock()

    def take(self, name: str, epoch: int) -> OpenLog | None:
        """Returns the log if it is open and its session has this epoch. The caller then owns it."""
        with self._lock:
            log = self._logs.pop(name, None)
        if log and log.epoch != epoch:
            os.close(log.fd)
            return None
        return log

    def keep(self, name: str, log: OpenLog) -> None:
        with self._lock:
            self._logs[name] = log
            oldest = self._logs.pop(next(iter(self._logs))) if len(self._logs) > MOST_OPEN else None
        if oldest:
            os.close(oldest.fd)

    def close(self, prefix: str = "") -> None:
        """Closes the logs whose names begin with `prefix`."""
        with self._lock:
            for name in [name for name in self._logs if name.startswith(prefix)]:
                os.close(self._logs.pop(name).fd)
