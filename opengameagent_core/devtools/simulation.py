"""A fake model, tools and game, with the delays and failures that you choose."""

import asyncio
import random
from dataclasses import dataclass

from opengameagent_core.domain.errors import ConfigurationError, ProviderError
from opengameagent_core.domain.inputs import GameInput
from opengameagent_core.domain.operations import Action
from opengameagent_core.domain.provider import ModelRequest, Provider
from opengameagent_core.domain.reply import Reply
from opengameagent_core.domain.results import ToolError
from opengameagent_core.domain.usage import Cost, Usage
from opengameagent_core.loop.tools import ActionTool, Call, Tool
from opengameagent_core.runtime.builder import RuntimeBuilder

_WORDS = 64
_USAGE = Usage(input_tokens=100, output_tokens=_WORDS, cost=Cost())
_NUMBERED = {"type": "object", "properties": {"number": {"type": "integer"}}}


@dataclass(frozen=True, kw_only=True, slots=True)
class Simulation:
    """Each run makes its `tools` calls and then its `actions` in one turn, and says 64 words.

    Which runs and calls fail depends on `seed` and their numbers alone, not on their order.
    """

    actors: int = 32
    tools: int = 0
    actions: int = 0
    model_ms: float = 0
    tool_ms: float = 0
    game_ms: float = 0
    model_failure_rate: float = 0
    tool_failure_rate: float = 0
    lost_receipt_rate: float = 0
    seed: int = 0

    def __post_init__(self) -> None:
        if self.actors < 1:
            raise ConfigurationError("A simulation needs at least one actor.")
        # Else a threshold would pass on failures and delays that never happened.
        if not self.tools and (self.tool_ms or self.tool_failure_rate):
            raise ConfigurationError("A tool's delay or failure rate needs `tools` above 0.")
        if not self.actions and (self.game_ms or self.lost_receipt_rate):
            raise ConfigurationError("The game's delay or lost receipts need `actions` above 0.")

    def builder(self, provider: Provider | None = None) -> RuntimeBuilder:
        """`provider` stands in for the fake model, and chooses its own calls."""
        if provider and (self.model_ms or self.model_failure_rate):
            raise ConfigurationError("Only the fake model takes a delay or a failure rate.")
        look = Tool(name="look", description="Look around.", parameters=_NUMBERED, run=self._look)
        act = ActionTool(name="act", description="Act.", parameters=_NUMBERED, handler=self._act)
        offered = [tool for tool, calls in ((look, self.tools), (act, self.actions)) if calls]
        builder = RuntimeBuilder(provider or _FakeModel(self))
        return builder.instructions("You keep the village gate.").tools(*offered)

    def input(self, number: int) -> GameInput:
        return GameInput(
            session_id="bench",
            actor_id=f"actor-{number % self.actors}",
            input_id=f"input-{number}",
            payload={"text": "What news from the road?"},
        )

    async def _look(self, call: Call) -> str:
        await _pause(self.tool_ms)
        if _happens(self.tool_failure_rate, self.seed, call.run.input.input_id, call.index):
            raise ToolError("An injected failure.", "Transient")
        return "Nothing stirs."

    async def _act(self, action: Action) -> None:
        await _pause(self.game_ms)
        if _happens(self.lost_receipt_rate, self.seed, action.input_id, action.arguments):
            raise asyncio.CancelledError  # As a game that dies: no answer, and nothing logged.


class _FakeModel(Provider):
    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation

    async def complete(self, request: ModelRequest, reply: Reply) -> None:
        plan = self._simulation
        reply.provider = reply.model = "fake"
        await _pause(plan.model_ms)
        is_summary = request.max_output_tokens is not None
        is_first = not is_summary and request.recent[-1].role == "User"
        if is_first and _happens(plan.model_failure_rate, plan.seed, request.input.input_id):
            raise ProviderError("An injected failure.")
        names = ["look"] * plan.tools + ["act"] * plan.actions if is_first else []
        for number, name in enumerate(names):
            reply.write(reply.open("tool_call", name=name), f'{{"number":{number}}}')
        for _ in range(0 if names else _WORDS):
            reply.text(" word")
        reply.usage = _USAGE
        reply.finish()


def _happens(rate: float, *occasion: object) -> bool:
    return rate > 0 and random.Random(repr(occasion)).random() < rate


async def _pause(milliseconds: float) -> None:
    if milliseconds:
        await asyncio.sleep(milliseconds / 1000)
