"""POST requests to one endpoint. Redirects are never followed and cookies never kept."""

import asyncio
import contextlib
import ipaddress
import re
import ssl
import urllib.request
from collections.abc import Mapping

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport

from opengameagent_core.domain.errors import ConfigurationError

TRANSPORT_ERRORS = (httpx.TransportError, aiohttp.ClientError)
"""The transport translates only some of aiohttp's errors."""

_UNREACHED = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.ClientHttpProxyError,
)
_CONNECT_SECONDS = 10
_BEATS = 40
_MOST_RECONNECTS = 3
_RESERVED_HEADERS = ("content-length", "transfer-encoding")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[\t -~]*")


def checked_url(endpoint: str, *, allow_insecure_http: bool) -> httpx.URL:
    """The messages never repeat `endpoint`, which may hold a secret."""
    try:
        url = httpx.URL(endpoint.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        raise ConfigurationError("The endpoint must be a URL such as http://127.0.0.1:8080/v1.")
    if url.userinfo:
        raise ConfigurationError(
            "The endpoint holds a user name or password. Give them as the API key or a header."
        )
    if url.scheme == "http" and not (allow_insecure_http or is_loopback(url)):
        raise ConfigurationError(
            f"Plain HTTP to {url.host} would expose keys and prompts. Use HTTPS or, on a network "
            "that you trust, set AllowInsecureHttp (allow_insecure_http in Python)."
        )
    return url


def is_loopback(url: httpx.URL) -> bool:
    try:
        return ipaddress.ip_address(url.host).is_loopback
    except ValueError:
        return url.host == "localhost"


def is_sendable(name: str, value: str) -> bool:
    return bool(_HEADER_NAME.fullmatch(name) and _HEADER_VALUE.fullmatch(value))


def checked_headers(headers: Mapping[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if name.lower() in _RESERVED_HEADERS or not is_sendable(name, value.strip()):
            raise ConfigurationError(f"The header {name!r} cannot be sent as it is written.")
    return {name.lower(): value.strip() for name, value in headers.items()}


def never_arrived(error: Exception) -> bool:
    return isinstance(error.__cause__, _UNREACHED)


def is_untrusted(error: Exception) -> bool:
    return isinstance(error.__cause__, aiohttp.ClientConnectorCertificateError)


def why_unreached(error: Exception) -> str:
    """Not in the library's own words, which may quote a URL with its password."""
    match error.__cause__:
        case aiohttp.ClientConnectorCertificateError(certificate_error=problem):
            return f"{problem}. For an authority of your own, set SSL_CERT_FILE."
        case aiohttp.ClientHttpProxyError(status=status):
            return f"the proxy answered HTTP {status}."
        case aiohttp.ClientProxyConnectionError(os_error=problem):
            return f"the proxy does not answer ({problem})."
        case aiohttp.ClientConnectorError(os_error=problem):
            return f"{problem}."
    return f"{type(error.__cause__ or error).__name__}."


class _Pulse:
    """Beats at a steady rate, unless the event loop is held up."""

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


class Connection:
    def __init__(self, url: httpx.URL, silence_seconds: float) -> None:
        self.url = url
        self._extensions = {"timeout": {"connect": _CONNECT_SECONDS, "read": silence_seconds}}
        proxy = _proxy(url)
        # Loading the trusted certificates is slow, and a local model needs none.
        self._ssl = _ssl_context(verify=url.scheme == "https" or proxy is not None)
        self._proxy = proxy
        self._pooled = self._transport()
        self._unpooled = self._transport()
        self._has_pooled = False

    async def post(self, headers: Mapping[str, str], body: bytes) -> httpx.Response:
        """The caller reads the response and closes it."""
        may_be_stale = self._has_pooled
        try:
            response = await self._send(self._pooled, headers, body)
        except httpx.ConnectError as error:
            if not may_be_stale or never_arrived(error):
                raise
            # The server had closed a kept connection. Others in the pool may be as dead.
            return await self._send(self._unpooled, {**headers, "connection": "close"}, body)
        self._has_pooled = True
        return response

    async def aclose(self) -> None:
        """A later request opens new connections, on whichever event loop then runs."""
        closing = self._pooled, self._unpooled
        self._pooled, self._unpooled = self._transport(), self._transport()
        self._has_pooled = False
        await asyncio.gather(*(transport.aclose() for transport in closing))

    async def _send(
        self, transport: AiohttpTransport, headers: Mapping[str, str], body: bytes
    ) -> httpx.Response:
        request = httpx.Request(
            "POST", self.url, headers=headers, content=body, extensions=self._extensions
        )
        for _ in range(_MOST_RECONNECTS):
            pulse = _Pulse(_CONNECT_SECONDS / _BEATS)
            try:
                return await transport.handle_async_request(request)
            except httpx.ConnectTimeout:
                # If most beats were missed, we were the slow one. Nothing has been sent yet.
                if pulse.beats >= _BEATS / 2:
                    raise
            finally:
                pulse.stop()
        return await transport.handle_async_request(request)

    def _transport(self) -> AiohttpTransport:
        limits = httpx.Limits(max_connections=None, keepalive_expiry=30)
        return AiohttpTransport(verify=self._ssl, limits=limits, proxy=self._proxy)


async def read_start(response: httpx.Response, limit: int = 65536) -> bytes:
    """As much of the body as arrives, up to `limit`."""
    body = bytearray()
    try:
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) >= limit:
                break
    except (*TRANSPORT_ERRORS, httpx.DecodingError):
        pass
    return bytes(body[:limit])


def _ssl_context(*, verify: bool) -> ssl.SSLContext:
    try:
        return httpx.create_ssl_context(verify=verify)
    except OSError as error:
        raise ConfigurationError(f"SSL_CERT_FILE names no file of certificates: {error}") from None


def _proxy(url: httpx.URL) -> httpx.Proxy | None:
    if is_loopback(url):
        return None
    address = urllib.request.getproxies().get(url.scheme)
    if not address or urllib.request.proxy_bypass(url.netloc.decode()):
        return None
    with contextlib.suppress(ValueError, httpx.InvalidURL):  # they may quote the password
        proxy = httpx.Proxy(address if "://" in address else f"http://{address}")
        if proxy.url.scheme in ("http", "https"):
            return proxy
    raise ConfigurationError(
        f"{url.scheme.upper()}_PROXY must be a URL such as http://user:password@proxy:3128, with "
        "the password percent-encoded. SOCKS is not supported."
    )
