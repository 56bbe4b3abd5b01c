"""Who an actor is."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from opengameagent_core.domain.errors import ConfigurationError
from opengameagent_core.loop.extension import Extension, Hooks
from opengameagent_core.loop.tools import BaseTool

MAX_TOOLS = 256


@dataclass(frozen=True, kw_only=True, eq=False)
class Character:
    instructions: str = ""
    tools: Sequence[BaseTool] = ()
    extensions: Sequence[Extension] = ()

    def __post_init__(self) -> None:
        check_tools(self.tools)

    @cached_property
    def hooks(self) -> Hooks:
        return Hooks(self.extensions)


def check_tools(tools: Sequence[BaseTool]) -> None:
    if len(tools) > MAX_TOOLS:
        raise ConfigurationError(f"A character has {len(tools)} tools; {MAX_TOOLS} is the most.")
    if len({tool.name for tool in tools}) < len(tools):
        ((name, _),) = Counter(tool.name for tool in tools).most_common(1)
        raise ConfigurationError(f"A character has two tools named {name}.")
