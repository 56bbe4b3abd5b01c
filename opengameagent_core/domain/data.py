"""The base of every frozen value."""

from datetime import UTC, datetime
from typing import Any, TypeAlias

import msgspec

Json: TypeAlias = Any
"""What JSON can hold: dict, list, str, int, float, bool or None."""


class Data(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    """Stored as JSON without its defaults, so a default is part of the storage format."""


def now() -> datetime:
    return datetime.now(UTC)
