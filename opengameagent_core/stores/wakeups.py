"""Waiting for a signal without missing one."""

import asyncio
from types import TracebackType
from typing import Self

from opengameagent_core.stores.protocols import Signals

POLL_SECONDS = 2.0
"""How long a lost signal can delay someone who waits."""


class Wakeups:
    """Listens to topics. Enter it before you read the store, so that no signal is missed."""

    def __init__(self, signals: Signals, *topics: str) -> None:
        self._signals = signals
        self._topics = topics
        self._notes: dict[str, None] = {}
        self._woken = asyncio.Event()

    def __enter__(self) -> Self:
        self._stops = [self._signals.listen(topic, self.wake) for topic in self._topics]
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        for stop in self._stops:
            stop()

    def wake(self, note: str = "") -> None:
        # A listener that has stalled keeps only the empty note, which means "look at everything".
        self._notes[note if len(self._notes) < 1024 else ""] = None
        self._woken.set()

    async def wait(self, seconds: float = POLL_SECONDS) -> list[str]:
        """Returns the notes that have arrived since the last wait, or none if the time ran out."""
        timer = asyncio.get_running_loop().call_later(seconds, self._woken.set)
        try:
            await self._woken.wait()
        finally:
            timer.cancel()
        self._woken.clear()
        notes, self._notes = list(self._notes), {}
        return notes
