"""What kind of value each key takes, read from the settings' annotations."""

from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel


class Index(str):
    """A number in a variable's name. Among free-form JSON, it alone marks a list's item."""


def plain(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")


def field_named(name: str, section: type[BaseModel]) -> str | None:
    return next((field for field in section.model_fields if plain(field) == plain(name)), None)


def is_section(kind: Any) -> bool:
    return get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, BaseModel)


def holds_keys(kind: Any) -> bool:
    return kind is Any or is_section(kind) or get_origin(kind) in (dict, tuple)


def child_kind(kind: Any, name: str) -> Any:
    if is_section(kind) and name in kind.model_fields:
        return _bare(kind.model_fields[name].annotation)
    if get_origin(kind) is dict:
        return _bare(get_args(kind)[1])
    if get_origin(kind) is tuple:
        return _bare(get_args(kind)[0])
    return Any


def with_lists(value: Any, kind: Any) -> Any:
    """Turns the numbered keys that stand for a list's items into a list."""
    if not isinstance(value, dict):
        return value
    items = {name: with_lists(item, child_kind(kind, name)) for name, item in value.items()}
    numbered = "0" in items and all(isinstance(name, Index) for name in items)
    if get_origin(kind) is tuple or (kind is Any and numbered):
        return [items[index] for index in sorted(items, key=int)]
    return items


def _bare(kind: Any) -> Any:
    """The type without its constraints and its `| None`."""
    while get_origin(kind) in (Annotated, Union, UnionType):
        kind = next(member for member in get_args(kind) if member is not NoneType)
    return kind
