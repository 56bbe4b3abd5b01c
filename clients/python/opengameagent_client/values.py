"""What the client takes and gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, Literal, TypedDict, TypeVar

Json = Any
T = TypeVar("T")

PASSING_TROUBLES = ("shutting_down", "runtime_capacity", "store_unavailable")


class ServiceError(Exception):
    """The service refused a request, or could not be reached. `status` is the HTTP one, if any."""

    def __init__(
        self,
        message: str,
        *,
        code: str = "unreachable",
        status: int | None = None,
        retry_after_seconds: int | None = None,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.status = status
        self.retry_after_seconds = retry_after_seconds

    @property
    def transient(self) -> bool:
        return self.status in (408, 502, 503, 504) or self.code in (
            "unreachable",
            *PASSING_TROUBLES,
        )


class RunOptions(TypedDict, total=False):
    """The optional fields of a run request."""

    type: str
    input_id: str
    timeline_id: str
    tick: int
    calendar: Json
    metadata: Mapping[str, str]
    content: Sequence[Mapping[str, Json]]
    context: Mapping[str, Json]
    tools: Sequence[str]


@dataclass(frozen=True)
class TextDelta:
    """The next piece of the character's words."""

    text: str


@dataclass(frozen=True)
class AgentEvent:
    """Any other frame of the run, as the service sent it."""

    kind: str
    data: dict[str, Json]


@dataclass(frozen=True)
class Retrying:
    """The run was cut short and the input is sent again. Drop the unfinished text."""

    cause: ServiceError


@dataclass(frozen=True, kw_only=True)
class RunResult:
    input_id: str
    """Send it again to resume a run that failed."""
    status: Literal["Completed", "Duplicate", "Failed", "SessionConflict"]
    error: str | None
    error_code: str | None
    agent: dict[str, Json] | None

    @property
    def text(self) -> str:
        """The character's last words."""
        messages = self.agent["newMessages"] if self.agent else []
        spoken = [message["content"] for message in messages if message["role"] == "Assistant"]
        parts = spoken[-1] if spoken else []
        return "".join(part["text"] for part in parts if part["kind"] == "text")


RunEvent = TextDelta | AgentEvent | Retrying | RunResult


@dataclass(frozen=True, kw_only=True)
class Action:
    """What a character asks the game to do."""

    operation_id: str
    session_id: str
    actor_id: str
    input_id: str
    action: str
    arguments: dict[str, Json]
    timeline_id: str
    tick: int
    calendar: Json = None
    generation_id: str | None = None
    conflict_key: str | None = None
    expected_revision: int | None = None


@dataclass(frozen=True)
class Outcome:
    """The game's answer to an action. The worker turns it into a receipt."""

    status: Literal["committed", "rejected", "failed"]
    result: Json = field(default_factory=dict)
    message: str | None = None
    code: str | None = None
    state_revision: int | None = None
    """The world's revision afterwards. By default, the one that the action expected."""
    context: Mapping[str, Json] | None = None
    """Replaces the input's `context` for the rest of the run."""
    tools: Sequence[str] | None = None
    """Replaces the input's `tools` for the rest of the run."""


@dataclass(frozen=True, kw_only=True)
class Approval:
    approval_id: str
    session_id: str
    actor_id: str
    tool_name: str
    arguments: dict[str, Json]
    risk: str
    status: str
    revision: int
    expires_at: datetime


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    checkpoint_id: str
    created_at: datetime


@dataclass(frozen=True, kw_only=True)
class Credential:
    credential: str = field(repr=False)
    expires_at: datetime


def camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.title() for word in rest)


def to_wire(values: Mapping[str, Json]) -> dict[str, Json]:
    return {camel_case(name): value for name, value in values.items() if value is not None}


def from_wire(kind: type[T], body: Mapping[str, Json]) -> T:
    """Fields that a newer service adds are ignored."""
    values = {}
    for member in fields(kind):  # type: ignore[arg-type]
        value: Json = body.get(camel_case(member.name))
        values[member.name] = datetime.fromisoformat(value) if member.type is datetime else value
    return kind(**values)
