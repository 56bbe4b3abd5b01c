"""Reads many streamed replies in rounds, since waking up for a word costs more than the word."""

import asyncio
import sys
from time import monotonic

PACED_FROM_REPLIES = 16
ROUND_SECONDS = 1 / 30
"""Text that grows 30 times a second still looks smooth."""
LONGEST_ROUND_SECONDS = 1 / 3
FAR_BEHIND_SECONDS = 0.1

# Two rounds in a row that begin late show that the event loop is behind. The next round then waits
# this many times the smaller of the two delays, which leaves most of the time to new runs.
_STRETCH = 32
# Even an idle loop can be this late. On Windows, the clock and the timers move in steps of 16 ms.
# Elsewhere, a busy thread such as a game's own keeps the interpreter for 5 ms at a time.
_USUAL_DELAY_SECONDS = 0.032 if sys.platform == "win32" else 0.005


class Pacer:
    """Times the rounds for the replies of one server."""

    def __init__(self) -> None:
        self._open_replies = 0
        self._waiting: list[asyncio.Future[None]] = []
        self._seconds = ROUND_SECONDS
        self._last_delay = 0.0

    @property
    def is_needed(self) -> bool:
        return self._open_replies >= PACED_FROM_REPLIES

    @property
    def is_far_behind(self) -> bool:
        """Whether the rounds have been stretched to `FAR_BEHIND_SECONDS` or more."""
        return self._seconds >= FAR_BEHIND_SECONDS

    def join(self) -> None:
        self._open_replies += 1

    def leave(self) -> None:
        self._open_replies -= 1
        if not self.is_needed:
            self._seconds, self._last_delay = ROUND_SECONDS, 0.0

    def next_round(self) -> asyncio.Future[None]:
        """Returns a future that is done when the next round begins. Its caller may end it early."""
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_later(self._seconds, self._begin_round, monotonic() + self._seconds)
        self._waiting.append(turn := loop.create_future())
        return turn

    def _begin_round(self, due: float) -> None:
        delay = monotonic() - due - _USUAL_DELAY_SECONDS
        stretched, self._last_delay = _STRETCH * min(delay, self._last_delay), delay
        self._seconds = min(max(ROUND_SECONDS, stretched), LONGEST_ROUND_SECONDS)
        waiting, self._waiting = self._waiting, []
        for turn in waiting:
            if not turn.done():
                turn.set_result(None)
