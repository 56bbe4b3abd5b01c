"""The Python client of the OpenGameAgent service."""

from opengameagent_client.blocking import Client
from opengameagent_client.client import AsyncClient
from opengameagent_client.values import (
    Action,
    AgentEvent,
    Approval,
    Checkpoint,
    Credential,
    Outcome,
    Retrying,
    RunEvent,
    RunResult,
    ServiceError,
    TextDelta,
)
from opengameagent_client.worker import OperationLog

__all__ = [
    "Action",
    "AgentEvent",
    "Approval",
    "AsyncClient",
    "Checkpoint",
    "Client",
    "Credential",
    "OperationLog",
    "Outcome",
    "Retrying",
    "RunEvent",
    "RunResult",
    "ServiceError",
    "TextDelta",
]
