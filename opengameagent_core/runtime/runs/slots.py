"""The limit on concurrent runs, which ordinary runs, barks and sub-tasks share."""

import asyncio
from weakref import WeakKeyDictionary

from opengameagent_core.domain.fair_queue import FairQueue
from opengameagent_core.domain.limits import Limits
from opengameagent_core.domain.stagger import Stagger
from opengameagent_core.loop.run import Run
from opengameagent_core.loop.slot import RunSlot

STARTS_AT_ONCE = 64


class Slots:
    """Hands out the `Limits.concurrent_runs` slots of one runtime, fairly among players."""

    def __init__(self, limits: Limits) -> None:
        self.count = limits.concurrent_runs
        self._watched: WeakKeyDictionary[Run, asyncio.Future[None]] = WeakKeyDictionary()
        self._all = FairQueue(limits.concurrent_runs, "a free slot to run in")
        # Background tasks may take half of the slots, so that new inputs still find one.
        self._for_background = FairQueue(max(1, limits.concurrent_runs // 2))
        self._starts = Stagger(STARTS_AT_ONCE)
        self._queue_seconds = limits.queue_seconds

    @property
    def is_full(self) -> bool:
        return self._all.is_full

    def watch(self, run: Run) -> asyncio.Future[None]:
        """Returns a future that is done once `take` has given the run its first slot."""
        return self._watched.setdefault(run, asyncio.get_running_loop().create_future())

    async def take(self, run: Run) -> None:
        """Waits for the run's first slot. However the run ends, `run.park()` must free it."""
        queues = [self._for_background, self._all] if _is_background_task(run) else [self._all]
        run.slot = RunSlot(queues, player_of(run))
        if run.parent and run.parent_waits:
            run.parent.park()  # Otherwise the two would deadlock at capacity.
        # A sub-task has no deadline, since it is part of a run that was accepted.
        await run.slot.take(None if run.parent else self._queue_seconds)
        if self._watched and (taken := self._watched.pop(run, None)):
            taken.set_result(None)
        await self._starts.wait(player_of(run))


def player_of(run: Run) -> str:
    """Whose turn a run takes in a queue. The backend's runs take turns by session."""
    return run.subject or run.input.session_id


def _is_background_task(run: Run) -> bool:
    return run.parent is not None and (not run.parent_waits or _is_background_task(run.parent))
