"""Work that goes on after a reply."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from opengameagent_core.domain.errors import StoreError
from opengameagent_core.domain.failures import logger, report

T = TypeVar("T")


class Background:
    def __init__(self) -> None:
        self.tasks: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self._ended)
        return task

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self.tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        if isinstance(error, StoreError):
            logger.warning("A store failed: %s", error)
        elif error:
            report("Background work", error)
