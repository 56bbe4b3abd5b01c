"""Reads many streamed replies in rounds, since waking up for a word costs more than the word."""

import asyncio
import sys
from time import monotonic

PACED_FROM_REPLIES = 16
ROUND_SECONDS = 1 / 30
"""Text that grows 30 times a second still looks smooth."""
LONG_ROUND_SECONDS = 1 / 3
"""While the event loop is behind, rounds are this long, which leaves more time to new runs."""

# Even an idle loop can be this late. On Windows, the clock and the timers move in steps of 16 ms.
# Elsewhere, a busy thread such as a game's own keeps the interpreter for 5 ms at a time.
_USUAL_DELAY_SECONDS = 0.032 if sys.platform == "win32" else 0.007


class Pacer:
    """Times the rounds for the replies of one server."""

    def __init__(self) -> None:
        self._open_replies = 0
        self._waiting: list[asyncio.Future[None]] = []
        self._late_rounds = 0

    @property
    def is_needed(self) -> bool:
        return self._open_replies >= PACED_FROM_REPLIES

    @property
    def is_behind(self) -> bool:
        """Whether the last two rounds began late. One alone may be a pause of the collector."""
        return self._late_rounds >= 2

    def join(self) -> None:
        self._open_replies += 1

    def leave(self) -> None:
        self._open_replies -= 1
        if not self.is_needed:
            self._late_rounds = 0

    def next_round(self) -> asyncio.Future[None]:
        """Returns a future that is done when the next round begins. Its caller may end it early."""
        loop = asyncio.get_running_loop()
        if not self._waiting:
            seconds = LONG_ROUND_SECONDS if self.is_behind else ROUND_SECONDS
            loop.call_later(seconds, self._begin_round, monotonic() + seconds)
        self._waiting.append(turn := loop.create_future())
        return turn

    def _begin_round(self, due: float) -> None:
        is_late = monotonic() - due > _USUAL_DELAY_SECONDS
        self._late_rounds = self._late_rounds + 1 if is_late else 0
        waiting, self._waiting = self._waiting, []
        for turn in waiting:
            if not turn.done():
                turn.set_result(None)
