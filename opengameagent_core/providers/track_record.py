"""How a model's latest requests went."""

import time

from opengameagent_core.domain.errors import ContextOverflow, ProviderError
from opengameagent_core.domain.health import Health

_FAILURES_UNTIL_DOWN = 3
_REST_SECONDS = 30
_TIMER_SLACK_SECONDS = 0.05


class TrackRecord:
    def __init__(self, name: str) -> None:
        self._name = name
        self._has_answered = False
        self._failures = 0
        self._rests_until = 0.0

    def succeeded(self) -> None:
        self._has_answered = True
        self._failures = 0
        self._rests_until = 0

    def failed(self, error: ProviderError) -> None:
        if isinstance(error, ContextOverflow):
            return
        self._failures += 1
        if error.transient and self._failures >= _FAILURES_UNTIL_DOWN:
            self._rests_until = time.monotonic() + _REST_SECONDS

    def cancelled(self, deadline: float) -> None:
        """A timeout is the model's failure. An abort, which comes before the deadline, is not."""
        if time.monotonic() >= deadline - _TIMER_SLACK_SECONDS:
            self.failed(ProviderError("The model timed out.", transient=True))

    def take_turn(self) -> bool:
        """False while the model rests. After a rest, one request finds out for all the others."""
        if not self._rests_until:
            return True
        if time.monotonic() < self._rests_until:
            return False
        self._rests_until = time.monotonic() + _REST_SECONDS
        return True

    def health(self) -> Health:
        """Without the server's words, which may quote a player's prompt."""
        if not self._failures:
            return Health(
                kind="Provider",
                name=self._name,
                state="Ready" if self._has_answered else "Declared",
            )
        return Health(
            kind="Provider",
            name=self._name,
            state="Unavailable" if self._failures >= _FAILURES_UNTIL_DOWN else "Degraded",
            diagnostic_code="provider_error",
            detail=f"Requests that have failed in a row: {self._failures}.",
        )
