"""What a component says of itself."""

from typing import Literal

from opengameagent_core.domain.data import Data


class Health(Data, frozen=True, kw_only=True):
    kind: Literal["Runtime", "Provider", "Mcp", "LocalEndpoint", "Extension", "Other"]
    name: str
    state: Literal["Declared", "Available", "Ready", "Degraded", "Unavailable"]
    required: bool = False
    diagnostic_code: str | None = None
    detail: str | None = None
