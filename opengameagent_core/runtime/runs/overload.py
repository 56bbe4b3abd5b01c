"""Refuses new inputs while the process cannot keep up, so that the accepted ones stay quick."""

import math
from collections.abc import Callable, Hashable
from itertools import islice
from time import monotonic

from opengameagent_core.domain.errors import Busy
from opengameagent_core.domain.stagger import Stagger

MOST_STARTING = 8
SLOW_SECONDS = 0.25
CALM_SECONDS = 2.0
# An older start is not counted, since it may be waiting for an actor that another process holds.
COUNTED_SECONDS = 1.0
INPUTS_AT_ONCE = 32
LONGEST_LINE_SECONDS = 1.5


class OverloadGuard:
    """Watches how long runs take to start, which is long if the process or its store is behind.

    A crowd that arrives at once is only a queue, and is let in. The process is overloaded once
    starts have been slow for `patience_seconds`. From then on a new input is refused whenever
    `MOST_STARTING` runs are starting, so inputs enter as fast as they are served. That ends when
    none has been refused for `CALM_SECONDS`.
    """

    def __init__(self, patience_seconds: float, clock: Callable[[], float] = monotonic) -> None:
        self._patience_seconds = patience_seconds
        self._clock = clock
        self._starting: dict[Hashable, float] = {}
        self._line = Stagger(INPUTS_AT_ONCE, LONGEST_LINE_SECONDS)
        self._slow_since = math.inf
        self._last_slow = self._last_refusal = -math.inf

    async def wait_in_line(self, player: Hashable) -> None:
        """Staggers a crowd's inputs before they are read. The wait counts as a slow start.

        During an overload nobody waits here, so that a refusal comes at once.
        """
        if self._is_refusing(now := self._clock()):
            return
        self._starting[arrival := object()] = now
        try:
            await self._line.wait(player)
            if self._clock() - now >= SLOW_SECONDS:
                self.started(arrival)
        finally:
            self.forget(arrival)

    def admit(self, run: Hashable) -> None:
        """Raises `Busy`, or else counts the run as starting until `started` or `forget`."""
        now = self._clock()
        if not self._starting and now - self._last_slow > CALM_SECONDS:
            self._slow_since = math.inf
        is_behind = now - self._slow_since > self._patience_seconds
        if (is_behind or self._is_refusing(now)) and self._is_full(now):
            self._last_refusal = now
            raise Busy("More inputs are arriving than can be served. Try again shortly.")
        self._starting[run] = now

    def started(self, run: Hashable) -> None:
        """Notes that the store has answered the run for the first time."""
        if (began := self._starting.pop(run, None)) is None:
            return
        if (now := self._clock()) - began >= SLOW_SECONDS:
            self._slow_since, self._last_slow = min(self._slow_since, began), now
        elif self._slow_since < math.inf and not self._is_full(now, older_than=SLOW_SECONDS):
            # A quick start shows that all is well, unless it has only overtaken a slow queue.
            self._slow_since = math.inf

    def forget(self, run: Hashable) -> None:
        """Stops counting a run that has ended, or that waits for some other reason."""
        self._starting.pop(run, None)

    def _is_refusing(self, now: float) -> bool:
        return now - self._last_refusal < CALM_SECONDS

    def _is_full(self, now: float, older_than: float = 0) -> bool:
        """Whether `MOST_STARTING` runs have been starting for at least this many seconds."""
        newest_first = (at for at in reversed(self._starting.values()) if now - at >= older_than)
        began = next(islice(newest_first, MOST_STARTING - 1, None), -math.inf)
        return now - began < COUNTED_SECONDS
