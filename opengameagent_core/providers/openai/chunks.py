"""The fields of a chunk that matter. Any of them may be missing or null."""

from typing import Any

from msgspec import Struct

from opengameagent_core.domain.usage import Cost, Usage
from opengameagent_core.providers.decoder import Count
from opengameagent_core.providers.pricing import dollars

_TICKS_PER_DOLLAR = 10**10


class TokenDetails(Struct):
    cached_tokens: Count = None
    cache_write_tokens: Count = None
    reasoning_tokens: Count = None


class CostDetails(Struct):
    total_cost: float | None = None
    upstream_inference_cost: float | None = None


class ReportedUsage(Struct):
    prompt_tokens: Count = None
    completion_tokens: Count = None
    total_tokens: Count = None
    prompt_tokens_details: TokenDetails | None = None
    completion_tokens_details: TokenDetails | None = None
    cached_tokens: Count = None
    prompt_cache_hit_tokens: Count = None
    cache_creation_input_tokens: Count = None
    reasoning_tokens: Count = None
    cost: float | CostDetails | None = None
    cost_details: CostDetails | None = None
    is_byok: bool | None = None
    estimated_cost: float | None = None
    cost_in_usd_ticks: int | None = None

    def usage(self) -> Usage:
        prompt, output = self.prompt_tokens or 0, self.completion_tokens or 0
        details = self.prompt_tokens_details or TokenDetails()
        read = details.cached_tokens or self.prompt_cache_hit_tokens or self.cached_tokens or 0
        written = details.cache_write_tokens or self.cache_creation_input_tokens or 0
        reasoning = (self.completion_tokens_details or TokenDetails()).reasoning_tokens
        reasoning = self.reasoning_tokens if reasoning is None else reasoning
        # Only the total shows that a server counts reasoning on top of the completion.
        if self.prompt_tokens and (unlisted := (self.total_tokens or 0) - prompt - output) > 0:
            output += unlisted
            reasoning = reasoning or unlisted
        return Usage(
            input_tokens=max(0, prompt - read - written),
            output_tokens=output,
            cache_read_tokens=read,
            cache_write_tokens=written,
            reasoning_tokens=reasoning,
            cost=self._cost(),
        )

    def _cost(self) -> Cost | None:
        stated = self.cost.total_cost if isinstance(self.cost, CostDetails) else self.cost
        stated = self.estimated_cost if stated is None else stated
        if stated is not None:
            total = dollars(stated)
        elif self.cost_in_usd_ticks is not None:
            total = dollars(self.cost_in_usd_ticks) / _TICKS_PER_DOLLAR
        else:
            return None
        if self.is_byok and self.cost_details:
            # With the caller's own upstream key, `cost` is the router's fee alone.
            total += dollars(self.cost_details.upstream_inference_cost or 0)
        return Cost(total=total) if total.is_finite() and total >= 0 else None


class Function(Struct):
    name: str | None = None
    arguments: Any = None


class Signature(Struct):
    thought_signature: str | None = None


class ExtraContent(Struct):
    google: Signature | None = None


class CallDelta(Struct):
    index: int | None = None
    id: str | int | None = None
    function: Function | None = None
    extra_content: ExtraContent | None = None


class ContentPart(Struct):
    text: str | None = None
    thinking: "str | list[ContentPart] | None" = None


# A chunk comes for each word and is never part of a cycle, so the collector need not track it.
class Delta(Struct, gc=False):
    content: str | list[ContentPart] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    reasoning_text: str | None = None
    reasoning_details: list[dict[str, Any]] | None = None
    tool_calls: list[CallDelta] | None = None
    function_call: Function | None = None


class Choice(Struct, gc=False):
    index: int | None = None
    delta: Delta | None = None
    message: Delta | None = None
    finish_reason: str | None = None
    usage: ReportedUsage | None = None
    error: Any = None


class Envelope(Struct):
    usage: ReportedUsage | None = None
    error: Any = None


class Chunk(Struct, gc=False):
    id: str | int | None = None
    object: str | None = None
    model: str | None = None
    choices: list[Choice] | None = None
    usage: ReportedUsage | None = None
    x_groq: Envelope | None = None
    error: Any = None
