"""What the action journal must do."""

import asyncio

import pytest
from msgspec.structs import replace

from opengameagent_core.domain.errors import Fenced, NotFound
from opengameagent_core.domain.inputs import ActorKey
from opengameagent_core.stores.contract.samples import (
    GATE,
    GUARD,
    open_ids,
    operation,
    receipt,
    restore,
    start,
)
from opengameagent_core.stores.protocols import Stores

ELSEWHERE = ActorKey("other", "smith")


class JournalContract:
    async def test_an_operation_only_moves_forward(self, stores: Stores, second: Stores) -> None:
        journal, prepared = stores.journal, operation("op")
        dispatched = replace(prepared, state="dispatched")
        completed = replace(prepared, state="completed", receipt=receipt("op"))

        assert await journal.prepare(prepared) == prepared
        assert await journal.prepare(operation("op", GUARD)) == prepared
        assert await journal.complete("save", receipt("op")) == prepared
        assert await open_ids(stores) == []

        assert await journal.dispatch("save", "op") == (dispatched, True)
        assert await journal.dispatch("save", "op") == (dispatched, False)
        assert await journal.cancel("save", "op") == dispatched
        assert await second.journal.dispatched("save") == [dispatched]

        assert await second.journal.complete("save", receipt("op")) == completed
        assert await journal.complete("save", receipt("op", "jammed")) == completed
        assert await journal.dispatch("save", "op") == (completed, False)
        assert await journal.prepare(prepared) == await journal.get("save", "op") == completed
        assert await open_ids(stores) == []

    async def test_a_cancelled_operation_is_never_dispatched(self, stores: Stores) -> None:
        cancelled = replace(await stores.journal.prepare(operation("op")), state="cancelled")
        assert await stores.journal.cancel("save", "op") == cancelled
        assert await stores.journal.dispatch("save", "op") == (cancelled, False)
        assert await stores.journal.complete("save", receipt("op")) == cancelled

    async def test_an_operation_is_unknown_to_other_sessions(self, stores: Stores) -> None:
        await start(stores, operation("op", ELSEWHERE))
        assert await stores.journal.get("save", "op") is None
        assert await stores.journal.cancel("save", "op") is None
        with pytest.raises(NotFound):
            await stores.journal.dispatch("save", "op")
        with pytest.raises(NotFound):
            await stores.journal.complete("save", receipt("op"))
        assert await start(stores, operation("op"))

    async def test_one_of_many_callers_dispatches(self, stores: Stores, second: Stores) -> None:
        moved = await asyncio.gather(*(start(s, operation("op")) for s in [stores, second] * 5))
        assert moved.count(True) == 1

    async def test_one_of_many_receipts_wins(self, stores: Stores, second: Stores) -> None:
        await start(stores, operation("op"))
        handles = enumerate([stores, second] * 5)
        answers = await asyncio.gather(
            *(each.journal.complete("save", receipt("op", str(n))) for n, each in handles)
        )
        assert answers == [await stores.journal.get("save", "op")] * 10

    async def test_open_operations_come_oldest_first(self, stores: Stores) -> None:
        for name in "dbeac":
            await start(stores, operation(name, GUARD) if name in "ba" else operation(name))
        await start(stores, operation("z", ELSEWHERE))
        await stores.journal.complete("save", receipt("e"))
        assert await open_ids(stores) == ["d", "b", "a", "c"]
        assert await open_ids(stores, "save", "guard") == ["b", "a"]
        assert await stores.journal.count_dispatched() == 5

    async def test_a_lock_holds_until_the_receipt(self, stores: Stores, second: Stores) -> None:
        waiting = operation("second", ELSEWHERE, lock=GATE)
        assert await start(stores, operation("first", lock=GATE))
        assert not await start(second, waiting)
        assert await second.journal.get("other", "second") == waiting
        assert await start(second, operation("unrelated", lock="0" * 64))
        await stores.journal.complete("save", receipt("first"))
        assert await start(second, waiting)

    async def test_one_of_many_rivals_gets_a_lock(self, stores: Stores, second: Stores) -> None:
        rivals = [
            start(handle, operation("op", ActorKey(f"save {n}", "smith"), lock=GATE))
            for n, handle in enumerate([stores, second] * 6)
        ]
        assert (await asyncio.gather(*rivals)).count(True) == 1

    async def test_a_restore_retires_operations(self, stores: Stores, second: Stores) -> None:
        await start(stores, operation("sent"))
        await stores.journal.prepare(operation("unsent"))
        await restore(second)
        assert await open_ids(stores) == []
        assert await stores.journal.count_dispatched() == 0
        with pytest.raises(Fenced):
            await stores.journal.dispatch("save", "unsent")
        with pytest.raises(Fenced):
            await stores.journal.prepare(operation("late"))
        assert await stores.journal.get("save", "late") is None
        assert (await stores.journal.complete("save", receipt("sent"))).state == "completed"

    async def test_a_retired_operation_holds_no_lock(self, stores: Stores) -> None:
        await start(stores, operation("old", lock=GATE))
        await restore(stores)
        assert await start(stores, operation("new", ELSEWHERE, lock=GATE))
        await stores.journal.complete("save", receipt("old"))
        assert not await start(stores, operation("third", epoch=1, lock=GATE))

    async def test_deleting_frees_only_its_own_locks(self, stores: Stores) -> None:
        await start(stores, operation("op", lock=GATE))
        await stores.journal.delete_session("save")
        assert await stores.journal.get("save", "op") is None
        assert [each async for each in stores.journal.operations("save")] == []
        assert await start(stores, operation("op", ELSEWHERE, lock=GATE))
        await stores.journal.prepare(operation("rival", lock=GATE))
        await stores.journal.delete_session("save")
        assert not await start(stores, operation("rival", lock=GATE))
        assert await stores.journal.count_dispatched() == 1

    async def test_put_stores_an_operation_as_given(self, stores: Stores) -> None:
        await restore(stores)
        given = [
            replace(operation("a", epoch=1, lock=GATE), state="dispatched", in_process=True),
            replace(operation("b", lock=GATE), state="dispatched"),
            replace(operation("c", lock=GATE), state="completed", receipt=receipt("c")),
        ]
        for each in given * 2:
            await stores.journal.put(each)
        stored = [each async for each in stores.journal.operations("save")]
        assert sorted(stored, key=lambda each: each.action.operation_id) == given
        assert await open_ids(stores) == ["a"]
        assert not await start(stores, operation("rival", ELSEWHERE, lock=GATE))
