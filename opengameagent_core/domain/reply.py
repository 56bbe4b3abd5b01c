"""An assistant message while it is being written."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import orjson

from opengameagent_core.domain.data import Json, now
from opengameagent_core.domain.errors import GameAgentError, ProviderError
from opengameagent_core.domain.events import ModelEvent, ModelEventKind
from opengameagent_core.domain.json_values import MAX_DEPTH, is_too_deep
from opengameagent_core.domain.messages import (
    Message,
    Part,
    Reasoning,
    StopReason,
    Text,
    ToolCall,
)
from opengameagent_core.domain.usage import Usage

BlockKind = Literal["text", "reasoning", "tool_call"]

# An empty block costs memory too, and each new one is announced with the message so far.
MAX_BLOCKS = 256

_EVENTS: dict[BlockKind, tuple[ModelEventKind, ModelEventKind, ModelEventKind]] = {
    "text": ("TextStarted", "TextDelta", "TextEnded"),
    "reasoning": ("ReasoningStarted", "ReasoningDelta", "ReasoningEnded"),
    "tool_call": ("ToolCallStarted", "ToolCallDelta", "ToolCallEnded"),
}


@dataclass(slots=True)
class Block:
    """One part of the reply. A provider may fill in the named fields at any time."""

    kind: BlockKind
    index: int
    call_id: str | None = None
    name: str | None = None
    signature: str | None = None
    redacted: bool = False
    malformed: str | None = None
    """Why a tool call cannot be run, if the server has said so."""
    pieces: list[str] = field(default_factory=list)


class Reply:
    """An assistant message while it is being written.

    A provider calls `text`, `reasoning`, or `open` and `write`, sets `usage`, and then calls
    `finish`. Each step is reported to `on_event`. An answer over `max_characters` fails.
    """

    def __init__(
        self,
        on_event: Callable[[ModelEvent, Message | None], None] = lambda event, message: None,
        max_characters: int = 1_000_000,
    ) -> None:
        self.model: str | None = None
        self.provider: str | None = None
        self.api: str | None = None
        self.response_model: str | None = None
        self.response_id: str | None = None
        self.raw_stop_reason: str | None = None
        self.stop_reason: StopReason = "Pending"
        self.usage: Usage | None = None
        self.provider_data: Json = None
        self.metadata: dict[str, str] = {}
        """An extension's notes on this answer. They are stored with the message."""
        self.retries = 0
        self.fallbacks = 0
        self.refused = False
        """Set when no server took the request up, so that nothing can have been billed."""
        self.deadline = math.inf
        """The `time.monotonic()` at which the request is cancelled for taking too long."""
        self.draft_of: Reply | None = None
        """For an answer that is held back: the reply that listeners get in its place."""
        self.blocks: list[Block] = []
        self.characters = 0
        self.first_output_at: float | None = None
        self._on_event = on_event
        self._max_characters = max_characters
        self._started = False
        self._timestamp = now()

    @property
    def has_output(self) -> bool:
        """Once it has, the request may be neither retried nor sent to a fallback."""
        return bool(self.blocks) or not (self.usage is None or self.usage.is_empty)

    def is_being_read(self) -> bool:
        """Whether the last thing that listeners got was words, so they have had the first one."""
        if self.draft_of:
            return self.draft_of.is_being_read()
        last = self.blocks[-1] if self.blocks else None
        return bool(last and last.kind == "text" and last.pieces and last.pieces[-1].strip())

    def text(self, delta: str) -> None:
        if delta:
            self.write(self._current("text"), delta)

    def reasoning(self, delta: str) -> None:
        if delta:
            self.write(self._current("reasoning"), delta)

    def retract_text(self, *, keep: bool = True) -> None:
        """Turns the text so far into reasoning, when it turns out to have been thinking.

        Listeners get the end of each text block, and the start of a reasoning block in its place.
        With `keep` False, that block is empty.
        """
        for block in self.blocks:
            if block.kind == "text":
                thought = "".join(block.pieces)
                self.characters -= len(thought)
                block.kind, block.pieces = "reasoning", []
                self._on_event(ModelEvent("TextEnded", None, block.index), self.message())
                self._on_event(ModelEvent("ReasoningStarted", None, block.index), self.message())
                if keep:
                    self.write(block, thought)

    def open(self, kind: BlockKind, call_id: str | None = None, name: str | None = None) -> Block:
        if len(self.blocks) >= MAX_BLOCKS:
            raise ProviderError(f"The model's answer has more than {MAX_BLOCKS} parts.")
        self.first_output_at = self.first_output_at or time.perf_counter()
        self.start()
        block = Block(kind, len(self.blocks), call_id, name)
        self.blocks.append(block)
        event = ModelEvent(_EVENTS[kind][0], None, block.index, call_id, name)
        self._on_event(event, self.message())
        return block

    def write(self, block: Block, delta: str) -> None:
        """Add to a block: words, or for a tool call the JSON text of its arguments."""
        self.characters += len(delta)
        if self.characters > self._max_characters:
            raise ProviderError(f"The model's answer is over {self._max_characters} characters.")
        block.pieces.append(delta)
        event = ModelEvent(_EVENTS[block.kind][1], delta, block.index, block.call_id, block.name)
        self._on_event(event, None)

    def start(self) -> None:
        if not self._started:
            self._started = True
            self._on_event(ModelEvent("Started"), self.message())

    def finish(self, *, cut_by_length: bool = False) -> None:
        """Call this only once the server has said that the answer is over."""
        self.start()
        calls = [block for block in self.blocks if block.kind == "tool_call"]
        seen: set[str | None] = {None, ""}
        for block in calls:
            # Results are matched to calls by ID, and some servers send none or repeat one.
            if block.call_id in seen:
                block.call_id = f"call_{self._timestamp:%H%M%S%f}_{block.index}"
            seen.add(block.call_id)
        self.stop_reason = "Length" if cut_by_length else "ToolUse" if calls else "Stop"
        message = self.message()
        for block in self.blocks:
            event = ModelEvent(_EVENTS[block.kind][2], None, block.index, block.call_id, block.name)
            self._on_event(event, message)

    def check_finished(self) -> None:
        if self.stop_reason == "Pending":
            raise GameAgentError("An extension neither proceeded with a call nor answered it.")

    def take_details(self, other: "Reply") -> None:
        """Copies who wrote another reply and what it cost, but none of its content."""
        self.model, self.provider, self.api = other.model, other.provider, other.api
        self.response_model, self.response_id = other.response_model, other.response_id
        self.raw_stop_reason, self.provider_data = other.raw_stop_reason, other.provider_data
        self.usage, self.refused = other.usage, other.refused

    def fail(self, stop_reason: Literal["Error", "Aborted"]) -> None:
        """Keeps the words so far, and drops the tool calls: half an answer never acts."""
        self.start()
        self.stop_reason = stop_reason
        self.blocks = [block for block in self.blocks if block.kind != "tool_call"]

    def message(self, error: str | None = None) -> Message:
        return Message(
            role="Assistant",
            content=tuple(self._part(block) for block in self.blocks),
            timestamp=self._timestamp,
            metadata=dict(self.metadata),
            model=self.model,
            provider=self.provider,
            api=self.api,
            response_model=self.response_model or self.model,
            response_id=self.response_id,
            raw_stop_reason=self.raw_stop_reason,
            stop_reason=self.stop_reason,
            usage=self.usage or Usage(),
            error=error,
            provider_data=self.provider_data,
        )

    def _current(self, kind: BlockKind) -> Block:
        if self.blocks and self.blocks[-1].kind == kind:
            return self.blocks[-1]
        return self.open(kind)

    def _part(self, block: Block) -> Part:
        text = "".join(block.pieces)
        if block.kind == "text":
            return Text(text, block.signature)
        if block.kind == "reasoning":
            return Reasoning(text, block.signature, block.redacted)
        arguments, malformed = ({}, None) if self.stop_reason == "Pending" else _arguments(text)
        return ToolCall(
            id=block.call_id or "",
            name=block.name or "",
            arguments=arguments,
            thought_signature=block.signature,
            malformed=block.malformed or malformed,
        )


def _arguments(text: str) -> tuple[dict[str, Json], str | None]:
    try:
        value = orjson.loads(text.strip() or "{}")
    except orjson.JSONDecodeError as error:
        return {}, f"The arguments are not valid JSON: {error}."
    if value is None:
        return {}, None
    if not isinstance(value, dict):
        return {}, "The arguments must be a JSON object."
    if is_too_deep(value):
        return {}, f"The arguments are nested more than {MAX_DEPTH} levels deep."
    return value, None
