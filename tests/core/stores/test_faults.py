"""Each write of the file stores is failed at each of its steps, and compared with memory."""

import os
import shutil
import tempfile
from contextlib import asynccontextmanager, suppress
from itertools import count
from pathlib import Path

import pytest

from opengameagent_core.domain.errors import StoreDamaged, StoreUnavailable
from opengameagent_core.domain.inputs import ActorKey
from opengameagent_core.stores.contract.samples import (
    GATE,
    SMITH,
    append,
    batch,
    operation,
    receipt,
    restore,
    start,
)
from opengameagent_core.stores.files import FileStores, journal_log
from opengameagent_core.stores.memory import MemoryStores
from opengameagent_core.stores.protocols import Folder
from tests.support.faulty_disk import FAULTS, TEARABLE, FaultyDisk

MARKS = Folder("marks", "save")
RIVAL_ACTOR = ActorKey("other", "smith")
RIVAL = operation("rival", RIVAL_ACTOR, lock=GATE)


@pytest.fixture
def tmp_path():
    """In memory where there is such a folder: the disk is simulated, and trials are many."""
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.path.isdir("/dev/shm") else None) as path:
        yield Path(path)


async def append_once(stores, new):
    writer = await stores.logs.acquire(SMITH)
    try:
        if (last := writer.tip.revision) < new.revision:
            await writer.append(new, expected_revision=last, session_epoch=new.epoch)
    finally:
        await writer.release()


async def rewrite(stores):
    writer = await stores.logs.acquire(SMITH)
    try:
        await writer.rewrite([batch(2, snapshot=True)])
    finally:
        await writer.release()


async def restore_once(stores):
    if (await stores.heads.read("save")).epoch == 0:
        await restore(stores)


# Each may be repeated, as a caller would after a failure, and builds on those before it.
async def prepare_and_dispatch(stores):
    if isinstance(stores, MemoryStores):
        await start(stores, operation("d"))
    else:
        await stores.journal.prepare_and_dispatch(operation("d"))


WRITES = {
    "first append": lambda s: append_once(s, batch(1)),
    "append": lambda s: append_once(s, batch(2, size=2000)),
    "rewrite": rewrite,
    "put": lambda s: s.documents.put(MARKS, "a", b"first"),
    "update": lambda s: s.documents.update(MARKS, "a", lambda _: b"second"),
    "delete": lambda s: s.documents.delete(MARKS, "a"),
    "put again": lambda s: s.documents.put(MARKS, "a", b"third"),
    "prepare": lambda s: s.journal.prepare(operation("a", lock=GATE)),
    "dispatch": lambda s: s.journal.dispatch("save", "a"),
    "complete": lambda s: s.journal.complete("save", receipt("a")),
    "prepare again": lambda s: s.journal.prepare(operation("b", lock=GATE)),
    "dispatch again": lambda s: s.journal.dispatch("save", "b"),
    "prepare yet again": lambda s: s.journal.prepare(operation("c")),
    "cancel": lambda s: s.journal.cancel("save", "c"),
    "prepare and dispatch": prepare_and_dispatch,
    "restore": restore_once,
    "append after restore": lambda s: append_once(s, batch(3, epoch=1)),
    "delete journal": lambda s: s.journal.delete_session("save"),
    "delete folder": lambda s: s.documents.delete_folder(MARKS),
    "delete logs": lambda s: s.logs.delete_session("save"),
}


async def observe(stores):
    return {
        "tips": await stores.logs.tips("save"),
        "log": await stores.logs.read(SMITH, 1, 99),
        "head": await stores.heads.read("save"),
        "document": await stores.documents.get(MARKS, "a"),
        "open": await stores.journal.dispatched("save"),
        **{name: await stores.journal.get("save", name) for name in "abcd"},
    }


@asynccontextmanager
async def process(disk, root):
    stores = FileStores(root / "data", disk=disk)
    try:
        await stores.open()
        yield stores
    finally:
        await stores.aclose()


