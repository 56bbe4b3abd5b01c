"""The journal's write-ahead log, which a process keeps while it has the folder to itself."""

import asyncio
import random
import threading

import pytest
from msgspec.structs import replace

from opengameagent_core.domain.errors import (
    Fenced,
    InvalidInput,
    NotFound,
    StoreDamaged,
    StoreUnavailable,
)
from opengameagent_core.domain.inputs import ActorKey
from opengameagent_core.stores.contract.samples import (
    GATE,
    open_ids,
    operation,
    receipt,
    restore,
    start,
)
from opengameagent_core.stores.files import journal_log
from opengameagent_core.stores.files.journal_log import JournalLog
from opengameagent_core.stores.files.names import digest
from opengameagent_core.stores.memory import MemoryStores
from tests.support.faulty_disk import FaultyDisk

ELSEWHERE = ActorKey("other", "smith")


@pytest.fixture
def disk(tmp_path):
    return FaultyDisk(tmp_path)


async def kill(stores, disk):
    disk.fail_at(0, "crash")
    await stores.aclose()
    disk.recover()


@pytest.fixture
def held_back(monkeypatch):
    """Holds the next group back between its checks and its write, until `go_on` is set."""
    has_checked, go_on, add = threading.Event(), threading.Event(), JournalLog.add

    def add_later(*arguments):
        has_checked.set()
        assert go_on.wait(30)
        return add(*arguments)

    async def hold_back(change):
        monkeypatch.setattr(JournalLog, "add", add_later)
        task = asyncio.create_task(change)
        assert await asyncio.to_thread(has_checked.wait, 30)
        return task, go_on

    return hold_back


async def test_changes_that_arrive_together_share_one_sync(open_stores, disk):
    stores = await open_stores(disk=disk)
    await stores.journal.prepare(operation("first"))
    disk.steps.clear()
    await asyncio.gather(*(stores.journal.prepare(operation(str(n))) for n in range(50)))
    assert disk.steps == ["write", "sync"]


async def test_a_new_operation_is_prepared_and_dispatched_with_one_sync(open_stores, disk):
    stores = await open_stores(disk=disk)
    await stores.journal.prepare(operation("first"))
    disk.steps.clear()
    stored, moved = await stores.journal.prepare_and_dispatch(operation("op"))
    assert (stored.state, moved, disk.steps) == ("dispatched", True, ["write", "sync"])


async def test_a_shared_folder_leaves_the_second_write_to_its_caller(stores, open_stores):
    await open_stores()
    stored, moved = await stores.journal.prepare_and_dispatch(operation("op"))
    assert (stored.state, moved) == ("prepared", False)


async def test_joined_steps_dispatch_only_what_is_new_and_free_to_go(stores):
    await stores.journal.prepare(operation("known"))
    asked = [operation("known"), *(operation(name, lock=GATE) for name in ("free", "free", "held"))]
    outcomes = [await stores.journal.prepare_and_dispatch(each) for each in asked]
    assert [(stored.state, moved) for stored, moved in outcomes] == [
        ("prepared", False),
        ("dispatched", True),
        ("dispatched", False),
        ("prepared", False),
    ]
    await restore(stores)
    with pytest.raises(Fenced):
        await stores.journal.prepare_and_dispatch(operation("late"))


async def test_a_change_is_not_seen_before_it_is_durable(stores, held_back):
    await stores.journal.prepare(operation("op"))
    dispatching, go_on = await held_back(stores.journal.dispatch("save", "op"))
    assert await open_ids(stores) == []
    assert (await stores.journal.get("save", "op")).state == "prepared"
    dispatching.cancel()
    go_on.set()
    await asyncio.wait([dispatching])
    assert await open_ids(stores) == ["op"]  # The cancellation waited for the write.


async def test_a_restore_fences_a_change_that_was_already_checked(stores, held_back):
    await stores.journal.prepare(operation("op"))
    dispatching, go_on = await held_back(stores.journal.dispatch("save", "op"))
    await restore(stores)
    go_on.set()
    with pytest.raises(Fenced):
        await dispatching


