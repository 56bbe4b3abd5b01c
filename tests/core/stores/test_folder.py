"""What the file stores keep in their folders, and how much work they do."""

import asyncio
import os
import threading

import psutil
import pytest

from opengameagent_core.domain.errors import Fenced, StoreUnavailable
from opengameagent_core.domain.inputs import ActorKey
from opengameagent_core.stores.contract.samples import (
    GATE,
    SMITH,
    append,
    batch,
    open_ids,
    operation,
    receipt,
    restore,
    start,
)
from opengameagent_core.stores.files import signals
from opengameagent_core.stores.files.disk import Disk
from opengameagent_core.stores.files.log_format import encode_log
from opengameagent_core.stores.protocols import Folder, Tip


class SlowDisk(Disk):
    """Once armed, it stops in a sync until told to go on."""

    def __init__(self):
        self.armed, self.stopped, self.go_on = False, threading.Event(), threading.Event()

    def sync(self, fd):
        if self.armed:
            self.stopped.set()
            assert self.go_on.wait(30)
        super().sync(fd)


@pytest.fixture
async def half_way(open_stores):
    """An append that has been written but not synced, and the way to let it finish."""
    disk = SlowDisk()
    stores = await open_stores(disk=disk)
    disk.armed = True
    appending = asyncio.create_task(append(stores, SMITH, batch(1)))
    await asyncio.to_thread(disk.stopped.wait, 30)
    yield appending, disk.go_on.set
    disk.go_on.set()


async def is_waiting(task):
    done, _ = await asyncio.wait([task], timeout=0.1)
    return not done


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


async def test_tips_wait_for_an_append_to_be_durable(second, half_way):
    appending, go_on = half_way
    tips = asyncio.create_task(second.logs.tips("save"))
    assert await is_waiting(tips)
    go_on()
    await appending
    assert await tips == {"smith": Tip(1, 0)}


async def test_a_deletion_cannot_fall_inside_an_append(second, half_way, folder):
    appending, go_on = half_way
    restoring = asyncio.create_task(restore(second))
    assert await is_waiting(restoring)
    go_on()
    await asyncio.gather(appending, restoring)
    await second.logs.delete_session("save")
    with pytest.raises(Fenced):
        await append(second, SMITH, batch(1))
    assert not list(folder.rglob("*.log"))


async def test_a_cancelled_append_keeps_its_lease_until_it_ends(second, half_way):
    appending, go_on = half_way
    appending.cancel()
    assert await is_waiting(appending)
    assert await second.logs.is_held(SMITH)
    go_on()
    await asyncio.wait([appending])
    assert appending.cancelled()
    assert not await second.logs.is_held(SMITH)
    assert await second.logs.tip(SMITH) == Tip(1, 0)


async def test_a_deleted_session_leaves_only_its_epoch(stores, second, folder):
    key = ActorKey("secret-save", "secret-smith")
    await append(stores, key, batch(1))
    await start(stores, operation("secret-op", key, lock=GATE))
    await stores.documents.put(Folder("approvals", key.session_id), "secret-key", b"secret")
    await stores.signals.publish(key.session_id)
    assert not any("secret" in str(path.relative_to(folder)) for path in folder.rglob("*"))

    await restore(stores, key.session_id)
    await stores.logs.delete_session(key.session_id)
    await stores.journal.delete_session(key.session_id)
    await stores.documents.delete_folder(Folder("approvals", key.session_id))
    assert not any(b"secret" in path.read_bytes() for path in files_in(folder))
    await stores.aclose()
    await second.aclose()
    left = {path.suffix for path in files_in(folder) if path.parent.name not in ("latches", "live")}
    assert left == {".json", ".head"}


@pytest.mark.parametrize("names", [("a", "b", "c"), ("data", "data", "data")])
async def test_each_folder_can_be_moved(open_stores, tmp_path, names):
    actions, attachments, approvals = (tmp_path / name for name in names)
    stores = await open_stores(actions=actions, attachments=attachments, approvals=approvals)
    await start(stores, operation("op"))
    folders = [Folder("approvals", "save"), Folder("attachments")]
    for each in folders:
        await stores.documents.put(each, "key", b"value")
    assert [each async for each in stores.documents.folders()] == folders
    assert (actions / "recent.log").exists()
    await stores.aclose()
    assert len(files_in(actions / "operations")) == 1
    assert len(files_in(attachments / "documents/attachments")) == 1
    assert len(files_in(approvals / "documents/approvals")) == 1


async def test_stray_files_are_ignored(stores, folder):
    await append(stores, SMITH, batch(1))
    await start(stores, operation("op"))
    await stores.documents.put(Folder("marks"), "key", b"")
    for path in [path for path in folder.rglob("*") if path.is_dir()]:
        (path / ".DS_Store").write_text("x")
    assert [name async for name, _ in stores.logs.sessions()] == ["save"]
    assert [each async for each in stores.documents.folders()] == [Folder("marks")]
    assert await stores.journal.count_dispatched() == 1


async def test_closing_ends_leases_and_can_be_undone(stores):
    writer = await stores.logs.acquire(SMITH)
    await stores.aclose()
    with pytest.raises(StoreUnavailable):
        await stores.heads.read("save")
    await stores.open()
    successor = await stores.logs.acquire(SMITH)
    with pytest.raises(Fenced):
        await writer.append(batch(1), expected_revision=0, session_epoch=0)
    await writer.release()
    await successor.append(batch(1), expected_revision=0, session_epoch=0)


async def test_held_leases_cost_no_open_files(stores, folder):
    before = len(psutil.Process().open_files())
    keys = [ActorKey("save", str(n)) for n in range(1000)]
    writers = await asyncio.gather(*map(stores.logs.acquire, keys))
    assert len(psutil.Process().open_files()) <= before
    await asyncio.gather(*(writer.release() for writer in writers))
    assert not files_in(folder / "live/leases")


async def test_open_operations_are_found_without_finished_ones(stores, folder):
    await start(stores, operation("finished", lock=GATE))
    await stores.journal.complete("save", receipt("finished"))
    await stores.aclose()
    await stores.open()
    [finished] = files_in(folder / "actions/operations")
    finished.write_text("Reading this would fail.")
    assert await start(stores, operation("open", lock=GATE))
    assert await open_ids(stores) == ["open"]


async def test_a_long_log_is_not_read_whole(stores, folder, monkeypatch):
    await append(stores, SMITH, batch(1))
    [log] = folder.glob("logs/*/*.log")
    batches = [batch(n, size=500, snapshot=n % 20 == 0) for n in range(1, 20_001)]
    log.write_bytes(encode_log(SMITH, batches))
    counts, read = [], os.read
    monkeypatch.setattr(os, "read", lambda fd, count: counts.append(count) or read(fd, count))
    assert await stores.logs.tips("save") == {"smith": Tip(20_000, 0)}
    assert len(await stores.logs.read_from_snapshot(SMITH, 12_345)) == 6
    assert await stores.logs.read(SMITH, 77, 78) == batches[76:78]
    assert 0 < sum(counts) < log.stat().st_size / 10


async def test_an_unread_inbox_is_bounded(stores, second, folder):
    await asyncio.to_thread(second.signals.stop)
    for _ in range(3000):
        await stores.signals.publish("topic", "n" * 1000)
    await stores.aclose()
    [inbox] = folder.rglob("*.inbox")
    assert inbox.stat().st_size == signals.INBOX_BYTES
