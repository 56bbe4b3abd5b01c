"""Forks, exports and imports carry a whole mind, and no usage or live action."""

import asyncio
from itertools import count

import pytest

from opengameagent_core import ActorKey, Conflict, Limits, NotFound, StoreError
from tests.saves.village import (
    SESSION,
    Pause,
    builder,
    heard,
    messages,
    notes,
    overtake_by_deletion,
    requests_paid,
    tell,
    with_image,
)
from tests.support.images import picture
from tests.support.library import commit, next_action, prompt, said


async def fork(runtime):
    await runtime.archives.fork(SESSION, "slot", "copy")


async def export_and_import(runtime):
    await runtime.archives.import_("copy", await runtime.archives.export(SESSION, "slot"))


@pytest.mark.parametrize("copy", [fork, export_and_import])
async def test_a_copy_starts_at_the_mark_and_outlives_its_source(runtime, launch, copy):
    await tell(runtime, "note price")
    await runtime.saves.checkpoint(SESSION, "slot")
    await tell(runtime, "note abandoned")
    await runtime.saves.restore(SESSION, "slot")
    shown = await runtime.run(with_image("look", input_id="look"))
    await tell(runtime, "halt", actor_id="guard")
    await runtime.saves.checkpoint(SESSION, "slot")
    await tell(runtime, "note later")

    await copy(runtime)
    await runtime.saves.delete_session(SESSION)

    runtime = await launch()
    assert await heard(runtime, "smith", "copy") == ["note price", "look"]
    assert await heard(runtime, "guard", "copy") == ["halt"]
    assert await requests_paid(runtime, "smith", "copy") == 0
    [image] = shown.agent.new_messages[0].attachments
    _, data = await runtime.attachments.read(ActorKey("copy", "smith"), image.attachment_id)
    assert data == picture(size=(8, 8))
    repeat = await runtime.run(said(session_id="copy", input_id="look"))
    assert (repeat.status, repeat.agent.usage.total_tokens) == ("Duplicate", 0)
    assert await notes(runtime, session_id="copy") == ["Note: price"]


@pytest.mark.parametrize("copy", [fork, export_and_import])
@pytest.mark.parametrize("backend", ["memory"], indirect=True)
async def test_a_long_summarized_mind_is_copied_exactly(backend, copy):
    async with builder(backend.stores()).limits(Limits(window_messages=40)).build() as runtime:
        for number in range(150):
            runtime.provider.otherwise = lambda request, n=number: f"This is my answer to {n}."
            await tell(runtime, f"word {number}")
        await runtime.drain(20)
    async with builder(backend.stores()).build() as runtime:
        await runtime.saves.checkpoint(SESSION, "slot")
        await copy(runtime)
        copied = await messages(runtime, "smith", "copy")
        assert [m.content for m in copied] == [m.content for m in await messages(runtime)]
        for session_id in (SESSION, "copy"):
            await tell(runtime, "next", session_id=session_id, input_id="next")
        assert "Summary of" in prompt(runtime.provider, -1) == prompt(runtime.provider, -2)


async def test_a_fork_needs_a_checkpoint_and_a_new_session(runtime):
    await runtime.saves.checkpoint(SESSION, "slot")
    await tell(runtime, "hello", session_id="played")
    with pytest.raises(NotFound):
        await runtime.archives.fork(SESSION, "unknown", "copy")
    with pytest.raises(NotFound):
        await runtime.archives.export("unknown")
    outcomes = await asyncio.gather(fork(runtime), fork(runtime), return_exceptions=True)
    assert sorted(isinstance(outcome, Conflict) for outcome in outcomes) == [False, True]
    for taken in (SESSION, "played"):
        with pytest.raises(Conflict):
            await runtime.archives.fork(SESSION, "slot", taken)
    await runtime.saves.delete_session("played")
    await runtime.archives.fork(SESSION, "slot", "played")


@pytest.mark.parametrize("where", ["here", "another host"])
async def test_an_import_replaces_a_live_session_like_a_restore(runtime, launch, where):
    await tell(runtime, "from the archive", session_id="source")
    archive = await runtime.archives.export("source")
    await tell(runtime, "mine", metadata={"generationId": "old"})
    await tell(runtime, "mine", actor_id="guard")
    await runtime.saves.checkpoint(SESSION, "slot")
    runs = [await runtime.start(said("open north")), await runtime.start(said("ponder"))]
    await next_action(runtime)

    await (runtime if where == "here" else await launch()).archives.import_(SESSION, archive)

    for run in runs:
        assert (await run.result()).status != "Completed"
    assert (await heard(runtime), await heard(runtime, "guard")) == (["from the archive"], [])
    assert await requests_paid(runtime) == 2
    assert await runtime.actions.claim(SESSION) == []
    with pytest.raises(Conflict):
        await runtime.run(said(metadata={"generationId": "old"}))
    await runtime.saves.restore(SESSION, "slot")
    assert await heard(runtime) == await heard(runtime, "guard") == ["mine"]


async def test_a_checkpoint_in_the_middle_of_an_import_holds_the_old_minds(runtime):
    for actor_id in ("guard", "smith"):
        await tell(runtime, "theirs", session_id="source", actor_id=actor_id)
        await tell(runtime, "mine", actor_id=actor_id)
    archive = await runtime.archives.export("source")
    pause = Pause(runtime.stores.logs, "read_from_snapshot", lambda k, _: k.actor_id == "smith")
    importing = asyncio.create_task(runtime.archives.import_(SESSION, archive))
    await pause.reached.wait()
    assert await heard(runtime, "guard") == ["mine"]
    await runtime.saves.checkpoint(SESSION, "slot")
    pause.go.set()
    await importing
    assert await heard(runtime) == await heard(runtime, "guard") == ["theirs"]
    await runtime.saves.restore(SESSION, "slot")
    assert await heard(runtime) == await heard(runtime, "guard") == ["mine"]


@pytest.mark.parametrize("was_aborted", [False, True])
async def test_a_failed_import_loses_no_receipt(runtime, launch, was_aborted):
    await tell(runtime, "theirs", session_id="source")
    archive = await runtime.archives.export("source")
    run = await runtime.start(order := said("open north"))
    action = await next_action(runtime)
    run.abort() if was_aborted else run.disconnect()
    await run.result()
    updates = count()
    last_step = Pause(runtime.stores.heads, "update", lambda *_: next(updates) == 1)
    importing = asyncio.create_task(runtime.archives.import_(SESSION, archive))
    await last_step.reached.wait()
    importing.cancel()
    await asyncio.wait([importing])

    runtime = await launch()
    await commit(runtime, action, result="a creak")
    assert (await runtime.run(said() if was_aborted else order)).status == "Completed"
    assert "a creak" in prompt(runtime.provider)


async def test_a_fork_whose_source_is_deleted_under_it_leaves_nothing(runtime):
    for actor_id in ("guard", "smith"):
        await tell(runtime, "hello", actor_id=actor_id)
    await runtime.saves.checkpoint(SESSION, "slot")
    pause = Pause(runtime.stores.logs, "read", lambda key, *_: key.actor_id == "smith")
    forking = await overtake_by_deletion(runtime, fork(runtime), pause)
    with pytest.raises(StoreError) as failure:
        await forking
    assert failure.value.code == "session_conflict"
    assert await heard(runtime, "guard", "copy") == []
