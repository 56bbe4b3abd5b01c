"""Leases within one process, granted in the order they were asked for."""

import asyncio
from collections import deque
from collections.abc import Callable, Hashable


class LocalLease:
    def __init__(self, hand_on: Callable[[], None]) -> None:
        self._hand_on = hand_on
        self.held = True

    def end(self) -> None:
        if self.held:
            self.held = False
            self._hand_on()

    async def release(self) -> None:
        self.end()


class LocalLeases:
    def __init__(self) -> None:
        # A name is here only while it is held.
        self._waiting: dict[Hashable, deque[asyncio.Future[None]]] = {}
        self._holders: dict[Hashable, LocalLease] = {}

    def is_held(self, name: Hashable) -> bool:
        return name in self._waiting

    async def try_acquire(self, name: Hashable) -> LocalLease | None:
        return None if self.is_held(name) else await self.acquire(name)

    async def acquire(self, name: Hashable) -> LocalLease:
        if self.is_held(name):
            await self._wait_for(name)
        else:
            self._waiting[name] = deque()
        lease = self._holders[name] = LocalLease(lambda: self._hand_on(name))
        return lease

    def end_all(self) -> None:
        for lease in list(self._holders.values()):
            lease.end()

    async def _wait_for(self, name: Hashable) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._waiting[name].append(turn)
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self._hand_on(name)
            elif turn in self._waiting.get(name, ()):
                self._waiting[name].remove(turn)
            raise

    def _hand_on(self, name: Hashable) -> None:
        self._holders.pop(name, None)
        waiting = self._waiting[name]
        while waiting:
            turn = waiting.popleft()
            if not turn.cancelled():
                turn.set_result(None)
                return
        del self._waiting[name]
