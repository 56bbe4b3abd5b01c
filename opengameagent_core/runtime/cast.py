"""Which character each actor plays."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property

from opengameagent_core.domain.errors import NotFound
from opengameagent_core.loop.character import Character
from opengameagent_core.loop.extension import Extension


@dataclass(frozen=True)
class Cast:
    shared: Character = field(default_factory=Character)
    roles: Sequence[tuple[Sequence[str], Character]] = ()
    last: Sequence[Extension] = ()
    refuses_unknown: bool = False

    def with_last(self, extensions: Sequence[Extension]) -> "Cast":
        return replace(self, last=extensions)

    def character_of(self, actor_id: str, override: Character | None = None) -> Character:
        """The first role with a matching pattern wins. Overrides still get approvals and quotas."""
        if override:
            own = [extension for extension in override.extensions if extension not in self.last]
            return replace(override, extensions=[*own, *self.last])
        for pattern, character in self._by_pattern:
            if actor_id == pattern or fnmatchcase(actor_id, pattern):
                return character
        if self.refuses_unknown:
            raise NotFound(
                f"No character matches the actorId {actor_id!r}. Check its spelling and its case.",
                code="actor_unknown",
            )
        return self._unlisted

    @cached_property
    def extensions(self) -> list[Extension]:
        characters = [self._unlisted, *(character for _, character in self._whole_roles)]
        return list(dict.fromkeys(e for character in characters for e in character.extensions))

    @cached_property
    def _whole_roles(self) -> list[tuple[Sequence[str], Character]]:
        return [(patterns, self._whole(character)) for patterns, character in self.roles]

    @cached_property
    def _by_pattern(self) -> list[tuple[str, Character]]:
        return [(pattern, role) for patterns, role in self._whole_roles for pattern in patterns]

    @cached_property
    def _unlisted(self) -> Character:
        return self._whole(Character())

    def _whole(self, own: Character) -> Character:
        return replace(
            own,
            locale=own.locale or self.shared.locale,
            summary_route=own.summary_route or self.shared.summary_route,
            instructions="\n\n".join(filter(None, [self.shared.instructions, own.instructions])),
            tools=[*self.shared.tools, *own.tools],
            extensions=[*self.shared.extensions, *own.extensions, *self.last],
        )
