"""What a game file may hold."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveFloat,
    StringConstraints,
    model_validator,
)

from opengameagent_core.loop.tools import Risk
from opengameagent_server.game_file.schemas import checked_schema
from opengameagent_server.mistakes import nearest, spelt_as


def _one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str) and "," not in value else value


def _any_case(choices: Any) -> BeforeValidator:
    return BeforeValidator(lambda word: spelt_as(get_args(choices), str(word)))


def _same_on_every_system(text: str) -> str:
    return text.replace("\r\n", "\n").strip()


Text = Annotated[str, AfterValidator(_same_on_every_system)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Names = Annotated[tuple[Name, ...], BeforeValidator(_one_or_many)]
Ability = Literal["memory", "goals", "plans", "artifacts", "delegation"]
Abilities = tuple[Annotated[Ability, _any_case(Ability)], ...]


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _only_known_keys(cls, table: Any) -> Any:
        """A misspelt `approval` must not pass for an absent one."""
        if not isinstance(table, dict):
            return table
        for key in table:
            if key not in cls.model_fields:
                known = nearest(key, cls.model_fields)
                raise ValueError(f"has no key {key!r}. The nearest is {known!r}")
        return {key: value for key, value in table.items() if value is not None}


class ToolTable(Table):
    description: Annotated[Text, Field(min_length=1)]
    risk: Annotated[Risk, _any_case(Risk)] = "NonIdempotentWrite"
    conflict_key: Name | None = None
    timeout_seconds: PositiveFloat = 120
    approval: bool = False
    parameters: Annotated[dict[str, Any], AfterValidator(checked_schema)] = {
        "type": "object",
        "properties": {},
    }

    @model_validator(mode="after")
    def _fits_its_parameters(self) -> Self:
        # In TOML, a key written below the [parameters] heading lands inside the schema.
        for key in ("risk", "conflict_key", "timeout_seconds", "approval"):
            if key in self.parameters:
                raise ValueError(f"{key!r} is inside 'parameters'. Move it up, to the tool itself")
        arguments = self.parameters.get("properties")
        names = list(arguments) if isinstance(arguments, dict) else []
        if self.conflict_key and self.conflict_key not in names:
            listed = ", ".join(names) or "it has none"
            raise ValueError(f"expected 'conflict_key' to name one of its arguments ({listed})")
        return self


class CharacterTable(Table):
    actors: Annotated[Names, Field(min_length=1)]
    instructions: Text = ""
    tools: Names = ()
    abilities: Annotated[Abilities, BeforeValidator(_one_or_many)] = ()


class Game(Table):
    instructions: Text = ""
    characters: tuple[CharacterTable, ...] = ()
    tools: dict[str, ToolTable] = {}
