"""Instructions that a character is given only when they apply."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from opengameagent_core import ConfigurationError, Extension, Run

MAX_SELECTED = 16


@dataclass(frozen=True, kw_only=True, slots=True)
class Skill:
    name: str
    description: str = ""
    instructions: str
    input_types: tuple[str, ...] = ()
    """With none, it applies to every input."""
    tool_names: tuple[str, ...] = ()
    """It applies only while all of these are offered. It never adds one."""
    priority: int = 0

    def applies_to(self, run: Run) -> bool:
        fits_input = not self.input_types or run.input.type in self.input_types
        return fits_input and all(name in run.tools for name in self.tool_names)


class Skills(Extension):
    """`budget` is the most characters of skills in one request."""

    name = "skills"

    def __init__(self, skills: Iterable[Skill], *, budget: int = 65_536) -> None:
        ordered = sorted(skills, key=lambda skill: (-skill.priority, skill.name))
        self._skills = [(skill, _text_of(skill)) for skill in ordered]
        self._budget = budget
        for name, count in Counter(skill.name for skill in ordered).most_common(1):
            if count > 1:
                raise ConfigurationError(f"Two skills are named {name}.")
        for skill, text in self._skills:
            if len(text) > budget:
                raise ConfigurationError(
                    f"The skill {skill.name} has {len(text):,} characters, and so never fits the "
                    f"budget of {budget:,}."
                )

    async def instructions(self, run: Run) -> str:
        selected: list[str] = []
        room = self._budget
        for skill, text in self._skills:
            if len(selected) < MAX_SELECTED and len(text) <= room and skill.applies_to(run):
                selected.append(text)
                room -= len(text)
        return "\n\n".join(selected)


def _text_of(skill: Skill) -> str:
    lines = [f"## Skill: {skill.name}", skill.description, skill.instructions]
    return "\n".join(filter(None, lines))
