"""A process that has the folder to itself does less, until another one opens the folder."""

import asyncio
import errno
import os
import threading

import psutil
import pytest

from opengameagent_core.domain.errors import Fenced, StoreUnavailable
from opengameagent_core.domain.inputs import ActorKey
from opengameagent_core.stores.contract.samples import (
    GUARD,
    SMITH,
    append,
    batch,
    operation,
    receipt,
    restore,
    start,
)
from opengameagent_core.stores.files import FileStores, exclusive, known_files
from opengameagent_core.stores.files.disk import Disk
from opengameagent_core.stores.files.log_format import encode_log
from opengameagent_core.stores.files.open_logs import MOST_OPEN
from opengameagent_core.stores.protocols import Folder, Tip
from tests.support.faulty_disk import FaultyDisk

MARKS = Folder("marks", "save")


@pytest.fixture
def coarse_clock(monkeypatch):
    """Every file looks unchanged, as on a file system with no inodes and a slow clock."""
    monkeypatch.setattr(known_files, "_fingerprint", lambda status: (0, 0, 0))


async def test_a_warm_append_opens_no_file(open_stores, tmp_path, monkeypatch):
    stores = await open_stores(disk=(disk := FaultyDisk(tmp_path)))
    await restore(stores)
    await append(stores, SMITH, batch(1, epoch=1))
    opened, real_open = [], os.open
    monkeypatch.setattr(os, "open", lambda path, *a: opened.append(path) or real_open(path, *a))
    disk.steps.clear()
    await append(stores, SMITH, batch(2, epoch=1))
    assert await stores.logs.tip(SMITH) == Tip(2, 1)
    assert disk.steps == ["write", "sync"]
    assert opened == []


async def test_few_logs_are_kept_open_and_none_once_the_folder_is_shared(stores, open_stores):
    def open_logs():
        return [f for f in psutil.Process().open_files() if f.path.startswith(stores.heads.root)]

    for number in range(MOST_OPEN + 10):
        await append(stores, ActorKey("save", str(number)), batch(1))
    assert len(open_logs()) == MOST_OPEN
    await open_stores()
    assert open_logs() == []


@pytest.mark.parametrize("change", ["restore", "delete", "rewrite"])
async def test_a_log_that_is_kept_open_follows_what_happens_to_its_session(stores, change):
    writer = await stores.logs.acquire(SMITH)
    await writer.append(batch(1), expected_revision=0, session_epoch=0)
    await writer.append(batch(2), expected_revision=1, session_epoch=0)
    if change == "rewrite":
        await writer.rewrite([batch(2, snapshot=True)])
        await writer.append(batch(3), expected_revision=2, session_epoch=0)
        assert await stores.logs.read(SMITH, 1, 3) == [batch(2, snapshot=True), batch(3)]
    else:
        await (restore(stores) if change == "restore" else stores.logs.delete_session("save"))
        with pytest.raises(Fenced):
            await writer.append(batch(3), expected_revision=2, session_epoch=0)


async def test_a_log_that_is_swapped_for_its_copy_during_a_run_gets_the_next_runs(stores, folder):
    writer = await stores.logs.acquire(SMITH)
    await writer.append(batch(1), expected_revision=0, session_epoch=0)
    [path] = folder.glob("logs/*/*.log")
    (folder / "copy").write_bytes(path.read_bytes())
    (folder / "copy").replace(path)
    await writer.release()
    await append(stores, SMITH, batch(2))
    assert path.read_bytes() == encode_log(SMITH, [batch(1), batch(2)])


@pytest.mark.parametrize("is_removed", [False, True])
async def test_a_log_that_is_kept_open_may_be_swapped_between_runs(stores, folder, is_removed):
    await append(stores, SMITH, batch(1), batch(2))
    [path] = folder.glob("logs/*/*.log")
    path.unlink()
    kept = [] if is_removed else [batch(1)]
    if kept:
        path.write_bytes(encode_log(SMITH, kept))
    await append(stores, SMITH, batch(3))
    assert path.read_bytes() == encode_log(SMITH, [*kept, batch(3)])


async def test_a_newcomer_obeys_the_leases_that_were_only_in_memory(stores, open_stores, folder):
    writer, lease = await stores.logs.acquire(SMITH), await stores.leases.acquire("name")
    await (await stores.logs.acquire(GUARD)).release()
    assert not list((folder / "live/leases").iterdir())

    newcomer = await open_stores()
    assert await newcomer.logs.is_held(SMITH) and not await newcomer.logs.is_held(GUARD)
    assert await newcomer.leases.try_acquire("name") is None
    await writer.append(batch(1), expected_revision=0, session_epoch=0)
    await writer.release()
    await lease.release()
    await append(newcomer, SMITH, batch(2))
    assert await newcomer.leases.try_acquire("name")