async def test_a_deletion_leaves_nothing_of_a_receipt_that_was_under_way(stores, folder, held_back):
    await start(stores, operation("secret"))
    await start(stores, operation("kept", ELSEWHERE))
    completing, go_on = await held_back(stores.journal.complete("save", receipt("secret")))
    await stores.journal.delete_session("save")
    go_on.set()
    with pytest.raises(NotFound):
        await completing
    assert not any(b"secret" in path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert await open_ids(stores, "other") == ["kept"]


async def test_a_change_that_a_newcomer_overtakes_is_checked_again(stores, open_stores, held_back):
    await stores.journal.prepare(operation("op", lock=GATE))
    dispatching, go_on = await held_back(stores.journal.dispatch("save", "op"))
    assert await start(await open_stores(), operation("rival", ELSEWHERE, lock=GATE))
    go_on.set()
    assert await dispatching == (operation("op", lock=GATE), False)


async def test_the_log_stays_small_though_actions_are_never_answered(stores, folder, monkeypatch):
    monkeypatch.setattr(journal_log, "MOVE_AFTER_BYTES", 4096)
    for number in range(200):
        await start(stores, operation(str(number), lock=str(number)))
        assert (folder / "actions/recent.log").stat().st_size < 6 * 4096
    assert await open_ids(stores) == [str(number) for number in range(200)]
    assert not await start(stores, operation("rival", lock="0"))
    for number in range(200):
        await stores.journal.complete("save", receipt(str(number)))
    await stores.aclose()
    assert [*folder.glob("actions/open/*/*"), *folder.glob("actions/conflicts/*/*")] == []
    assert not (folder / "actions/recent.log").exists()


@pytest.mark.parametrize("newcomers", [1, 2])
async def test_whoever_comes_after_a_kill_finds_the_logged_actions(open_stores, disk, newcomers):
    await start(killed := await open_stores(disk=disk), operation("op", lock=GATE))
    await kill(killed, disk)
    for stores in await asyncio.gather(*(open_stores() for _ in range(newcomers))):
        assert await open_ids(stores) == ["op"]
        assert not await start(stores, operation("rival", lock=GATE))


async def test_a_damaged_log_is_named_and_left_alone(open_stores, disk, folder):
    await start(killed := await open_stores(disk=disk), operation("op"))
    await kill(killed, disk)
    log = folder / "actions/recent.log"
    log.write_bytes(damaged := log.read_bytes().replace(b"open_gate", b"open_gaze", 1))
    with pytest.raises(StoreDamaged, match=r"recent\.log is damaged"):
        await open_stores()
    assert log.read_bytes() == damaged


async def test_a_damaged_head_keeps_no_action_from_its_file(stores, open_stores, folder):
    await restore(stores)
    await start(stores, operation("op", epoch=1))
    await start(stores, operation("unharmed", ELSEWHERE))
    [head] = folder.glob("logs/*/*.head")
    whole = head.read_bytes()
    head.write_text("damage")
    newcomer = await open_stores()
    assert await open_ids(newcomer, "other") == ["unharmed"]
    head.write_bytes(whole)
    assert await open_ids(newcomer) == ["op"]


async def test_a_failed_change_does_not_come_back_after_a_later_one(open_stores, disk):
    stores = await open_stores(disk=disk)
    await stores.journal.prepare(operation("op"))
    disk.fail_at(0, "torn", among=["sync"])
    with pytest.raises(StoreUnavailable):
        await stores.journal.dispatch("save", "op")
    disk.recover()
    assert (await stores.journal.cancel("save", "op")).state == "cancelled"
    await kill(stores, disk)
    disk.power_cut()
    assert (await (await open_stores()).journal.get("save", "op")).state == "cancelled"


async def test_a_receipt_that_arrives_during_a_deletion_brings_nothing_back(
    stores, folder, monkeypatch
):
    await start(stores, operation("secret"))
    is_rewriting, has_checked = threading.Event(), threading.Event()
    rewrite, add = JournalLog._rewrite, JournalLog.add
    monkeypatch.setattr(
        JournalLog, "_rewrite", lambda *a: (is_rewriting.set(), has_checked.wait(30), rewrite(*a))
    )
    monkeypatch.setattr(JournalLog, "add", lambda *a: has_checked.set() or add(*a))
    deleting = asyncio.create_task(stores.journal.delete_session("save"))
    await asyncio.to_thread(is_rewriting.wait, 30)
    with pytest.raises(NotFound):
        await stores.journal.complete("save", receipt("secret"))
    await deleting
    assert b"secret" not in (folder / "actions/recent.log").read_bytes()


async def test_a_deletion_reaches_a_log_that_was_half_handed_over(open_stores, disk):
    await (stores := await open_stores(disk=disk)).journal.prepare(operation("op"))
    remove = disk.remove

    def fail_afterwards(path):
        remove(path)
        raise OSError

    disk.remove = fail_afterwards
    with pytest.raises(OSError):
        stores.journal._log.end()
    disk.remove = remove
    await stores.journal.delete_session("save")
    assert await stores.journal.get("save", "op") is None


async def test_deleting_a_session_that_the_log_lacks_needs_no_room_for_it(open_stores, disk):
    await start(stores := await open_stores(disk=disk), operation("op", ELSEWHERE))
    disk.steps.clear()
    await stores.journal.delete_session("save")
    assert "write" not in disk.steps


async def test_saves_and_other_sessions_loads_do_not_hold_a_change_up(stores, held_back):
    preparing, go_on = await held_back(stores.journal.prepare(operation("op")))
    await stores.heads.update("save", lambda head: head)
    await restore(stores, "other")
    assert stores.journal._log._outdated == {digest("other")}
    go_on.set()
    await preparing


async def test_the_log_stays_small_though_every_process_is_killed(
    open_stores, disk, folder, monkeypatch
):
    monkeypatch.setattr(journal_log, "MOVE_AFTER_BYTES", 4096)
    for life in range(30):
        await start(stores := await open_stores(disk=disk), operation(str(life)))
        await stores.journal.complete("save", receipt(str(life)))
        if move := stores.journal._move:
            await move
        await kill(stores, disk)
        assert (folder / "actions/recent.log").stat().st_size < 2 * 4096


async def test_what_a_caller_does_to_its_operation_changes_nothing_in_the_log(stores):
    given = operation("op")
    await stores.journal.prepare(given)
    dispatched, _ = await stores.journal.dispatch("save", "op")
    for each in (given, dispatched, await stores.journal.get("save", "op")):
        each.action.arguments["gate"] = object()
    await stores.aclose()
    await stores.open()
    assert (await stores.journal.get("save", "op")).action == operation("op").action


async def test_a_mistyped_receipt_is_refused_alone(stores):
    await start(stores, operation("op"))
    mistyped = replace(receipt("op"), message=404)
    refused, prepared = await asyncio.gather(
        stores.journal.complete("save", mistyped),
        stores.journal.prepare(operation("other")),
        return_exceptions=True,
    )
    assert isinstance(refused, InvalidInput) and "message" in str(refused)
    assert prepared == operation("other")
    assert await open_ids(stores) == ["op"]


def random_change(chance):
    session, name = chance.choice(["save", "other"]), f"op-{chance.randrange(12)}"
    key, lock = ActorKey(session, "smith"), chance.choice([None, "north", "south"])

    async def prepare(stores):
        epoch = (await stores.heads.read(session)).epoch
        return await stores.journal.prepare(operation(name, key, epoch=epoch, lock=lock))

    weights = {
        prepare: 30,
        lambda stores: stores.journal.dispatch(session, name): 30,
        lambda stores: stores.journal.complete(session, receipt(name)): 15,
        lambda stores: stores.journal.cancel(session, name): 3,
        lambda stores: stores.journal.dispatched(session): 15,
        lambda stores: stores.journal.count_dispatched(): 2,
        lambda stores: stores.journal.delete_session(session): 2,
        lambda stores: restore(stores, session): 1,
    }
    return chance.choices(list(weights), list(weights.values()))[0]


async def outcome_of(change, stores):
    try:
        return await change(stores)
    except (Fenced, NotFound) as error:
        return type(error)


@pytest.mark.parametrize("seed", range(4))
async def test_it_agrees_with_memory_through_moves_and_kills(open_stores, disk, monkeypatch, seed):
    monkeypatch.setattr(journal_log, "MOVE_AFTER_BYTES", 700 * seed)
    chance, model, stores = random.Random(seed), MemoryStores(), await open_stores(disk=disk)
    for step in range(600):
        change = random_change(chance)
        assert await outcome_of(change, stores) == await outcome_of(change, model), step
        if chance.random() < 0.02:
            await kill(stores, disk)
            disk.power_cut()
            stores = await open_stores(disk=disk)
