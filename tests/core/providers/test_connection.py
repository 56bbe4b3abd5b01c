"""A body that has arrived is taken straight from aiohttp's buffer. These tests pin that down."""

import asyncio
from contextlib import asynccontextmanager, suppress

import httpx
import pytest

from opengameagent_core.providers.connection import Connection


@asynccontextmanager
async def answering(response):
    """Yields a function that fetches a body, and the connections that the server has accepted."""
    accepted = []

    async def talk(reader, writer):
        accepted.append(writer)
        with suppress(asyncio.IncompleteReadError):
            while await reader.readuntil(b"\r\n\r\n"):
                writer.write(response)
        writer.close()

    async def fetch():
        answer = await connection.send("GET", url, {})
        try:
            return await answer.read(10**8)
        finally:
            await answer.aclose()

    async with await asyncio.start_server(talk, "127.0.0.1", 0) as server:
        url = httpx.URL(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/")
        connection = Connection(url, 30, "test server")
        yield fetch, accepted
        await connection.aclose()


@pytest.mark.parametrize(("count", "size"), [(0, 1), (64, 100), (30_000, 10), (40, 100_000)])
async def test_a_body_sent_at_once_is_whole_and_its_connection_is_used_again(count, size):
    chunks = [(b"%d " % number).ljust(size, b"x") for number in range(count)]
    body = b"".join(b"%x\r\n%b\r\n" % (len(chunk), chunk) for chunk in [*chunks, b""])
    head = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
    async with answering(head + body) as (fetch, accepted):
        assert [await fetch(), await fetch()] == [b"".join(chunks)] * 2
        assert len(accepted) == 1


async def test_an_answer_that_has_no_body_reads_as_empty():
    async with answering(b"HTTP/1.1 204 No Content\r\n\r\n") as (fetch, _):
        assert await fetch() == b""
