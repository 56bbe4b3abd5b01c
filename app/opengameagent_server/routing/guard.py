"""Turns an HTTP request into a checked call. Every route that is not public goes through this.

The decisions themselves are made by `access.gate.Gate`, which knows nothing of requests.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

from starlette.requests import HTTPConnection, Request

from opengameagent_core.domain.errors import Busy, GameAgentError
from opengameagent_server.access.gate import Caller, Gate
from opengameagent_server.access.principal import Needs
from opengameagent_server.routing.service import AdmittedCaller, Service
from opengameagent_server.wire.bodies import Body
from opengameagent_server.wire.errors import PRINCIPAL_KEY, Unauthorized
from opengameagent_server.wire.json_text import read_object
from opengameagent_server.wire.uploads import Upload

B = TypeVar("B", bound=Body | None)

_ANONYMOUS = "Send the server key or a player's token as Authorization: Bearer, or a credential."


@dataclass(frozen=True, slots=True)
class ApiCall(AdmittedCaller, Generic[B]):
    """A request that has been parsed, authenticated and authorized. A route receives one."""

    body: B
    request: Request
    upload: Upload
    """The body's share of the memory budget, which is released when the route returns."""

    @property
    def input_bytes(self) -> int:
        return self.upload.counted_bytes


async def caller_by_headers(gate: Gate, connection: HTTPConnection) -> Caller | None:
    """Identifies the sender of a request or a WebSocket handshake. None means anonymous."""
    scheme, _, bearer = connection.headers.get("authorization", "").strip().partition(" ")
    bearer = bearer.strip() if scheme.lower() == "bearer" else ""
    if gate.request_authenticator is None:
        return await gate.caller_by_bearer(bearer)
    # A host's authenticator expects a `Request`, and a handshake is a GET request.
    request = (
        connection
        if isinstance(connection, Request)
        else Request({**connection.scope, "type": "http", "method": "GET"})
    )
    return await gate.caller_by_bearer(bearer, partial(gate.request_authenticator, request))


class Guard:
    """Checks, in order: headers, media type, size, JSON, credential, scope, fields, ownership."""

    def __init__(self, body: type[Body] | None, needs: Needs) -> None:
        self.body = body
        self.needs: Needs = needs

    async def __call__(self, request: Request) -> ApiCall[Any]:
        service: Service = request.app.state.service
        await service.runtime.open()  # A mounted app has no lifespan to do it.
        caller = await caller_by_headers(service.gate, request)
        request.scope[PRINCIPAL_KEY] = sender = caller.principal if caller else None
        if self.body and self.body.starts_run:
            await service.runtime.wait_in_line(sender.subject if sender else None)
        upload = service.uploads.begin(sender)
        try:
            return await self._admit(request, service, caller, upload)
        except BaseException:
            upload.release()
            raise

    async def _admit(
        self, request: Request, service: Service, caller: Caller | None, upload: Upload
    ) -> ApiCall[Any]:
        fields = await self._fields(request, upload, caller) if self.body else {}
        if self.body and self.body.credential_is_caller and (credential := _credential(fields)):
            caller = await service.gate.caller_by_credential(credential)
        if caller is None:
            raise Unauthorized(_ANONYMOUS)
        request.scope[PRINCIPAL_KEY] = caller.principal
        service.gate.check_scope(caller.principal, self.needs)
        body = await upload.parse(self.body.of, fields) if self.body else None
        upload.end_parsing()
        await service.gate.admit(caller, self.needs, body.targets() if body else ())
        return ApiCall(caller, service, body, request, upload)

    async def _fields(
        self, request: Request, upload: Upload, caller: Caller | None
    ) -> dict[str, Any]:
        try:
            return await upload.parse(read_object, await upload.read(request.receive))
        except GameAgentError as error:
            if caller is None and not isinstance(error, Busy):
                raise Unauthorized(f"{_ANONYMOUS} None could be read: {error}") from None
            raise


def _credential(fields: dict[str, Any]) -> str | None:
    """Removes the credential from the body, so that no later code can store or echo it."""
    given = [(name, value) for name, value in fields.items() if name.lower() == "credential"]
    if len(given) != 1 or not isinstance(given[0][1], str):
        return None  # Validation refuses two of them, or one that is not text.
    name, credential = given[0]
    fields[name] = None
    return str(credential).strip()
