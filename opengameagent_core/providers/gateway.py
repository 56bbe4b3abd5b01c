"""A model behind the studio's own gateway, for games that must ship no key."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Mapping
from datetime import datetime, timedelta
from typing import Annotated, Any

import msgspec
import orjson

from opengameagent_core.domain.data import now
from opengameagent_core.domain.errors import ConfigurationError, ProviderError
from opengameagent_core.domain.provider import ModelRequest
from opengameagent_core.providers.connection import (
    TRANSPORT_ERRORS,
    Connection,
    checked_headers,
    checked_url,
    read_start,
    why_unreached,
)
from opengameagent_core.providers.failures import is_transient
from opengameagent_core.providers.openai.provider import OpenAICompatible

Login = Mapping[str, str] | Callable[[], Mapping[str, str] | Awaitable[Mapping[str, str]]]

_REFRESH_WINDOW = timedelta(minutes=1)
_SILENCE_SECONDS = 30


class _Credential(msgspec.Struct, rename="camel"):
    access_token: Annotated[str, msgspec.Meta(min_length=1)]
    expires_at: Annotated[datetime, msgspec.Meta(tz=True)]


class DeveloperGateway(OpenAICompatible):
    """Trades the game's login headers for a short-lived key at `token_endpoint`.

    It takes all the keywords of `OpenAICompatible` but `api_key`.
    """

    def __init__(
        self,
        endpoint: str,
        model: str,
        *,
        token_endpoint: str,
        login: Login | None = None,
        allow_insecure_http: bool = False,
        **options: Any,
    ) -> None:
        if options.pop("api_key", None):
            raise ConfigurationError("A gateway gets its key from token_endpoint. Remove api_key.")
        super().__init__(
            endpoint, model, api_key=self._token, allow_insecure_http=allow_insecure_http, **options
        )
        url = checked_url(token_endpoint, allow_insecure_http=allow_insecure_http)
        self._issuer = Connection(url, _SILENCE_SECONDS)
        self._login = login if callable(login) else checked_headers(login or {})
        self._credential: _Credential | None = None
        self._was_refused = False
        self._refresh: asyncio.Task[_Credential] | None = None

    async def aclose(self) -> None:
        if self._refresh:
            self._refresh.cancel()
        await self._issuer.aclose()
        await super().aclose()

    def _key_refused(self, key: str) -> None:
        # A late refusal of the previous key says nothing of the present one.
        if self._credential and self._credential.access_token == key:
            self._credential, self._was_refused = None, True

    async def _token(self, request: ModelRequest) -> str:
        if self._credential and now() < self._credential.expires_at - _REFRESH_WINDOW:
            return self._credential.access_token
        if self._refresh is None or self._refresh.done():
            self._refresh = asyncio.create_task(self._fetch())
            # Read, so that it is not logged as forgotten when every waiting run was aborted.
            self._refresh.add_done_callback(lambda task: task.cancelled() or task.exception())
        try:
            return (await asyncio.shield(self._refresh)).access_token
        except ProviderError as error:
            if error.transient and self._credential and now() < self._credential.expires_at:
                return self._credential.access_token
            raise ProviderError(str(error), transient=error.transient) from None  # one for each

    async def _fetch(self) -> _Credential:
        try:
            credential = msgspec.json.decode(await self._post(), type=_Credential)
        except msgspec.DecodeError as error:
            raise ProviderError(f"The gateway's answer is no credential: {error}.") from None
        if credential.expires_at <= now():
            raise ProviderError("The gateway's credential has already expired. Check the clocks.")
        self._credential, self._was_refused = credential, False
        return credential

    async def _post(self) -> bytes:
        login = self._login() if callable(self._login) else self._login
        headers = checked_headers(await login if inspect.isawaitable(login) else login)
        body = orjson.dumps({"forceRefresh": self._was_refused})
        try:
            response = await self._issuer.post(
                {"content-type": "application/json", **headers}, body
            )
        except TRANSPORT_ERRORS as error:
            message = f"The gateway cannot be reached: {why_unreached(error)}"
            raise ProviderError(message, transient=True) from None
        try:
            if not response.is_success:
                raise ProviderError(
                    f"The gateway answered the login with HTTP {response.status_code}.",
                    transient=is_transient(response.status_code),
                )
            return await read_start(response)
        finally:
            await response.aclose()
