"""Messages and their parts."""

from datetime import datetime
from typing import Literal

import msgspec

from opengameagent_core.domain.data import Data, Json, now
from opengameagent_core.domain.usage import Usage

Role = Literal["User", "Assistant", "Tool", "Custom"]
StopReason = Literal["Pending", "Stop", "ToolUse", "Length", "Error", "Aborted"]
Audience = Literal["internal", "owner", "public", "recipient"]

# Metadata keys that only a message appended by the host may carry.
AUDIENCE_KEY = "opengameagent.audience"
RECIPIENT_KEY = "opengameagent.recipient"

# Marks a message that a provider refused. It stays in the transcript, but no model is sent it.
WITHHELD_KEY = "opengameagent.withheld"

# Metadata keys of an observation.
EVENT_ID_KEY = "game.event_id"
IMPORTANCE_KEY = "game.importance"
UNREAD_KEY = "opengameagent.unread"

# Custom roles of the messages that the runtime itself writes for the model.
POLICY_ROLE = "agent_policy"
RECEIPT_ROLE = "action_receipt"
SUMMARY_ROLE = "transcript_summary"
OBSERVATION_ROLE = "observation"
RUNTIME_ROLES = frozenset({POLICY_ROLE, RECEIPT_ROLE, SUMMARY_ROLE})


class Text(Data, frozen=True, tag_field="kind", tag="text"):
    """Words in a message. `signature` is a token that some providers want back with them."""

    text: str
    signature: str | None = None


class Reasoning(Data, frozen=True, tag_field="kind", tag="reasoning"):
    text: str
    signature: str | None = None
    redacted: bool = False


class JsonPart(Data, frozen=True, tag_field="kind", tag="json"):
    """A JSON value in a message, such as an input's payload or an action's receipt."""

    data: Json


class Resource(Data, frozen=True, tag_field="kind", tag="resource"):
    """A reference to something by its `uri` and `media_type`. It is named to the model, never
    fetched.
    """

    uri: str
    media_type: str
    name: str | None = None


class Attachment(Data, frozen=True, kw_only=True):
    attachment_id: str
    media_type: str
    bytes: int
    width: int
    height: int
    name: str | None = None


class Image(Data, frozen=True, tag_field="kind", tag="image"):
    attachment: Attachment


class ToolCall(Data, frozen=True, kw_only=True, tag_field="kind", tag="tool_call"):
    id: str
    name: str
    arguments: dict[str, Json]
    thought_signature: str | None = None
    malformed: str | None = None
    """Why the model's arguments could not be read. Such a call never runs."""


Part = Text | Reasoning | JsonPart | Resource | Image | ToolCall


class Message(Data, frozen=True, kw_only=True):
    """One entry in an actor's transcript.

    Attributes:
        role: `User` for the game, `Assistant` for the character, `Tool` for a call's result, or
            `Custom` for a note, whose kind is `custom_role`.
        content: The parts of the message, in order.
        metadata: Labels that are stored with the message and never sent to a model.
        tool_call_id: For a result, the call that it answers.
        stop_reason: For an answer, why the model stopped.
        usage: For an answer, the tokens and money that it took.
    """

    role: Role
    content: tuple[Part, ...] = ()
    timestamp: datetime = msgspec.field(default_factory=now)
    custom_role: str | None = None
    metadata: dict[str, str] = msgspec.field(default_factory=dict)

    tool_call_id: str | None = None
    tool_name: str | None = None
    is_error: bool = False
    details: Json = None

    model: str | None = None
    provider: str | None = None
    api: str | None = None
    response_model: str | None = None
    response_id: str | None = None
    raw_stop_reason: str | None = None
    stop_reason: StopReason | None = None
    usage: Usage | None = None
    error: str | None = None
    provider_data: Json = None
    """What the provider that wrote this message wants back with it. Shown to nobody."""

    @property
    def text(self) -> str:
        """The message's text parts, joined together."""
        return "".join(part.text for part in self.content if isinstance(part, Text))

    @property
    def tool_calls(self) -> list[ToolCall]:
        """The tool calls in the message, in order."""
        return [part for part in self.content if isinstance(part, ToolCall)]

    @property
    def attachments(self) -> list[Attachment]:
        """The images in the message, in order."""
        return [part.attachment for part in self.content if isinstance(part, Image)]

    @property
    def is_observation(self) -> bool:
        """Whether the actor saw or overheard this. A host may use the same role for its notes."""
        return self.custom_role == OBSERVATION_ROLE and EVENT_ID_KEY in self.metadata

    @property
    def is_unread(self) -> bool:
        """Whether it is an observation that the actor was too far behind to read."""
        return self.custom_role == OBSERVATION_ROLE and UNREAD_KEY in self.metadata

    @property
    def reaches_model(self) -> bool:
        """Whether later prompts hold it. A failed, empty or withheld message is left out."""
        if WITHHELD_KEY in self.metadata:
            return False
        if self.role != "Assistant":
            return not self.is_unread
        return self.stop_reason != "Error" and bool(self.text.strip() or self.tool_calls)
