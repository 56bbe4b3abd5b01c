"""Strict reading of JSON that anyone may have written."""

import codecs
import json
from itertools import accumulate
from typing import Any

import orjson

from opengameagent_core.domain.errors import InvalidInput, TooLarge

MAX_DEPTH = 64
MAX_VALUES = 500_000
MAX_CONTAINERS = 100_000

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{},:'))
_SIGNED_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")


class ShapeLimit:
    """Refuses JSON that is too deep or has too many values, piece by piece and without parsing.

    Bytes alone do not bound the cost of parsing: 8 MB of `[],` would take 200 MB as lists.
    """

    def __init__(self) -> None:
        self._depth = 0
        self._values = 0
        self._containers = 0
        self._in_string = 0
        self._open_escape = b""

    def feed(self, piece: bytes) -> None:
        structure = self._outside_strings(piece)
        steps = structure.translate(_SIGNED_STEPS, b",:")
        opened, closed = steps.count(1), steps.count(0xFF)
        if max(accumulate(memoryview(steps).cast("b"), initial=self._depth)) > MAX_DEPTH:
            raise InvalidInput(f"The JSON is nested more than {MAX_DEPTH} levels deep.")
        self._depth += opened - closed
        self._values += len(structure) - closed
        self._containers += opened
        if self._depth < 0:
            raise InvalidInput("The JSON closes a bracket that it never opened.")
        if self._values > MAX_VALUES:
            raise TooLarge(f"The JSON holds more than {MAX_VALUES:,} keys and values.")
        if self._containers > MAX_CONTAINERS:
            raise TooLarge(f"The JSON holds more than {MAX_CONTAINERS:,} lists and objects.")

    def _outside_strings(self, piece: bytes) -> bytes:
        plain = (self._open_escape + piece).replace(b"\\\\", b"").replace(b'\\"', b"")
        self._open_escape = b"\\" if plain.endswith(b"\\") else b""
        stretches = plain.translate(None, _NOT_STRUCTURE).split(b'"')
        outside = b"".join(stretches[self._in_string :: 2])
        self._in_string ^= (len(stretches) - 1) % 2
        return outside


def read_object(text: bytes) -> dict[str, Any]:
    if not isinstance(value := read_value(text, "The body"), dict):
        raise InvalidInput("The body must be one JSON object.")
    return value


def read_value(text: bytes, name: str) -> Any:
    """`text` must have passed a `ShapeLimit`."""
    text = text.removeprefix(codecs.BOM_UTF8)
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise InvalidInput(f"{name} is not valid JSON: {error}.") from None
    # orjson silently keeps the last of two equal keys, and the standard parser accepts NaN
    # and lone surrogates, so it takes both.
    _REPEAT_FINDER.decode(text.decode())
    return value


def _refuse_repeats(pairs: list[tuple[str, object]]) -> None:
    seen = set()
    for key, _ in pairs:
        if key in seen:
            raise InvalidInput(f"The key {key[:64]!r} appears twice in one JSON object.")
        seen.add(key)


_REPEAT_FINDER = json.JSONDecoder(object_pairs_hook=_refuse_repeats)
