"""The base of every frozen value."""

from datetime import UTC, datetime
from typing import Any, TypeAlias, TypeVar

import msgspec

from opengameagent_core.domain.errors import StoreDamaged

T = TypeVar("T")

Json: TypeAlias = Any
"""What JSON can hold: dict, list, str, int, float, bool or None."""


class Data(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    """The base class of plain values.

    A value is stored as JSON without the fields that have their defaults. So changing a default
    changes the storage format.
    """


def now() -> datetime:
    return datetime.now(UTC)


def decode(stored: bytes, shape: type[T], name: str) -> T:
    try:
        return msgspec.json.decode(stored, type=shape)
    except msgspec.MsgspecError as error:
        raise StoreDamaged(f"{name} cannot be read: {error}.") from None
