"""Tools made from typed Python functions."""

import inspect
from collections.abc import Callable
from typing import Any, TypedDict, Unpack, get_type_hints, overload

import orjson
import pydantic
from pydantic.json_schema import GenerateJsonSchema

from opengameagent_core.domain.data import Json
from opengameagent_core.domain.operations import Action
from opengameagent_core.domain.results import ToolError
from opengameagent_core.loop.tools import ActionTool, Call, Risk, Tool

Function = Callable[..., Any]


class ToolOptions(TypedDict, total=False):
    name: str
    description: str
    risk: Risk
    conflict_key: str
    timeout_seconds: float
    approval: bool
    polling: bool


class ActionOptions(ToolOptions, total=False):
    recover: Callable[[Action], Json]


@overload
def action(function: Function, /) -> ActionTool: ...
@overload
def action(**options: Unpack[ActionOptions]) -> Callable[[Function], ActionTool]: ...
def action(function: Function | None = None, /, **options: Any) -> Any:
    """Makes a function the game's handler of a journaled action.

    Its docstring and typed parameters describe it to the model. One of type `Action` gets that.
    """

    def make(function: Function) -> ActionTool:
        typed = _Typed(function, Action)
        return ActionTool(handler=typed.call, **typed.description() | options)

    return make(function) if function else make


@overload
def tool(function: Function, /) -> Tool: ...
@overload
def tool(**options: Unpack[ToolOptions]) -> Callable[[Function], Tool]: ...
def tool(function: Function | None = None, /, **options: Any) -> Any:
    """Makes a function a tool with no journal, read-only unless `risk` says otherwise.

    Its docstring and typed parameters describe it to the model. One of type `Call` gets that.
    """

    def make(function: Function) -> Tool:
        typed = _Typed(function, Call)
        return Tool(run=typed.call, **typed.description() | options)

    return make(function) if function else make


class _WithoutTitles(GenerateJsonSchema):
    """Titles repeat the names, and cost tokens in every request."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


class _Typed:
    def __init__(self, function: Function, injected: type) -> None:
        self._function = function
        hints = get_type_hints(function, include_extras=True)
        parameters = inspect.signature(function).parameters.values()
        self._injected = [p.name for p in parameters if hints.get(p.name) is injected]
        fields: dict[str, Any] = {
            p.name: (hints.get(p.name, Any), ... if p.default is p.empty else p.default)
            for p in parameters
            if p.name not in self._injected
        }
        config = pydantic.ConfigDict(extra="forbid", protected_namespaces=())
        self._model = pydantic.create_model(function.__name__, __config__=config, **fields)

    def description(self) -> dict[str, Any]:
        schema = self._model.model_json_schema(schema_generator=_WithoutTitles)
        schema.pop("title", None)
        return {
            "name": self._function.__name__,
            "description": inspect.getdoc(self._function) or "",
            "parameters": schema,
            "validate": self._convert,
        }

    def call(self, source: Action | Call) -> Any:
        injected = dict.fromkeys(self._injected, source)
        return self._function(**self._convert(source.arguments), **injected)

    def _convert(self, arguments: dict[str, Json]) -> dict[str, Any]:
        try:
            return dict(self._model.model_validate_json(orjson.dumps(arguments)))
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))
            message = f"Invalid arguments at {where}: {first['msg']}"
            raise ToolError(message, "InvalidArguments") from None
