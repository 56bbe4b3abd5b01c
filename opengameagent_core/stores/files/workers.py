"""Threads that keep disk waits off the event loop."""

import asyncio
import errno
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar, TypeVarTuple

from opengameagent_core.domain.errors import StoreUnavailable
from opengameagent_core.stores.full_disk import DiskFull

T = TypeVar("T")
Args = TypeVarTuple("Args")

THREADS = 16


class Uninterruptible(asyncio.Future[T]):
    """A future that delays the cancellation of its waiter until it is done."""

    def cancel(self, msg: Any = None) -> bool:
        return False


_Job = tuple[asyncio.Future[Any], Callable[..., Any], tuple[Any, ...]]


class Workers:
    """A pool of threads. A run hands it several short jobs, so it does less than an executor."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._threads: list[Thread] = []

    @property
    def started(self) -> bool:
        return bool(self._threads)

    @property
    def is_behind(self) -> bool:
        """Whether more jobs are waiting than all the threads could take at once."""
        return self._jobs.qsize() > THREADS

    def start(self) -> None:
        self._jobs = SimpleQueue()
        self._threads = [
            Thread(target=_work, args=[self._jobs], name="opengameagent-disk", daemon=True)
            for _ in range(THREADS)
        ]
        for thread in self._threads:
            thread.start()

    async def stop(self, last_job: Callable[[], None]) -> None:
        """Refuses new jobs, waits for those under way, then does `last_job`."""
        threads, self._threads = self._threads, []
        for _ in threads:
            self._jobs.put(None)

        def finish() -> None:
            for thread in threads:
                thread.join()
            last_job()

        if threads:
            await asyncio.to_thread(finish)

    def run(self, job: Callable[[*Args], T], *args: *Args) -> asyncio.Future[T]:
        """Runs `job` on a thread. Cancelling waits for it, so no write outlives its lease."""
        if not self._threads:
            raise StoreUnavailable("The file stores are not open.")
        done: asyncio.Future[T] = Uninterruptible()
        self._jobs.put((done, job, args))
        return done


def _work(jobs: "SimpleQueue[_Job | None]") -> None:
    while job := jobs.get():
        _do(*job)
        del job  # An idle thread must not keep its last result alive.


def _do(done: asyncio.Future[Any], job: Callable[..., Any], args: tuple[Any, ...]) -> None:
    try:
        settle = partial(done.set_result, job(*args))
    except BaseException as error:
        settle = partial(done.set_exception, _as_store_error(error))
    with suppress(RuntimeError):  # The event loop has been closed.
        done.get_loop().call_soon_threadsafe(settle)


def _as_store_error(error: BaseException) -> BaseException:
    if not isinstance(error, OSError):
        return error
    return unavailable(f"The data folder cannot be used: {error.strerror or error}.", error)


def is_disk_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def unavailable(message: str, cause: OSError) -> StoreUnavailable:
    """The store error for a failure of the operating system."""
    error = DiskFull(message) if is_disk_full(cause) else StoreUnavailable(message)
    error.__cause__ = cause
    return error