async def test_no_lease_is_held_twice_or_left_behind_while_newcomers_arrive(stores, open_stores):
    holders, stop = set(), asyncio.Event()

    async def take_turns(own, name):
        while not stop.is_set():
            lease = await own.leases.acquire(name)
            assert name not in holders
            holders.add(name)
            await asyncio.sleep(0)
            holders.remove(name)
            await lease.release()
            await asyncio.sleep(0)

    names = [f"lease-{number}" for number in range(20)]
    busy = [asyncio.create_task(take_turns(stores, name)) for name in names]
    for newcomer in await asyncio.gather(open_stores(), open_stores()):
        for name in names:
            lease = await newcomer.leases.acquire(name)
            assert name not in holders
            await lease.release()
    stop.set()
    await asyncio.gather(*busy)
    assert all([await newcomer.leases.try_acquire(name) for name in names])


async def test_a_newcomer_waits_for_a_write_that_took_no_file_lock(open_stores):
    is_syncing, go_on = threading.Event(), threading.Event()

    class SlowDisk(Disk):
        def write(self, fd, data):
            super().write(fd, data)
            if b"said" in data:
                is_syncing.set()
                assert go_on.wait(30)

    appending = asyncio.create_task(append(await open_stores(disk=SlowDisk()), SMITH, batch(1)))
    await asyncio.to_thread(is_syncing.wait, 30)
    opening = asyncio.create_task(open_stores())
    done, _ = await asyncio.wait([opening], timeout=3 * exclusive.POLL_SECONDS)
    go_on.set()
    assert not done
    assert await (await opening).logs.tip(SMITH) == Tip(1, 0)
    await appending


async def test_a_second_call_of_open_waits_for_the_folder_too(stores, folder):
    await stores.logs.acquire(SMITH)
    newcomer = FileStores(folder)
    opening = asyncio.create_task(newcomer.open())
    await asyncio.sleep(0)
    await newcomer.open()
    assert await newcomer.logs.is_held(SMITH)
    await opening
    await newcomer.aclose()


async def test_on_a_full_disk_the_reserve_makes_room_for_the_leases(open_stores, folder):
    reserve = folder / "live/reserve"

    class FullDisk(Disk):
        whole_reserve = None

        def write(self, fd, data):
            if self.whole_reserve and self.whole_reserve == reserve.stat().st_size:
                raise OSError(errno.ENOSPC, "No space left on device")
            super().write(fd, data)

    stores = await open_stores(disk=(disk := FullDisk()))
    await stores.logs.acquire(SMITH)
    disk.whole_reserve = reserve.stat().st_size
    assert await (await open_stores()).logs.is_held(SMITH)


async def test_a_newcomer_is_refused_while_the_folder_cannot_be_shared(
    open_stores, tmp_path, monkeypatch
):
    stores = await open_stores(disk=(disk := FaultyDisk(tmp_path)))
    await stores.logs.acquire(SMITH)
    disk.fail_at(0, "crash")
    with monkeypatch.context() as impatient:
        impatient.setattr(exclusive, "PATIENCE_SECONDS", 3 * exclusive.POLL_SECONDS)
        with pytest.raises(StoreUnavailable, match="has not shared it"):
            await open_stores()
    disk.recover()
    assert await (await open_stores()).logs.is_held(SMITH)


@pytest.mark.usefixtures("coarse_clock")
async def test_nothing_is_remembered_from_before_the_stores_were_closed(stores, open_stores):
    await restore(stores)
    await stores.aclose()
    await restore(other := await open_stores())
    await other.aclose()
    await stores.open()
    assert (await stores.heads.read("save")).epoch == 2


@pytest.mark.usefixtures("coarse_clock")
@pytest.mark.parametrize("is_by_newcomer", [False, True])
async def test_what_was_remembered_gives_way_to_a_later_write(stores, open_stores, is_by_newcomer):
    await restore(stores)
    await append(stores, SMITH, batch(1, epoch=1))
    await start(stores, operation("op", epoch=1))
    await stores.documents.put(MARKS, "key", b"old")

    other = await open_stores() if is_by_newcomer else stores
    await append(other, SMITH, batch(2, epoch=1))
    await other.journal.complete("save", receipt("op"))
    await other.documents.put(MARKS, "key", b"new" * 1000)
    await restore(other)

    writer = await stores.logs.acquire(SMITH)
    assert (writer.tip, writer.session_epoch) == (Tip(2, 1), 2)
    assert (await stores.heads.read("save")).epoch == 2
    assert (await stores.journal.get("save", "op")).state == "completed"
    assert await stores.documents.get(MARKS, "key") == b"new" * 1000


async def test_a_log_that_is_put_back_is_noticed_without_a_restart(stores, folder):
    await append(stores, SMITH, batch(1), batch(2))
    [path] = folder.glob("logs/*/*.log")
    path.write_bytes(encode_log(SMITH, [batch(1)]))
    assert await stores.logs.tip(SMITH) == Tip(1, 0)
    await append(stores, SMITH, batch(3))
    assert path.read_bytes() == encode_log(SMITH, [batch(1), batch(3)])


@pytest.mark.parametrize("was_killed", [False, True])
async def test_the_file_system_is_synced_only_after_a_kill(tmp_path, folder, was_killed):
    stores = FileStores(folder, disk=(disk := FaultyDisk(tmp_path)))
    await stores.open()
    await append(stores, SMITH, batch(1))
    if was_killed:
        disk.fail_at(0, "crash")
    await stores.aclose()
    disk.recover()
    for _ in range(2):
        await stores.open()
        await stores.aclose()
    assert disk.steps.count("sync_file_system") == was_killed
