"""HTTP connections to one server. Redirects are never followed and cookies are never kept.

This is the only module that knows the HTTP library's exceptions. Everything that it raises is a
`ProviderError` or a `ConfigurationError`.
"""

import asyncio
import contextlib
import ssl
import urllib.request
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from time import monotonic
from typing import Self

import aiohttp
import httpx
import yarl

from opengameagent_core.domain.errors import ConfigurationError, ProviderError
from opengameagent_core.providers.addresses import is_loopback
from opengameagent_core.providers.failures import ConnectionFailed
from opengameagent_core.providers.pacing import Pacer

_NEVER_SENT = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.ClientHttpProxyError,
)
_CONNECT_SECONDS = 10
_KEEP_ALIVE_SECONDS = 30
_BEATS = 40
_MOST_RECONNECTS = 3


class Response:
    """A response whose body is still arriving. Iterate over it to get the body's chunks."""

    def __init__(
        self,
        response: aiohttp.ClientResponse,
        silence_seconds: float,
        explain: Callable[[Exception], ProviderError],
        pacer: Pacer,
    ) -> None:
        self.status = response.status
        self.is_success = 200 <= response.status < 300
        self.headers: Mapping[str, str] = response.headers
        self._response = response
        self._body = response.content
        self._explain = explain
        # aiohttp's own limit on silence would make a new timer for every chunk.
        self._silence_seconds = silence_seconds
        self._waiting_since: float | None = None
        self._watchdog: asyncio.TimerHandle | None = None
        self._watch_silence()
        self._pacer = pacer
        self._can_wait: Callable[[], bool] | None = None
        self._round: asyncio.Future[None] | None = None

    @property
    def has_arrived(self) -> bool:
        """Whether the whole body has been received, even if some of it is still unread."""
        return self._body.is_eof()

    def pace(self, can_wait: Callable[[], bool]) -> None:
        """Among many replies, reads this one in rounds while `can_wait`, until its body ends."""
        self._can_wait = can_wait
        self._pacer.join()
        self._body.on_eof(self._stop_waiting)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        if self._pacer.is_needed and self._may_wait():
            self._round = self._pacer.next_round()
            await self._round
        if self.has_arrived and not self._body.at_eof():
            return self._take_unread()
        self._waiting_since = monotonic()
        try:
            if chunk := await self._body.readany():
                return chunk
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError) as error:
            if unread := self._take_unread():
                return unread
            raise self._explain(error) from None
        finally:
            self._waiting_since = None
        raise StopAsyncIteration

    async def read(self, limit: int) -> bytes:
        """Returns the whole body, or raises `ProviderError` if it is over `limit` bytes."""
        body = bytearray()
        async for chunk in self:
            body += chunk
            if len(body) > limit:
                raise ProviderError(f"The server's answer is over {limit:,} bytes.")
        return bytes(body)

    async def read_start(self, limit: int = 65536) -> bytes:
        """Returns as much of the body as arrives, up to `limit` bytes. It never fails."""
        body = bytearray()
        with contextlib.suppress(ConnectionFailed):
            async for chunk in self:
                body += chunk
                if len(body) >= limit:
                    break
        return bytes(body[:limit])

    async def aclose(self) -> None:
        if self._watchdog:
            self._watchdog.cancel()
        if self._can_wait:
            self._can_wait = None
            self._pacer.leave()
        self._response.release()
        await self._response.wait_for_close()

    def _take_unread(self) -> bytes:
        """Takes the rest of a body that has ended or broken off, straight from aiohttp's buffer.

        aiohttp has no public way to read what came before a break. After a proper end, its own way
        restarts the parser for each chunk, and a model sends one chunk for each word.
        """
        unread = b"".join(self._body._buffer)
        self._body._buffer.clear()
        return unread

    def _may_wait(self) -> bool:
        return bool(self._can_wait and self._can_wait()) and not self.has_arrived

    def _stop_waiting(self) -> None:
        if self._round and not self._round.done():
            self._round.set_result(None)

    def _watch_silence(self) -> None:
        silent = 0.0 if self._waiting_since is None else monotonic() - self._waiting_since
        if (left := self._silence_seconds - silent) <= 0:
            self._body.set_exception(aiohttp.SocketTimeoutError())
        elif not self._response.closed:
            self._watchdog = asyncio.get_running_loop().call_later(left, self._watch_silence)


