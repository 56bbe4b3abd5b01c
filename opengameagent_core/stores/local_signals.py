"""Wake-ups within one process. A shared backend adds its own way to reach the others."""

import logging
from collections.abc import Callable

logger = logging.getLogger(__name__)


class LocalSignals:
    def __init__(self) -> None:
        self._listeners: dict[str, dict[object, Callable[[str], None]]] = {}

    async def publish(self, topic: str, note: str = "") -> None:
        self.deliver(topic, note)

    def deliver(self, topic: str, note: str) -> None:
        """Calls this process's listeners. One that raises does not stop the others."""
        for callback in list(self._listeners.get(topic, {}).values()):
            try:
                callback(note)
            except Exception:
                logger.exception("A signal listener failed.")

    def listen(self, topic: str, callback: Callable[[str], None]) -> Callable[[], None]:
        token = object()
        self._listeners.setdefault(topic, {})[token] = callback

        def stop() -> None:
            listeners = self._listeners.get(topic, {})
            if listeners.pop(token, None) is not None and not listeners:
                del self._listeners[topic]

        return stop
