"""Changes to a request that some servers demand and others would refuse.

None is made until a server's error asks for it. A lasting one that works is then always made.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import orjson

from opengameagent_core.domain.data import Json

Pieces = list[bytes | bytearray | memoryview]
"""Parts of a JSON array's items, each item followed by a comma."""


@dataclass(frozen=True)
class Repair:
    complaint: str
    """A pattern that the server's error matches."""
    options: Callable[[dict[str, Json]], object] | None = None
    messages: Callable[[list[Json]], object] | None = None
    lasting: bool = True

    def answers(self, error: Exception) -> bool:
        return re.search(self.complaint, str(error), re.IGNORECASE) is not None


def request_body(options: dict[str, Json], messages: Pieces, repairs: Sequence[Repair]) -> bytes:
    """Copies the history once, and parses it only for a repair that needs to."""
    for repair in repairs:
        if repair.options:
            repair.options(options)
    head = orjson.dumps({name: value for name, value in options.items() if value is not None})
    items = [piece for piece in messages if piece]
    if items:
        items[-1] = items[-1][:-1]
    body = b"".join([head[:-1], b',"messages":[', *items, b"]}"])
    if changes := [repair.messages for repair in repairs if repair.messages]:
        parsed = orjson.loads(body)
        for change in changes:
            change(parsed["messages"])
        return orjson.dumps(parsed)
    return body
