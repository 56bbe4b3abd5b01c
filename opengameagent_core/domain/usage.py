"""Tokens and money. Amounts are decimal dollars, so that sums do not drift."""

from decimal import Decimal
from typing import Literal

from opengameagent_core.domain.data import Data

Cause = Literal["Assistant", "Tool", "Compaction", "Transcription", "Speech", "Moderation"]

_ZERO = Decimal(0)


class Cost(Data, frozen=True, kw_only=True):
    """A known cost in dollars. The items are zero where a provider reports only the total."""

    input: Decimal = _ZERO
    output: Decimal = _ZERO
    cache_read: Decimal = _ZERO
    cache_write: Decimal = _ZERO
    total: Decimal = _ZERO

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            input=self.input + other.input,
            output=self.output + other.output,
            cache_read=self.cache_read + other.cache_read,
            cache_write=self.cache_write + other.cache_write,
            total=self.total + other.total,
        )


class Usage(Data, frozen=True, kw_only=True):
    """The tokens and money that one or more model requests took.

    `input_tokens` leaves out the cached ones. Reasoning tokens are part of `output_tokens`, and
    one-hour cache writes are part of `cache_write_tokens`. `cost` is None when it is unknown, which
    is never the same as free.
    """

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int | None = None
    cache_write_one_hour_tokens: int | None = None
    cost: Cost | None = None
    audio_milliseconds: int = 0
    """The length of the audio that was transcribed."""
    spoken_characters: int = 0
    """The length of the text that was turned into speech."""

    @property
    def prompt_tokens(self) -> int:
        """The tokens of the prompt, whether they were cached or not."""
        return self.input_tokens + self.cache_read_tokens + self.cache_write_tokens

    @property
    def total_tokens(self) -> int:
        """The tokens of the prompt and of the answer together."""
        return self.prompt_tokens + self.output_tokens

    @property
    def is_empty(self) -> bool:
        """Whether nothing at all was used."""
        amounts = (self.total_tokens, self.audio_milliseconds, self.spoken_characters)
        return self.cost is None and not any(amounts)

    def __add__(self, other: "Usage") -> "Usage":
        # A request that used nothing must not make the sum's cost unknown.
        if self.is_empty or other.is_empty:
            return other if self.is_empty else self
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cache_read_tokens=self.cache_read_tokens + other.cache_read_tokens,
            cache_write_tokens=self.cache_write_tokens + other.cache_write_tokens,
            reasoning_tokens=_add(self.reasoning_tokens, other.reasoning_tokens),
            cache_write_one_hour_tokens=_add(
                self.cache_write_one_hour_tokens, other.cache_write_one_hour_tokens
            ),
            cost=self.cost + other.cost if self.cost and other.cost else None,
            audio_milliseconds=self.audio_milliseconds + other.audio_milliseconds,
            spoken_characters=self.spoken_characters + other.spoken_characters,
        )


class UsageRecord(Data, frozen=True, kw_only=True):
    record_id: str
    cause: Cause
    run_id: str
    input_id: str
    usage: Usage
    is_partial: bool = False
    """Whether the request took more than `usage` says, as one does that was stopped half-way."""


def _add(first: int | None, second: int | None) -> int | None:
    return None if first is None and second is None else (first or 0) + (second or 0)
