"""The base of every request body, and the kinds of field that bodies share."""

import base64
from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any, ClassVar, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    model_validator,
)
from pydantic.alias_generators import to_camel

from opengameagent_core import SUBTASK_PREFIX
from opengameagent_core.domain.errors import InvalidInput
from opengameagent_core.domain.inputs import ActorKey

M = TypeVar("M", bound=BaseModel)

_MAX_FIELDS = 1000
_INT64: dict[str, Any] = {"format": "int64"}


def _whole_number(value: object) -> object:
    """Godot and Lua write 120 as 120.0. Past 2**53 a float has already lost digits."""
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) <= 2**53
    return int(value) if is_whole else value  # type: ignore[call-overload]


def from_base64(value: object) -> bytes:
    if not isinstance(value, str):
        raise ValueError("should be a base64 string")
    try:
        return base64.b64decode(value.encode().translate(None, b" \r\n"), validate=True)
    except ValueError:
        raise ValueError("is not base64, or has a prefix such as data:") from None


def name_of_at_most(length: int) -> AfterValidator:
    def check(name: str) -> str:
        if not name.strip() or "\0" in name:
            raise ValueError("must not be blank or hold U+0000")
        if len(name.encode("utf-16-le")) > 2 * length:
            raise ValueError(f"should have at most {length} UTF-16 units")
        return name

    return AfterValidator(check)


def _not_a_subtask(actor_id: str) -> str:
    if actor_id.startswith(SUBTASK_PREFIX):
        raise ValueError(f"must not start with {SUBTASK_PREFIX}, which marks a delegated task")
    return actor_id


Whole = BeforeValidator(_whole_number)
AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)

Name = Annotated[str, Field(min_length=1, max_length=512), name_of_at_most(512)]
ActorId = Annotated[Name, AfterValidator(_not_a_subtask)]
Tick = Annotated[int, Field(ge=-(2**63), le=2**63 - 1, json_schema_extra=_INT64), Whole]
Revision = Annotated[int, Field(ge=0, le=2**63 - 1, json_schema_extra=_INT64), Whole]
PageSize = Annotated[int, Field(ge=1, le=256), Whole]
Base64 = Annotated[bytes, PlainValidator(from_base64, json_schema_input_type=str)]
ToolNames = Annotated[list[str], Field(max_length=4096, fail_fast=True)]


class Fields(BaseModel):
    """Names match in any case. For an optional field, null and "" mean that it is absent."""

    # A validator is built at its first use, so that start-up does not wait for those of all routes.
    model_config = ConfigDict(alias_generator=to_camel, strict=True, frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        if len(given) > _MAX_FIELDS:
            raise ValueError(f"has more than {_MAX_FIELDS:,} fields")
        if cls.model_config.get("extra") == "forbid":
            optional = {alias for _, alias, may_be_blank in _spellings(cls) if may_be_blank}
            return {k: v for k, v in given.items() if not (k in optional and v in (None, ""))}
        lowered = {name.lower(): value for name, value in given.items()}
        if len(lowered) < len(given):
            raise ValueError("has two fields whose names differ only in case")
        return {
            alias: lowered[name]
            for name, alias, may_be_blank in _spellings(cls)
            if name in lowered and not (may_be_blank and lowered[name] in (None, ""))
        }


@cache
def _spellings(model: type[Fields]) -> list[tuple[str, str, bool]]:
    """Each field's lower-case and exact name, and whether a blank stands for its absence."""
    return [
        (alias.lower(), alias, not field.is_required() and field.annotation is not Any)
        for name, field in model.model_fields.items()
        for alias in [field.alias or name]
    ]


class Body(Fields):
    """A request. With `extra="forbid"` in its config, names must also match exactly."""

    credential_is_caller: ClassVar[bool] = True
    starts_run: ClassVar[bool] = False

    credential: str | None = Field(
        None, repr=False, description="A pairing credential, in place of a bearer token."
    )

    def targets(self) -> Sequence[tuple[str, str | None]]:
        """Each session and actor that the caller must own. No actor means the whole session."""
        return ()

    @classmethod
    def of(cls, fields: dict[str, Any]) -> Self:
        return validated(cls, fields)


def validated(model: type[M], fields: dict[str, Any]) -> M:
    """Returns the fields as a model, or raises `InvalidInput` that says what is wrong."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        problems = error.errors(include_url=False, include_input=False)[:3]
    # Only the place and the rule are named: a value might be a secret.
    raise InvalidInput(" ".join(_sentence(p["loc"], p["msg"]) for p in problems))


def _sentence(place: tuple[int | str, ...], problem: str) -> str:
    where = ".".join(str(step)[:64] for step in place) or "The body"
    return f"{where}: {problem.removeprefix('Value error, ')}."


class SessionBody(Body):
    session_id: Name

    def targets(self) -> Sequence[tuple[str, str | None]]:
        return [(self.session_id, None)]


class ActorBody(SessionBody):
    actor_id: ActorId

    @property
    def key(self) -> ActorKey:
        return ActorKey(self.session_id, self.actor_id)

    def targets(self) -> Sequence[tuple[str, str | None]]:
        return [(self.session_id, self.actor_id)]


class ListingBody(SessionBody):
    actor_id: ActorId | None = Field(None, description="Without it, every actor of the session.")
    limit: PageSize = 32

    def targets(self) -> Sequence[tuple[str, str | None]]:
        return [(self.session_id, self.actor_id)]
