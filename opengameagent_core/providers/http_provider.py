"""The base class of every model API over HTTP."""

import inspect
import logging
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import ClassVar, Literal

from msgspec.structs import replace

from opengameagent_core.domain.data import Json
from opengameagent_core.domain.errors import ConfigurationError, ContextOverflow, ProviderError
from opengameagent_core.domain.health import Health
from opengameagent_core.domain.inputs import GameInput
from opengameagent_core.domain.messages import Message
from opengameagent_core.domain.provider import ModelInfo, ModelRequest, Provider
from opengameagent_core.domain.reply import Reply
from opengameagent_core.domain.usage import Cost, Usage
from opengameagent_core.providers.addresses import is_sendable
from opengameagent_core.providers.decoder import Decoder, Exchange
from opengameagent_core.providers.endpoint import HttpEndpoint, check_positive
from opengameagent_core.providers.extra_body import checked_fields, without_reply_options
from opengameagent_core.providers.failures import ConnectionFailed, ToolCallFailed, scrub
from opengameagent_core.providers.pricing import PriceList, Pricing
from opengameagent_core.providers.repairs import COMMON_REPAIRS, Pieces, Repair, json_body
from opengameagent_core.providers.thinking import ThinkingHabit
from opengameagent_core.providers.windows import WindowFinder

logger = logging.getLogger(__name__)

KeyCallback = Callable[[ModelRequest], str | Awaitable[str | None] | None]

_RESERVED = ("model", "stream", "tools")
_ROOM_FOR_THINKING = 4096


