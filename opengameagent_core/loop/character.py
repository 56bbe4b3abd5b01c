"""Who an actor is."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from opengameagent_core.domain.errors import ConfigurationError, InvalidInput
from opengameagent_core.domain.locales import normalized_locale
from opengameagent_core.loop.extension import Extension, Hooks
from opengameagent_core.loop.tools import BaseTool

MAX_TOOLS = 256


@dataclass(frozen=True, kw_only=True, eq=False)
class Character:
    """What an actor is told, what it can do, and how it presents itself.

    Attributes:
        instructions: Who the character is and how it should behave.
        tools: The tools that the model may call.
        extensions: The abilities and policies that take part in its runs.
        name: What it is called in prompts and scenes. Without one, its actor ID is used.
        aliases: Other words by which a line may address it, such as "blacksmith".
        greeting: The line that it opens with. The game shows it, and the model reads it as
            the character's first line.
        route: The `Router` route that answers for it, unless the input's type has its own.
        locale: The language that it answers in, such as `fr`. An input's `locale` overrides it.
        summary_route: The `Router` route that sums up its old talk. By default it is the route
            that answers.
    """

    instructions: str = ""
    tools: Sequence[BaseTool] = ()
    extensions: Sequence[Extension] = ()
    name: str | None = None
    aliases: Sequence[str] = ()
    greeting: str | None = None
    route: str | None = None
    locale: str | None = None
    summary_route: str | None = None
    frames: frozenset[str] = frozenset()
    """The kinds of frame that the present run asks for. The runtime fills it in."""

    def __post_init__(self) -> None:
        check_tools(self.tools)
        if isinstance(self.aliases, str):
            raise ConfigurationError("A character's aliases must be a list of names.")
        if self.locale:
            try:
                object.__setattr__(self, "locale", normalized_locale(self.locale))
            except ValueError as error:
                raise ConfigurationError(f"The locale {self.locale!r}: {error}.") from None

    @cached_property
    def hooks(self) -> Hooks:
        return _hooks_of(self.extensions, self.frames)

    def sending(self, kinds: Sequence[str]) -> "Character":
        """This character, with the extensions that send these kinds of frame switched on."""
        for kind in kinds:
            if not any(kind in extension.frames for extension in self.extensions):
                raise InvalidInput(f"Nothing is set up to send {kind!r} frames for this actor.")
        return replace(self, frames=frozenset(kinds))


def with_first(character: Character, extensions: Sequence[Extension]) -> Character:
    """Puts one run's extensions before the character's own, whose hooks are already known."""
    extended = replace(character, extensions=[*extensions, *character.extensions])
    hooks = vars(extended)["hooks"] = _hooks_of(extensions, character.frames)
    hooks.extend(character.hooks)
    return extended


def _hooks_of(extensions: Sequence[Extension], frames: frozenset[str]) -> Hooks:
    return Hooks([e for e in extensions if not e.frames or {*e.frames} & frames])


def check_tools(tools: Sequence[BaseTool]) -> None:
    if len(tools) > MAX_TOOLS:
        raise ConfigurationError(f"A character has {len(tools)} tools; {MAX_TOOLS} is the most.")
    if len({tool.name for tool in tools}) < len(tools):
        ((name, _),) = Counter(tool.name for tool in tools).most_common(1)
        raise ConfigurationError(f"A character has two tools named {name}.")
