"""Reads many streamed replies in rounds, since waking up for a word costs more than the word."""

import asyncio
from collections import deque
from time import monotonic

PACED_FROM_REPLIES = 16
ROUND_SECONDS = 1 / 30
"""Text that grows 30 times a second still looks smooth."""
REPLIES_EACH_PASS = 4
LONGEST_DELAY_SECONDS = 0.75


class Pacer:
    """Times the rounds for the replies of one server.

    A round wakes only a few replies in each pass of the event loop. That is no delay in an idle
    loop, whose passes are short. In a busy one it lets new runs go first, since their players have
    no word yet. A reply that has been delayed for `LONGEST_DELAY_SECONDS` is woken in any case.
    """

    def __init__(self) -> None:
        self._open_replies = 0
        self._waiting: list[asyncio.Future[None]] = []
        # The turns whose round has begun, oldest first, each with its deadline.
        self._due: deque[tuple[float, asyncio.Future[None]]] = deque()

    @property
    def is_needed(self) -> bool:
        return self._open_replies >= PACED_FROM_REPLIES

    def join(self) -> None:
        self._open_replies += 1

    def leave(self) -> None:
        self._open_replies -= 1

    def next_round(self) -> asyncio.Future[None]:
        """Returns a future that is done at its turn in the next round. It may be ended early."""
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_later(ROUND_SECONDS, self._begin_round)
        self._waiting.append(turn := loop.create_future())
        return turn

    def _begin_round(self) -> None:
        is_waking, deadline = bool(self._due), monotonic() + LONGEST_DELAY_SECONDS
        self._due.extend((deadline, turn) for turn in self._waiting)
        self._waiting = []
        if not is_waking:
            self._wake_some()

    def _wake_some(self) -> None:
        woken, now = 0, monotonic()
        while self._due and (woken < REPLIES_EACH_PASS or self._due[0][0] <= now):
            _, turn = self._due.popleft()
            if not turn.done():
                turn.set_result(None)
                woken += 1
        if self._due:
            asyncio.get_running_loop().call_soon(self._wake_some)