class HttpProvider(Provider):
    """A model API over HTTP, with keys, retries, repairs, health and prices already handled.

    A subclass describes one API: its path, the fields and messages of its body, and a `Decoder`
    for its stream. `providers/registry.py` makes it available as a route's `ApiId`.

    Args:
        endpoint: The server's base URL, or the full one.
        model: The model's name on that server.
        api_key: A key, or a function (plain or async) that returns the key for a `ModelRequest`.
        provider_id: Names the provider in answers and health reports. The default is the host.
        pricing: The model's prices. By default they are looked up in a bundled directory.
        context_tokens: The size of the model's context window. By default it is looked up in the
            bundled directory, or a local server is asked.
        max_output_tokens: The limit for a character's reply.
        temperature: The sampling temperature. The default is the server's.
        timeout_seconds: The limit for a whole request. It replaces the runtime's model timeout.
        silence_seconds: The longest wait for the next byte: by default 60, or 600 on loopback.
        max_attempts: How often a request that fails transiently may be sent in all.
        headers: Added to every request.
        extra_body: Fields added to every request. A value of None removes a field.
        allow_insecure_http: Allows plain HTTP to a host other than this machine.
        prompt_style: `plain` lets the model read ordinary words, and `json` the stored form.
    """

    api: ClassVar[str]
    """The API's name, as a route's `ApiId` and a message's `api` give it."""
    _messages_field: ClassVar[str]
    """The body's field that holds the conversation."""
    _api_headers: ClassVar[Sequence[tuple[str, str]]] = ()
    _known_repairs: ClassVar[Sequence[Repair]] = ()

    def __init__(
        self,
        endpoint: str,
        model: str,
        *,
        api_key: str | KeyCallback | None = None,
        provider_id: str | None = None,
        pricing: Pricing | None = None,
        context_tokens: int | None = None,
        max_output_tokens: int | None = None,
        temperature: float | None = None,
        timeout_seconds: float | None = None,
        silence_seconds: float | None = None,
        max_attempts: int = 3,
        headers: Mapping[str, str] | None = None,
        extra_body: Mapping[str, Json] | None = None,
        allow_insecure_http: bool = False,
        prompt_style: Literal["plain", "json"] = "plain",
    ) -> None:
        self._endpoint = HttpEndpoint(
            endpoint,
            self._full_path,
            name=provider_id,
            api_key=None if callable(api_key) else api_key,
            headers=headers,
            timeout_seconds=timeout_seconds,
            silence_seconds=silence_seconds,
            max_attempts=max_attempts,
            allow_insecure_http=allow_insecure_http,
        )
        if not model.strip():
            raise ConfigurationError("The model's name is empty.")
        if prompt_style not in ("plain", "json"):
            raise ConfigurationError(f"prompt_style must be plain or json, not {prompt_style!r}.")
        check_positive(context_tokens=context_tokens, max_output_tokens=max_output_tokens)
        self.model = model.strip()
        self.provider_id = self._endpoint.name
        self.prompt_style = prompt_style
        self._api_key = api_key
        self._temperature = temperature
        self._extra_body = checked_fields(extra_body or {}, (self._messages_field, *_RESERVED))
        self._prices = PriceList(pricing, self._endpoint.url, provider_id, self.model)
        self._info = ModelInfo(
            context_tokens=context_tokens or self._prices.context_tokens,
            max_output_tokens=max_output_tokens,
            timeout_seconds=timeout_seconds,
            prompt_style=prompt_style,
        )
        self._repairs: list[Repair] = []
        self._habit = ThinkingHabit()
        key = {} if callable(api_key) or not api_key else self._key_header(api_key.strip())
        self._window = WindowFinder(self._endpoint, self.model, key, self._set_window)

    async def discover(self) -> None:
        if self._info.context_tokens is None:
            await self._window.ask()

    async def complete(self, request: ModelRequest, reply: Reply) -> None:
        reply.model, reply.provider, reply.api = self.model, self.provider_id, self.api
        # While no request is under way, an abort must find that nothing can have been billed.
        reply.refused = reply.refused or not reply.fallbacks
        with self._endpoint.tracking(reply.deadline) as secrets:
            secrets.append(key := await self._key(request))
            await self._ask_until_answered(self._styled(request), reply, key)
        self._window.model_answered()

    def request_body(self, request: ModelRequest) -> bytes:
        """Returns the body that `complete` would send for this request."""
        return self._body(self._styled(request), self._repairs)

    def describe(self, game_input: GameInput) -> ModelInfo:
        return self._info

    def price(self, game_input: GameInput, usage: Usage) -> Cost | None:
        return self._prices.cost(usage)

    def unpriced_models(self) -> Sequence[str]:
        return [self.model] if self._prices.cost(Usage()) is None else []

    def health(self) -> Sequence[Health]:
        return [self._endpoint.health()]

    async def aclose(self) -> None:
        await self._window.aclose()
        await self._endpoint.aclose()

    @abstractmethod
    def _full_path(self, path: str) -> str:
        """Completes the configured path, which is a base or a full one with no trailing slash."""

    @abstractmethod
    def _options(self, request: ModelRequest) -> dict[str, Json]:
        """Returns the body's fields other than the messages. Those that are None are left out."""

    @abstractmethod
    def _messages(self, request: ModelRequest) -> Pieces:
        """Encodes the conversation. Use `request.history.encoded` to encode the past only once."""

    @abstractmethod
    def _decoder(self, exchange: Exchange) -> Decoder:
        """Makes the decoder for one response."""

    def _constrain(self, options: dict[str, Json], schema: Mapping[str, Json]) -> None:
        """Adds the fields that ask for JSON that fits `schema`, if the API has any."""

    def _key_header(self, key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"}

    def _key_refused(self, key: str) -> None:
        """Is called after a 401 or 403, for a subclass that can get a new key."""

    def _styled(self, request: ModelRequest) -> ModelRequest:
        """Returns the request as the model is to read it."""
        return request.as_plain() if self.prompt_style == "plain" else request

    def _output_limit(self, request: ModelRequest) -> int | None:
        if not request.is_reply:
            # A short limit is meant for replies. A long one makes room for thinking.
            own = self._info.max_output_tokens or 0
            return request.max_output_tokens or (own if own >= _ROOM_FOR_THINKING else None)
        limits = (self._info.max_output_tokens, request.max_output_tokens)
        return min(filter(None, limits), default=None)

    def _wrote(self, message: Message) -> bool:
        """Whether this model wrote the message. Only then may its reasoning be sent back."""
        return (message.provider, message.api, message.model) == self._identity

    @property
    def _identity(self) -> tuple[str, str, str]:
        return self.provider_id, self.api, self.model

    def _set_window(self, tokens: int) -> None:
        self._info = replace(self._info, context_tokens=tokens)

    async def _key(self, request: ModelRequest) -> str:
        if not callable(self._api_key):
            return (self._api_key or "").strip()
        try:
            found = self._api_key(request)
            key = ((await found if inspect.isawaitable(found) else found) or "").strip()
        except ProviderError:
            raise
        except Exception as error:
            raise ProviderError(f"The API key callback raised {type(error).__name__}.") from None
        if not is_sendable("key", key):
            raise ProviderError("The API key holds a character that no header can carry.")
        return key

    async def _ask_until_answered(self, request: ModelRequest, reply: Reply, key: str) -> None:
        attempt, repairs = 1, list(self._repairs)
        while True:
            try:
                await self._ask(request, reply, self._body(request, repairs), key)
                return self._keep(repairs)
            except ProviderError as error:
                if reply.has_output or isinstance(error, ContextOverflow):
                    raise
                if repair := self._next_repair(request, repairs, error):
                    repairs.append(repair)
                    continue
                if not await self._endpoint.wait_to_retry(error, attempt):
                    raise
            attempt += 1
            reply.retries += 1

    def _next_repair(
        self, request: ModelRequest, made: Sequence[Repair], error: ProviderError
    ) -> Repair | None:
        """Finds the first repair that answers the complaint and would change this request."""
        for repair in (*self._known_repairs, *COMMON_REPAIRS):
            is_wanted = repair not in made and repair.answers(error)
            if is_wanted and self._body(request, [*made, repair]) != self._body(request, made):
                return repair
        return None

    def _keep(self, repairs: Sequence[Repair]) -> None:
        """Remembers repairs only after they worked, since an error may just quote the request."""
        for repair in repairs:
            if repair.lasting and repair not in self._repairs:
                logger.info("Adapting requests to %s by %s.", self.provider_id, repair.description)
                self._repairs.append(repair)

    def _body(self, request: ModelRequest, repairs: Sequence[Repair]) -> bytes:
        for repair in repairs:
            if repair.request:
                request = repair.request(request)
        extra = self._extra_body if request.is_reply else without_reply_options(self._extra_body)
        options = self._options(request) | extra
        if request.output_schema is not None:
            self._constrain(options, request.output_schema)
        return json_body(options, self._messages_field, self._messages(request), repairs)

    async def _ask(self, request: ModelRequest, reply: Reply, body: bytes, key: str) -> None:
        headers = {
            "content-type": "application/json",
            "accept": "text/event-stream, application/json",
            **dict(self._api_headers),
            **(self._key_header(key) if key else {}),
        }
        unbilled, reply.refused = reply.refused, False
        try:
            response = await self._endpoint.send(body, headers)
        except ConnectionFailed as error:
            reply.refused = unbilled and not error.was_sent
            raise
        decoder = self._decoder(Exchange(request, reply, self._prices, self._habit))
        try:
            if not response.is_success:
                reply.refused = unbilled
                if response.status in (401, 403):
                    self._key_refused(key)
                raise await self._endpoint.refusal(response)
            if not request.input.frames:  # Speech cannot begin before its sentence is whole.
                response.pace(can_wait=reply.is_being_read)
            await decoder.read(response)
        except ToolCallFailed as failure:
            if not request.tools:
                raise
            reply.refused = False
            scrub(failure, [key])
            decoder.take_failed_call(failure)
        finally:
            await response.aclose()
