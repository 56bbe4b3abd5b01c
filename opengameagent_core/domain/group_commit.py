"""Lets changes that arrive during a write share the next one."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")

MOST_CHANGES = 128


@dataclass(slots=True)
class Pending(Generic[T]):
    """A change, and the future that its caller waits for."""

    change: T
    done: asyncio.Future[Any]

    def settle(self, outcome: object) -> None:
        """Gives the caller a result or an error, unless it has one or has stopped waiting."""
        if self.done.done():
            return
        if isinstance(outcome, Exception):
            self.done.set_exception(outcome)
        else:
            self.done.set_result(outcome)


class GroupCommit(Generic[K, T]):
    """Calls `commit` with the changes that wait under one key, one group at a time.

    `commit` settles each change. If it raises instead, the whole group gets that error.
    """

    def __init__(
        self,
        commit: Callable[[K, Sequence[Pending[T]]], Awaitable[None]],
        spawn: Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]] = asyncio.create_task,
    ) -> None:
        self._commit = commit
        self._spawn = spawn
        self._waiting: dict[K, list[Pending[T]]] = {}
        self._writers: dict[asyncio.Task[None], K] = {}

    def add(self, key: K, change: T, done: asyncio.Future[Any]) -> None:
        waiting = self._waiting.setdefault(key, [])
        waiting.append(Pending(change, done))
        if len(waiting) == 1:
            self._writers[writer := self._spawn(self._write_all(key))] = key
            writer.add_done_callback(self._forget)

    async def _write_all(self, key: K) -> None:
        waiting = self._waiting[key]
        while group := waiting[:MOST_CHANGES]:
            try:
                await self._commit(key, group)
            except Exception as error:
                for pending in group:
                    pending.settle(error)
            del waiting[: len(group)]
        del self._waiting[key]

    def _forget(self, writer: asyncio.Task[None]) -> None:
        key = self._writers.pop(writer)
        if writer.cancelled() or writer.exception():
            for pending in self._waiting.pop(key):
                asyncio.Future.cancel(pending.done)  # A subclass may refuse its own `cancel`.
