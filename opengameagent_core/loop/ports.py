"""What the loop needs from the layers above it."""

from typing import Protocol

from opengameagent_core.domain.errors import ContextOverflow
from opengameagent_core.domain.provider import ModelRequest
from opengameagent_core.domain.reply import Reply
from opengameagent_core.domain.results import ToolResult
from opengameagent_core.loop.run import Run
from opengameagent_core.loop.tools import Call


class Actions(Protocol):
    def operation_id(self, run: Run, name: str, index: int) -> str: ...

    async def perform(self, call: Call, operation_id: str) -> ToolResult: ...

    async def rejoin(self, call: Call, operation_id: str) -> ToolResult | None:
        """Carries on with an action from before the run was cut. None if it never began."""


class Window(Protocol):
    async def fit(self, run: Run, request: ModelRequest) -> ModelRequest:
        """The request, shortened if need be and with its images loaded."""

    def overflowed(self, run: Run, request: ModelRequest, error: ContextOverflow) -> None:
        """Makes the next `fit` stricter."""

    def answered(self, run: Run, request: ModelRequest, reply: Reply) -> None: ...