class Trial:
    """One write, with the folder as it was before, and what memory shows before and after."""

    def __init__(self, tmp_path, name, situation="fresh"):
        self.name, self.write, self.situation = name, WRITES[name], situation
        self.template, self.root = tmp_path / "template", tmp_path / "trial"

    async def prepare(self):
        model = MemoryStores()
        self.template.mkdir()
        async with process(FaultyDisk(self.template), self.template) as stores:
            for earlier in list(WRITES)[: list(WRITES).index(self.name)]:
                await WRITES[earlier](model)
                await WRITES[earlier](stores)
        shutil.rmtree(self.template / "data/live")
        self.before = await observe(model)
        await self.write(model)
        self.after = await observe(model)
        assert self.before != self.after

    def fresh_disk(self):
        shutil.rmtree(self.root, ignore_errors=True)
        shutil.copytree(self.template, self.root)
        return FaultyDisk(self.root)

    @asynccontextmanager
    async def writer(self, disk):
        """The process that makes the write. It may have a journal's log already, or company."""
        async with process(disk, self.root) as stores:
            if self.situation == "logging":
                await stores.journal.prepare(operation("earlier", RIVAL_ACTOR))
            if self.situation == "shared":
                async with process(disk, self.root):
                    pass
            yield stores

    async def steps(self):
        disk = self.fresh_disk()
        async with self.writer(disk) as stores:
            first = len(disk.steps)
            await self.write(stores)
            return disk.steps[first:]

    async def attempt(self, stores):
        """Whether the write was acknowledged."""
        with suppress(StoreUnavailable):
            await self.write(stores)
            return True
        return False

    async def check_whole_or_absent(self, stores, acknowledged):
        seen = await observe(stores)
        if acknowledged:
            assert seen == self.after
        elif self.name == "delete journal":  # Its operations go one by one.
            assert all(seen[part] in (self.before[part], self.after[part]) for part in seen)
        else:
            assert seen in (self.before, self.after)
        return seen

    async def check_durable_and_locked(self, disk, expected):
        disk.power_cut()
        async with process(disk, self.root) as stores:
            assert await observe(stores) == expected
            assert await start(stores, RIVAL) == (not expected["open"])

    async def power_cut(self, step, fault):
        disk = self.fresh_disk()
        async with self.writer(disk) as stores:
            disk.fail_at(step, fault)
            acknowledged = await self.attempt(stores)
        assert disk.fired
        disk.power_cut()
        async with process(disk, self.root) as stores:
            await self.check_whole_or_absent(stores, acknowledged)
            await self.write(stores)
        await self.check_durable_and_locked(disk, self.after)

    async def kill(self, step):
        """What the next process is shown must survive a later power cut."""
        disk = self.fresh_disk()
        async with self.writer(disk) as stores:
            disk.fail_at(step, "crash")
            acknowledged = await self.attempt(stores)
        disk.recover()
        async with process(disk, self.root) as stores:
            seen = await self.check_whole_or_absent(stores, acknowledged)
            if self.name.startswith("delete"):  # A removal is durable only once acknowledged.
                await self.write(stores)
                seen = self.after
        await self.check_durable_and_locked(disk, seen)

    async def fill(self, step):
        disk = self.fresh_disk()
        async with self.writer(disk) as stores:
            disk.fail_at(step, "full")
            acknowledged = await self.attempt(stores)
            with pytest.raises(StoreUnavailable, match="No space left"):
                await stores.check()
            assert not list(self.root.rglob("*.tmp"))
            assert all(log.read_bytes()[-1:] in b"\n" for log in self.root.glob("*/logs/*/*.log"))
            disk.recover()
            await stores.check()
            await self.check_whole_or_absent(stores, acknowledged)
            await self.write(stores)
        await self.check_durable_and_locked(disk, self.after)

    async def run(self):
        await self.prepare()
        for step, kind in enumerate(await self.steps()):
            await self.power_cut(step, "crash")
            await self.kill(step)
            await self.fill(step)
            if kind in TEARABLE:
                await self.power_cut(step, "torn")


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in WRITES if not name.endswith("again")])
async def test_a_write_is_whole_or_absent_at_every_step(tmp_path, name):
    await Trial(tmp_path, name).run()


@pytest.mark.slow
@pytest.mark.parametrize("situation", ["logging", "shared"])
@pytest.mark.parametrize("name", ["prepare", "dispatch", "complete", "cancel", "delete journal"])
async def test_so_is_a_change_to_the_journal_however_it_is_stored(tmp_path, name, situation):
    await Trial(tmp_path, name, situation).run()


@pytest.mark.slow
async def test_so_are_two_steps_that_share_one_append(tmp_path):
    await Trial(tmp_path, "prepare and dispatch", "logging").run()


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("is_power_cut", [False, True])
async def test_moving_the_journals_log_to_files_loses_nothing(
    tmp_path, monkeypatch, fault, is_power_cut
):
    """Each change starts a move, and closing moves the rest. Any step of either may fail."""
    monkeypatch.setattr(journal_log, "MOVE_AFTER_BYTES", 0)
    changes = list(WRITES.values())[list(WRITES).index("prepare") : list(WRITES).index("restore")]
    states = [await observe(model := MemoryStores())]
    for change in changes:
        await change(model)
        states.append(await observe(model))
    for step in count():
        (root := tmp_path / str(step)).mkdir()
        disk, acknowledged = FaultyDisk(root), 0
        async with process(disk, root) as stores:
            disk.fail_at(step, fault)
            with suppress(StoreUnavailable):
                for change in changes:
                    await change(stores)
                    acknowledged += 1
        if not disk.fired:
            break
        disk.power_cut() if is_power_cut else disk.recover()
        async with process(disk, root) as stores:
            assert (seen := await observe(stores)) in states[acknowledged : acknowledged + 2]
        disk.power_cut()
        async with process(disk, root) as stores:
            assert await observe(stores) == seen
            assert await start(stores, RIVAL) == (not seen["open"])
    assert step > 50


@pytest.mark.parametrize("name", ["first append", "dispatch"])
@pytest.mark.parametrize("sync", ["sync", "sync_folder"])
async def test_a_missing_sync_is_caught(tmp_path, monkeypatch, name, sync):
    monkeypatch.setattr(FaultyDisk, sync, lambda *_: None)
    with pytest.raises((AssertionError, StoreDamaged)):
        await Trial(tmp_path, name).run()


@pytest.mark.slow
async def test_setting_up_survives_a_crash_at_every_step(tmp_path):
    for step in count():
        root = tmp_path / str(step)
        root.mkdir()
        disk = FaultyDisk(root)
        disk.fail_at(step, "torn")
        with suppress(StoreUnavailable):
            async with process(disk, root):
                pass
        if not disk.fired:
            break
        disk.recover()
        async with process(disk, root) as stores:
            await append(stores, SMITH, batch(1))
        disk.power_cut()
        async with process(disk, root) as stores:
            assert await stores.logs.read(SMITH, 1, 1) == [batch(1)]
    assert step > 20