class Connection:
    """A pool of connections to the server at `url`, which error messages call `server`."""

    def __init__(self, url: httpx.URL, silence_seconds: float, server: str) -> None:
        self._server = f"The {server} at {url.netloc.decode()}"
        self._silence_seconds = silence_seconds
        self._url = url
        self._address = yarl.URL(str(url), encoded=True)
        self._proxy = _proxy(url)
        # Loading the trusted certificates is slow, and a local model needs none.
        self._ssl = _ssl_context(verify=url.scheme == "https" or self._proxy is not None)
        self._sessions: dict[bool, aiohttp.ClientSession] = {}
        self._has_pooled = False
        self._pacer = Pacer()

    async def send(
        self, method: str, url: httpx.URL, headers: Mapping[str, str], body: bytes | None = None
    ) -> Response:
        """Sends one request. The caller reads the response and closes it."""
        address = self._address if url is self._url else yarl.URL(str(url), encoded=True)
        request = partial(self._request, method, address, headers, body or None)
        may_be_stale = self._has_pooled
        try:
            try:
                response = await _connecting(partial(request, pooled=True))
                self._has_pooled = True
            except aiohttp.ClientConnectionError as error:
                if not may_be_stale or isinstance(error, (*_NEVER_SENT, TimeoutError)):
                    raise
                # The server had closed a pooled connection. The others may be closed too.
                response = await _connecting(partial(request, pooled=False))
        except aiohttp.ClientError as error:
            raise self._explain(error) from None
        return Response(response, self._silence_seconds, self._explain, self._pacer)

    async def aclose(self) -> None:
        """Closes the pool. A later request opens new connections on the event loop it runs on."""
        closing, self._sessions, self._has_pooled = self._sessions, {}, False
        self._pacer = Pacer()
        await asyncio.gather(*(session.close() for session in closing.values()))

    async def _request(
        self,
        method: str,
        address: yarl.URL,
        headers: Mapping[str, str],
        body: bytes | None,
        *,
        pooled: bool,
    ) -> aiohttp.ClientResponse:
        if pooled not in self._sessions:
            self._sessions[pooled] = self._new_session(pooled)
        try:
            async with asyncio.timeout(self._silence_seconds) as silence:
                return await self._sessions[pooled].request(
                    method, address, headers=headers, data=body, allow_redirects=False
                )
        except TimeoutError:
            if silence.expired():
                raise aiohttp.SocketTimeoutError from None
            raise

    def _new_session(self, pooled: bool) -> aiohttp.ClientSession:
        connector = (
            aiohttp.TCPConnector(limit=0, ssl=self._ssl, keepalive_timeout=_KEEP_ALIVE_SECONDS)
            if pooled
            else aiohttp.TCPConnector(limit=0, ssl=self._ssl, force_close=True)
        )
        return aiohttp.ClientSession(
            connector=connector,
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(connect=_CONNECT_SECONDS),
            proxy=self._proxy,
        )

    def _explain(self, error: Exception) -> ConnectionFailed:
        """Avoids the library's own messages, because they may quote a URL with its password."""
        was_sent = not isinstance(error, _NEVER_SENT)
        # A retry after a timeout would keep the player waiting as long again.
        retry = not isinstance(error, TimeoutError)
        if isinstance(error, aiohttp.SocketTimeoutError):
            problem = (
                f"was silent for {self._silence_seconds:g} seconds. If it is just slow, raise "
                "SilenceSeconds (silence_seconds in Python)."
            )
        elif isinstance(error, aiohttp.ConnectionTimeoutError):
            problem = "cannot be reached: connecting timed out."
        elif was_sent:
            problem = f"broke off its answer ({type(error).__name__})."
        else:
            problem = f"cannot be reached: {_why_unreached(error)}"
            retry = not isinstance(error, aiohttp.ClientConnectorCertificateError)
        return ConnectionFailed(f"{self._server} {problem}", was_sent=was_sent, retry=retry)


async def _connecting(
    request: Callable[[], Awaitable[aiohttp.ClientResponse]],
) -> aiohttp.ClientResponse:
    """Makes the request, and makes it again if our own delay let the connecting time out."""
    for _ in range(_MOST_RECONNECTS):
        pulse = _Pulse(_CONNECT_SECONDS / _BEATS)
        try:
            return await request()
        except aiohttp.ConnectionTimeoutError:
            # If most beats were missed, the delay was ours. Nothing has been sent yet.
            if pulse.beats >= _BEATS / 2:
                raise
        finally:
            pulse.stop()
    return await request()


class _Pulse:
    """Counts timer ticks. Missing ticks show that our own event loop was held up."""

    def __init__(self, seconds: float) -> None:
        self.beats = 0
        self._seconds = seconds
        self._loop = asyncio.get_running_loop()
        self._timer = self._loop.call_later(seconds, self._beat)

    def stop(self) -> None:
        self._timer.cancel()

    def _beat(self) -> None:
        self.beats += 1
        self._timer = self._loop.call_later(self._seconds, self._beat)


def _why_unreached(cause: BaseException | None) -> str:
    match cause:
        case aiohttp.ClientConnectorCertificateError(certificate_error=problem):
            return f"{problem}. For an authority of your own, set SSL_CERT_FILE."
        case aiohttp.ClientHttpProxyError(status=status):
            return f"the proxy answered HTTP {status}."
        case aiohttp.ClientProxyConnectionError(os_error=problem):
            return f"the proxy does not answer ({problem})."
        case aiohttp.ClientConnectorError(os_error=problem):
            return f"{problem}."
    return f"{type(cause).__name__}."


def _ssl_context(*, verify: bool) -> ssl.SSLContext:
    try:
        return httpx.create_ssl_context(verify=verify)
    except OSError as error:
        raise ConfigurationError(f"SSL_CERT_FILE names no file of certificates: {error}") from None


def _proxy(url: httpx.URL) -> yarl.URL | None:
    if is_loopback(url):
        return None
    address = urllib.request.getproxies().get(url.scheme)
    if not address or urllib.request.proxy_bypass(url.netloc.decode()):
        return None
    with contextlib.suppress(ValueError):  # It may quote the password.
        proxy = yarl.URL(address if "://" in address else f"http://{address}")
        if proxy.scheme in ("http", "https") and proxy.host:
            return proxy
    raise ConfigurationError(
        f"{url.scheme.upper()}_PROXY must be a URL such as http://user:password@proxy:3128, with "
        "the password percent-encoded. SOCKS is not supported."
    )
