"""The base of every reply, and how one is written."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, TypeVar

import msgspec
from starlette.responses import Response

Time = Annotated[str, msgspec.Meta(extra_json_schema={"format": "date-time"})]
Int64 = Annotated[int, msgspec.Meta(extra_json_schema={"format": "int64"})]

encode = msgspec.json.Encoder().encode


class ReplyBody(msgspec.Struct, rename="camel"):
    """Written with all its fields, the null ones too."""


R = TypeVar("R", bound=ReplyBody)


class AcceptedReply(ReplyBody):
    accepted: bool = True


def copied(shape: type[R], source: object, **given: Any) -> R:
    """A reply whose fields, apart from those given, are the same-named ones of `source`."""
    for name in shape.__struct_fields__:
        if name not in given:
            given[name] = getattr(source, name)
    return shape(**given)


def time_of(moment: datetime) -> Time:
    return moment.isoformat()


def json_response(
    reply: ReplyBody, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(encode(reply), status, headers, "application/json; charset=utf-8")
