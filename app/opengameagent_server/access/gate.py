"""Decides who is calling, and whether they may."""

import hashlib
import hmac
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from starlette.requests import Request

from opengameagent_core.stores.protocols import Stores
from opengameagent_server.access.credentials import Credentials, Grant, key_of
from opengameagent_server.access.principal import (
    BACKEND,
    Access,
    Authorizer,
    CredentialAuthenticator,
    Principal,
    RequestAuthenticator,
    owns_session,
)
from opengameagent_server.access.revocations import Revocations, Watch
from opengameagent_server.access.tokens import PlayerTokens
from opengameagent_server.wire.errors import Forbidden, Unauthorized

MAX_CREDENTIAL_CHARACTERS = 4096


@dataclass(frozen=True, slots=True)
class Caller:
    principal: Principal
    grant: Grant | None = None
    """What its pairing credential stands for, if it came with one of ours."""
    grant_key: str | None = None


class Gate:
    """With no way to authenticate and no authorizer it is open: every caller is the backend."""

    def __init__(
        self,
        stores: Stores,
        *,
        server_key: str | None,
        player_tokens: PlayerTokens | None,
        request_authenticator: RequestAuthenticator | None,
        credential_authenticator: CredentialAuthenticator | None,
        authorizer: Authorizer | None,
    ) -> None:
        self.credentials = Credentials(stores)
        self.revocations = Revocations(stores)
        self.is_open = not any(
            (server_key, player_tokens, request_authenticator, credential_authenticator, authorizer)
        )
        self._key_digest = _digest(server_key.strip().encode()) if server_key else None
        self._player_tokens = player_tokens
        self._request_authenticator = request_authenticator
        self._credential_authenticator = credential_authenticator
        self._authorizer = authorizer or owns_session

    async def caller_by_headers(self, request: Request) -> Caller | None:
        """None for an anonymous request, whose body may still hold a credential."""
        if self.is_open:
            return Caller(BACKEND)
        scheme, _, bearer = request.headers.get("authorization", "").strip().partition(" ")
        bearer = bearer.strip() if scheme.lower() == "bearer" else ""
        if bearer and self._is_server_key(bearer):
            return Caller(BACKEND)
        if key_of(bearer):
            return await self.caller_by_credential(bearer)
        principal = (
            await self._request_authenticator(request) if self._request_authenticator else None
        )
        if principal is None and bearer:
            if self._player_tokens is None:
                raise Unauthorized("The bearer token is not the server key.")
            principal = await self._player_tokens.verify(bearer)
        return None if principal is None else await self._current(Caller(principal))

    async def caller_by_credential(self, credential: str) -> Caller:
        if key := key_of(credential):
            grant = await self.credentials.find(key)
            if grant and not grant.used:
                return await self._current(Caller(grant.principal, grant, key))
        elif (
            self._credential_authenticator
            and len(credential) <= MAX_CREDENTIAL_CHARACTERS
            and credential.isprintable()
            and (principal := await self._credential_authenticator(credential))
        ):
            return await self._current(Caller(principal))
        raise Unauthorized("The credential is unknown, expired, revoked or used already.")

    async def authorize(self, principal: Principal, access: Access) -> None:
        if not (principal.is_backend or await self._authorizer(principal, access)):
            raise Forbidden("The caller does not own this session.")

    async def admit(self, caller: Caller) -> None:
        """The last step, so that a refused request does not spend a single-use credential."""
        if caller.grant_key and caller.grant and caller.grant.single_use:
            await self.credentials.use_up(caller.grant_key)

    async def revoke_credential(self, credential: str) -> None:
        if (key := key_of(credential)) and (grant := await self.credentials.find(key)):
            await self.credentials.delete(key)
            await self.revocations.announce(grant.subject)

    def watch(
        self, caller: Caller, on_end: Callable[[Unauthorized], None]
    ) -> AbstractContextManager[None]:
        """While entered, it calls `on_end` when the caller's access expires or is revoked."""
        principal = caller.principal
        if principal.issued_at is None and principal.expires_at is None:
            return nullcontext()

        async def check() -> None:
            await self._current(caller)
            if caller.grant_key and not await self.credentials.find(caller.grant_key):
                raise Unauthorized("The credential was revoked.")

        watch = Watch(check, principal.expires_at, on_end)
        return self.revocations.watching(principal.subject, watch)

    async def _current(self, caller: Caller) -> Caller:
        principal = caller.principal
        if principal.expires_at is not None and principal.expires_at <= time.time():
            raise Unauthorized("The token or credential has expired.")
        if principal.issued_at is not None and await self.revocations.is_revoked(
            principal.subject, principal.issued_at
        ):
            raise Unauthorized("The subject was revoked. A new token needs an iat after that.")
        return caller

    def _is_server_key(self, bearer: str) -> bool:
        # Digests have one length, so the time taken does not even show the key's.
        given = _digest(bearer.encode("latin-1"))
        return self._key_digest is not None and hmac.compare_digest(given, self._key_digest)


def _digest(secret: bytes) -> bytes:
    return hashlib.sha256(secret).digest()
