"""Several hosts on one database."""

import asyncio

import pytest
from msgspec.structs import replace

from opengameagent_core.domain.errors import Fenced
from opengameagent_core.domain.inputs import ActorKey
from opengameagent_core.stores.postgres import leases
from opengameagent_core.stores.protocols import Folder
from tests.core.stores.postgres.samples import QUOTAS, SMITH, append, batch, operation
from tests.support.live_app import until
from tests.support.postgres import query

EXPIRE = "UPDATE opengameagent.leases SET expires_at = now()"


@pytest.fixture
async def hosts(open_host, database_url):
    return await open_host(database_url), await open_host(database_url)


async def test_a_host_that_lost_its_lease_can_neither_write_nor_release(hosts, database_url):
    paused = await hosts[0].logs.acquire(SMITH)
    await append(paused)
    query(database_url, EXPIRE)
    successor = await hosts[1].logs.acquire(SMITH)
    with pytest.raises(Fenced, match="taken over"):
        await append(paused)
    with pytest.raises(Fenced, match="taken over"):
        await paused.rewrite([batch(1, data=b"[]")])
    await paused.release()
    await append(successor)
    assert await hosts[0].logs.read(SMITH, 1, 9) == [batch(1), batch(2)]


async def test_many_held_leases_use_no_connections_and_are_renewed(open_host, database_url):
    stores = await open_host(database_url, connections=2)
    keys = [ActorKey("save-1", f"guard-{n}") for n in range(300)]
    await asyncio.gather(*map(stores.logs.acquire, keys))
    ours = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
    assert query(database_url, f"{ours} AND application_name = 'opengameagent'") <= [(4,)]
    query(database_url, EXPIRE)
    async with asyncio.timeout(10):
        while not await stores.logs.is_held(keys[0]):
            await asyncio.sleep(0.05)
    assert all(await asyncio.gather(*map(stores.logs.is_held, keys)))


async def test_no_append_lands_after_the_restore_that_fences_it(hosts):
    async def write_until_fenced(writer):
        with pytest.raises(Fenced, match="restored"):
            while True:
                await append(writer)

    for session_id in map(str, range(10)):
        writers = [await hosts[0].logs.acquire(ActorKey(session_id, actor)) for actor in "abcdef"]
        writing = asyncio.gather(*map(write_until_fenced, writers))
        await hosts[1].heads.update(session_id, lambda head: replace(head, epoch=1))
        at_restore = await hosts[1].logs.tips(session_id)
        await writing
        assert await hosts[1].logs.tips(session_id) == at_restore


async def test_one_of_many_racing_dispatches_gets_the_lock(hosts):
    for lock in map(str, range(10)):
        sessions = [f"save-{n}" for n in range(8)]
        for session_id in sessions:
            await hosts[0].journal.prepare(operation(lock, session_id, lock=lock))
        racing = [hosts[n % 2].journal.dispatch(s, lock) for n, s in enumerate(sessions)]
        answers = sorted((o.state, moved) for o, moved in await asyncio.gather(*racing))
        assert answers == [("dispatched", True)] + [("prepared", False)] * 7


async def test_racing_updates_lose_nothing(hosts):
    def count(host):
        return asyncio.gather(
            host.documents.update(QUOTAS, "ann", lambda old: (old or b"") + b"."),
            host.heads.update("save-1", lambda head: replace(head, epoch=head.epoch + 1)),
        )

    await asyncio.gather(*map(count, hosts * 40))
    assert await hosts[0].documents.get(QUOTAS, "ann") == b"." * 80
    assert (await hosts[0].heads.read("save-1")).epoch == 80


async def test_a_host_with_a_long_queue_does_not_starve_another(hosts, database_url, monkeypatch):
    monkeypatch.setattr(leases, "_HAND_OVER_SECONDS", 600)  # A slow machine needs a longer start.
    holder = await hosts[0].logs.acquire(SMITH)
    queue = [asyncio.create_task(hosts[0].logs.acquire(SMITH)) for _ in range(20)]
    other = asyncio.create_task(hosts[1].logs.acquire(SMITH))
    await until(lambda: query(database_url, "SELECT wanted FROM opengameagent.leases") == [(True,)])
    await holder.release()
    first, _ = await asyncio.wait([*queue, other], return_when=asyncio.FIRST_COMPLETED)
    for waiting in queue:
        waiting.cancel()
    await asyncio.wait(queue)
    assert first == {other}


async def test_no_write_is_lost_while_two_hosts_compete_for_an_actor(hosts):
    async def run(host):
        writer = await host.logs.acquire(SMITH)
        await append(writer)
        await writer.release()

    await asyncio.gather(*(run(hosts[0]) for _ in range(200)), run(hosts[1]))
    assert (await hosts[1].logs.tip(SMITH)).revision == 201


async def test_every_signal_reaches_each_host_once(hosts):
    topic = "save\x00" * 3000
    notes = ["", "same", "same", "two words\x00", "x" * 1000, "last"]
    heard = [asyncio.Queue(), asyncio.Queue()]
    for host, queue in zip(hosts, heard, strict=True):
        host.signals.listen(topic, queue.put_nowait)
    for note in notes:
        await hosts[0].signals.publish(topic, note)
    assert [await heard[1].get() for _ in notes] == notes
    await hosts[1].signals.publish(topic, "answer")
    assert [await heard[0].get() for _ in range(7)] == [*notes, "answer"]


async def test_listings_go_on_past_a_page(hosts, monkeypatch):
    monkeypatch.setattr("opengameagent_core.stores.postgres.database.PAGE_ROWS", 3)
    stores = hosts[0]
    names = [f"name-{n:02}" for n in range(12)]
    for name in names[:8]:
        await stores.heads.update(name, lambda head: head)
    for name in names[4:]:
        await append(await stores.logs.acquire(ActorKey(name, "smith")))
    for name in names:
        await stores.journal.prepare(operation(name))
        await stores.documents.put(Folder("marks", name), "one", b"")
        await stores.documents.put(Folder("marks", name), "two", b"")
    assert sorted([name async for name, _ in stores.logs.sessions()]) == names
    assert sorted([folder.scope async for folder in stores.documents.folders()]) == names
    assert [o.action.operation_id async for o in stores.journal.operations("save-1")] == names
