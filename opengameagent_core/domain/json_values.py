"""Checks on the JSON that games, models and tools hand over."""

import orjson

from opengameagent_core.domain.data import Json
from opengameagent_core.domain.errors import InvalidInput, TooLarge

MAX_DEPTH = 64
MAX_CHARACTERS = 1_000_000

_NESTING = (dict, list)


def is_too_deep(value: Json, depth: int = MAX_DEPTH) -> bool:
    level = [value] if isinstance(value, _NESTING) else []
    for _ in range(depth):
        level = [
            child
            for item in level
            for child in (item.values() if isinstance(item, dict) else item)
            if isinstance(child, _NESTING)
        ]
        if not level:
            return False
    return True


def checked_json(value: Json, name: str, max_characters: int = MAX_CHARACTERS) -> Json:
    """A private copy of `value` as it will read back from a store."""
    try:
        encoded = orjson.dumps(value)
    except TypeError as error:
        raise InvalidInput(f"{name} cannot be written as JSON: {error}.") from None
    if len(encoded) > max_characters and len(encoded.decode()) > max_characters:
        raise TooLarge(f"{name} is over {max_characters:,} characters of JSON.")
    copy = orjson.loads(encoded)
    if encoded.count(b"[") + encoded.count(b"{") > MAX_DEPTH and is_too_deep(copy):
        raise InvalidInput(f"{name} is nested more than {MAX_DEPTH} levels deep.")
    return copy


def canonical(value: Json) -> bytes:
    """The same bytes for equal values: keys are sorted, and 1.0 is 1."""
    return orjson.dumps(_whole_numbers(value), option=orjson.OPT_SORT_KEYS)


def _whole_numbers(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _whole_numbers(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_whole_numbers(item) for item in value]
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
        return int(value)
    return value
