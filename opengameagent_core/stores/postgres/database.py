"""Connections, and what their failures mean."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import asyncpg

from opengameagent_core.domain.errors import (
    ConfigurationError,
    Fenced,
    StoreDamaged,
    StoreUnavailable,
)

SCHEMA = "opengameagent"
TIMEOUT_SECONDS = 5
BULK_TIMEOUT_SECONDS = 600
REST_SECONDS = 1
PAGE_ROWS = 500

_SESSION_SETTINGS = {
    "application_name": "opengameagent",
    "search_path": SCHEMA,
    "synchronous_commit": "on",
    # Our functions take a lock and then read what its last holder wrote.
    "default_transaction_isolation": "read committed",
    # Plans are cached, and one made while a table was empty would scan it once it is large.
    "enable_seqscan": "off",
    "jit": "off",
    # The server gives up before we do, so that abandoned statements do not pile up.
    "lock_timeout": f"{TIMEOUT_SECONDS - 1}s",
    "idle_in_transaction_session_timeout": f"{TIMEOUT_SECONDS}s",
}
_FAILURES = (OSError, asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError)
_URL_FORM = (
    "The database URL must look like postgresql://user:password@host:5432/database, "
    "with any of @ / ? # % [ ] in the password percent-encoded."
)


def checked_url(url: str) -> str:
    """Refuses what the driver would misread, taking part of a password for a host or database."""
    url = url.strip()
    try:
        parts = urlsplit(url)
    except ValueError:
        raise ConfigurationError(_URL_FORM) from None
    stray = parts.netloc.count("@") > 1 or "@" in parts.path or parts.fragment
    if stray or parts.scheme not in ("postgresql", "postgres"):
        raise ConfigurationError(_URL_FORM)
    return url


@contextmanager
def store_errors() -> Iterator[None]:
    try:
        yield
    except (asyncpg.DataCorruptedError, asyncpg.IndexCorruptedError) as error:
        raise StoreDamaged(f"PostgreSQL reports damage: {error}") from error
    except asyncpg.RaiseError as error:  # Raised by `hold_leases` alone.
        raise Fenced(str(error)) from None
    except _FAILURES as error:
        # The first line only: the detail below it may quote a row.
        reason = str(error).partition("\n")[0] or "it did not answer in time"
        raise StoreUnavailable(f"PostgreSQL is unavailable: {reason}") from None


async def connect(url: str) -> "asyncpg.Connection[asyncpg.Record]":
    try:
        return await asyncpg.connect(
            url,
            timeout=TIMEOUT_SECONDS,
            command_timeout=TIMEOUT_SECONDS,
            server_settings=_SESSION_SETTINGS,
        )
    except OSError:  # A refused certificate is a ValueError too.
        raise
    except ValueError:  # Its text may quote the password.
        raise ConfigurationError(_URL_FORM) from None


async def _keep_session(connection: object) -> None:
    """We leave no state on a connection, so the pool's reset would be a wasted round trip."""


class Database:
    """A pool that lends a connection for one statement at a time.

    A call may queue for as long as the database is answering others. Once it stops answering,
    every call fails at once for a moment, which empties the queue.
    """

    def __init__(self, url: str, connections: int) -> None:
        self._url = url
        self._connections = connections
        self._pool: asyncpg.Pool[asyncpg.Record] | None = None
        self._answered_at = 0.0
        self._resting_until = 0.0

    async def open(self) -> None:
        self._pool = await asyncpg.create_pool(
            min_size=0, max_size=self._connections, connect=self._connect, reset=_keep_session
        )

    async def aclose(self) -> None:
        pool, self._pool = self._pool, None
        if pool is not None:
            try:
                await asyncio.wait_for(pool.close(), timeout=1)
            except _FAILURES:
                pool.terminate()

    async def rows(
        self, sql: str, *arguments: object, timeout: float = TIMEOUT_SECONDS
    ) -> list[asyncpg.Record]:
        if self._pool is None:
            raise StoreUnavailable("The PostgreSQL stores are not open.")
        with store_errors():
            async with self._pool.acquire() as connection:
                try:
                    with self._watching():
                        rows = await connection.fetch(sql, *arguments, timeout=timeout)
                except (TimeoutError, asyncpg.ReadOnlySQLTransactionError):
                    # After a failover, the other connections lead to the wrong server too.
                    connection.terminate()
                    if self._pool is not None:
                        await self._pool.expire_connections()
                    raise
        return rows

    async def value(self, sql: str, *arguments: object) -> Any:
        """The first column of the first row, or None."""
        rows = await self.rows(sql, *arguments)
        return rows[0][0] if rows else None

    async def bulk(self, sql: str, *arguments: object) -> list[asyncpg.Record]:
        """For a statement whose time grows with the data. A hang is found by a quick one first."""
        await self.rows("SELECT")
        return await self.rows(sql, *arguments, timeout=BULK_TIMEOUT_SECONDS)

    async def pages(
        self, sql: str, after: object, *arguments: object
    ) -> AsyncIterator[asyncpg.Record]:
        """`sql` gives up to $2 rows whose first column is above $1, in its order."""
        while True:
            rows = await self.rows(sql, after, PAGE_ROWS, *arguments)
            for row in rows:
                yield row
            if len(rows) < PAGE_ROWS:
                return
            after = rows[-1][0]

    async def _connect(self, *_: object, **__: object) -> "asyncpg.Connection[asyncpg.Record]":
        with self._watching():
            return await connect(self._url)

    @contextmanager
    def _watching(self) -> Iterator[None]:
        started = time.monotonic()
        if started < self._resting_until:
            raise StoreUnavailable("PostgreSQL is unavailable: it did not answer in time")
        try:
            yield
        except (TimeoutError, asyncpg.LockNotAvailableError):
            # One slow statement among answered ones is no outage.
            if self._answered_at < time.monotonic() - REST_SECONDS:
                self._resting_until = time.monotonic() + REST_SECONDS
            raise
        self._answered_at = time.monotonic()
