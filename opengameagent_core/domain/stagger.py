"""Spreads a crowd over several passes of the event loop."""

import asyncio
from collections.abc import Hashable
from contextlib import suppress

from opengameagent_core.domain.errors import Busy
from opengameagent_core.domain.fair_queue import FairQueue


class Stagger:
    """Lets only `each_pass` callers go on in each pass of the event loop, fairly among players.

    A crowd that moved in step would hear no word until all had started, and would hold all its
    memory at the same time. Whoever has waited for `longest_seconds` goes on in any case.
    """

    def __init__(self, each_pass: int, longest_seconds: float | None = None) -> None:
        self._queue = FairQueue(each_pass)
        self._longest_seconds = longest_seconds

    async def wait(self, player: Hashable) -> None:
        with suppress(Busy):
            await self._queue.acquire(player, seconds=self._longest_seconds)
            asyncio.get_running_loop().call_soon(self._queue.release)
