"""How IDs and values become columns."""

import hashlib
from typing import TypeVar

import msgspec

from opengameagent_core.domain.errors import StoreDamaged

T = TypeVar("T")


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def to_text(data: bytes) -> str:
    return data.decode(errors="surrogatepass")


def digest(*parts: str) -> bytes:
    """A key of fixed size. The byte between the parts never occurs in UTF-8."""
    return hashlib.sha256(b"\xff".join(map(to_bytes, parts))).digest()


def decode(data: bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise StoreDamaged(f"A stored {kind.__name__} is damaged: {error}") from error
