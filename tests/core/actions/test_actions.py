"""An action happens once, and only the game decides its outcome."""

import asyncio
import threading
import uuid
from dataclasses import replace

import pytest

from opengameagent_core import (
    Action,
    ActorKey,
    CallPosition,
    Conflict,
    FileStores,
    GameThread,
    MemoryStores,
    Outcome,
    Quotas,
    RunOptions,
    RuntimeBuilder,
    RuntimeThread,
    ToolError,
    Use,
    action,
)
from opengameagent_core.actions.dispatcher import Dispatcher
from opengameagent_core.actions.operation_ids import operation_id
from opengameagent_core.stores.files.journal_log import JournalLog
from tests.support.library import (
    GATE,
    SMITH,
    Watcher,
    commit,
    next_action,
    prompt,
    said,
    tool_messages,
)

OPEN = Use("open_gate", gate="north")
HASTY_GATE = replace(GATE, timeout_seconds=0.05)


@pytest.fixture(params=["memory", "files"])
def stores(request, tmp_path):
    """The files' journal joins an action's first two steps, and the one in memory does not."""
    return MemoryStores() if request.param == "memory" else FileStores(tmp_path)


@pytest.mark.parametrize(
    ("names", "turn", "index", "tick", "generation", "digest"),
    [
        (
            ("save-1", "npc-1", "in-1", "apply_game_command", "world-1"),
            *(1, 0, 120, "gen-8"),
            "3e357367caa85c039393829d7cb421a777ff73d80ebe7a1a3da696eba5209031",
        ),
        (
            ("存档-1", "forgeron-é", "in-🐉", "open_door", "世界"),
            *(3, 2, 7, "génération"),
            "c21deeb9acddc0972388e10ad43b5f56bb4c9105a63d90db9cb0aaa68280f28e",
        ),
        (
            ("s", "a", "i", "x", "default"),
            *(1, 0, -1, None),
            "b09c28b92d8f6e987432f33881657521b0b01ca0c313d2feaa68a502673e2841",
        ),
    ],
)
def test_operation_ids_follow_the_published_form(names, turn, index, tick, generation, digest):
    fields = ("session_id", "actor_id", "input_id", "action", "timeline_id")
    position = CallPosition(
        **dict(zip(fields, names, strict=True)),
        turn=turn,
        tool_call_index=index,
        tick=tick,
        generation_id=generation,
    )
    assert operation_id(position) == f"oga-action-v2:{digest}"


async def test_a_receipt_reaches_the_model_and_refreshes_the_run(launch, model):
    model.answers.extend([OPEN, Use("open_gate", gate="south")])
    runtime = await launch(GATE)
    metadata = {"generationId": "load-8", "worldRevision": "41"}
    run = await runtime.start(said(metadata=metadata, context={"gate": "barred"}))
    first = await next_action(runtime)
    assert (first.generation_id, first.expected_revision) == ("load-8", 41)
    await commit(runtime, first, result="creak", state_revision=45, context={"gate": "ajar"})
    second = await next_action(runtime)
    assert second.expected_revision == 45
    await commit(runtime, second, status="rejected", tools=())
    assert [message.is_error for message in tool_messages(await run.result())] == [False, True]
    assert "creak" in prompt(model) and "ajar" in prompt(model) and "barred" not in prompt(model)
    assert not model.requests[-1].tools


async def test_a_receipt_must_match_and_is_final(launch, model):
    model.answers.append(OPEN)
    runtime = await launch(GATE)
    await runtime.start(said(calendar={"day": 3}, metadata={"worldRevision": "4"}))
    asked = await next_action(runtime)
    for wrong in ({"tick": 1}, {"calendar": None}, {"generation_id": "x"}, {"state_revision": 3}):
        with pytest.raises(Conflict):
            await commit(runtime, asked, **{"state_revision": 4, **wrong})
    await commit(runtime, asked, state_revision=4, result={"a": 1, "b": 2})
    await commit(runtime, asked, state_revision=4, result={"b": 2.0, "a": 1}, calendar={"day": 3.0})
    with pytest.raises(Conflict, match="different receipt"):
        await commit(runtime, asked, state_revision=5)
    with pytest.raises(Conflict, match="another actor"):
        await runtime.actions.reconcile(ActorKey("save-1", "baker"), asked.operation_id)


@pytest.mark.parametrize("answered_while_down", [False, True])
async def test_a_cut_run_rejoins_its_action_even_with_random_ids(
    launch, model, answered_while_down
):
    model.answers.append(OPEN)
    runtime = await launch(GATE, operation_ids=lambda position: uuid.uuid4().hex)
    await runtime.start(order := said())
    asked = await next_action(runtime)
    await runtime.aclose()
    runtime = await launch(GATE, operation_ids=lambda position: uuid.uuid4().hex)
    if answered_while_down:
        await commit(runtime, asked, result="creak")
    run = await runtime.start(said(input_id=order.input_id, tools=[]))
    await commit(runtime, asked, result="creak")
    (answer,) = tool_messages(await run.result())
    assert answer.details["duplicateExecutionPrevented"] and "creak" in prompt(model)
    assert (len(model.requests), await runtime.actions.claim("save-1")) == (2, [])


async def test_a_late_receipt_is_told_once_in_the_next_run(launch, model):
    model.answers.append(OPEN)
    runtime = await launch(HASTY_GATE)
    (answer,) = tool_messages(await runtime.run(said()))
    assert answer.details == {"outcome": "uncertain"}
    await runtime.run(said())
    await commit(runtime, await next_action(runtime), result="late creak")
    for _ in range(2):
        await (await launch()).run(said())
        assert prompt(model).count("late creak") == 1


async def test_an_action_that_never_got_its_key_is_cancelled(launch, model):
    model.answers.extend([OPEN, "Hm.", OPEN])
    runtime = await launch(HASTY_GATE)
    await runtime.run(said(session_id="save-2"))
    (answer,) = tool_messages(await runtime.run(said()))
    assert "Not performed" in answer.text
    await commit(runtime, await next_action(runtime, "save-2"))
    assert await runtime.actions.claim("save-1") == []


async def test_a_freed_key_goes_to_the_actor_who_waits(launch, model):
    model.answers.extend([OPEN, OPEN])
    runtime, watcher = await launch(GATE), Watcher()
    await runtime.start(said())
    first = await next_action(runtime)
    rival = await runtime.start(said(actor_id="guard"), watcher.options())
    await watcher.until("ToolStarted")
    assert await runtime.actions.claim("save-1") == [first]
    await commit(runtime, first)
    await commit(runtime, await next_action(runtime, actor_id="guard"))
    assert (await rival.result()).status == "Completed"


async def test_keys_can_hold_within_a_session_only(launch, model):
    model.answers.extend([OPEN, OPEN])
    runtime = await launch(GATE, conflict_scope="Session")
    for session in ("save-1", "save-2"):
        await runtime.start(said(session_id=session))
        assert (await next_action(runtime, session)).conflict_key == "north"


async def test_an_abort_answers_every_call_and_starts_no_more(launch, model):
    model.answers.append([OPEN, Use("open_gate", gate="south")])
    runtime = await launch(GATE)
    run = await runtime.start(said())
    first = await next_action(runtime)
    await runtime.abort(SMITH)
    uncertain, unperformed = tool_messages(await run.result())
    assert "uncertain" in uncertain.text and "Not performed" in unperformed.text
    assert await runtime.actions.claim("save-1") == [first]


async def test_a_python_handler_commits_or_refuses(launch, model):
    @action
    async def pay(coins: int, asked: Action):
        if coins > 5:
            raise ToolError("Too poor.")
        return Outcome(result=asked.actor_id, state_revision=7, code=200)

    model.answers.append([Use("pay", coins=9), Use("pay", coins=1)])
    refused, paid = tool_messages(await (await launch(pay)).run(said()))
    assert (refused.details["status"], refused.details["message"]) == ("rejected", "Too poor.")
    assert (paid.details["result"], paid.details["dispatch"]) == ("smith", "executed")
    assert paid.details["code"] == "200"


async def test_a_handler_that_raises_leaves_its_action_to_the_game(launch, model):
    @action
    def explode():
        raise RuntimeError

    model.answers.append(Use("explode"))
    runtime = await launch(explode)
    assert tool_messages(await runtime.run(said()))[0].details == {"outcome": "uncertain"}
    assert await runtime.actions.claim("save-1") == []
    assert len(await runtime.actions.claim("save-1", in_process=True)) == 1


async def test_a_handler_that_fails_while_its_action_is_charged_holds_up_no_run(
    launch, model, monkeypatch
):
    monkeypatch.setattr("opengameagent_core.actions.dispatcher.POLL_SECONDS", 600)

    @action(timeout_seconds=600)
    def explode():
        raise RuntimeError

    model.answers.append(Use("explode"))
    runtime = await launch(explode, quotas=Quotas(storage_bytes=10**6))
    result = await asyncio.wait_for(runtime.run(said(), RunOptions(subject="wren")), 30)
    assert tool_messages(result)[0].details == {"outcome": "uncertain"}


async def test_an_action_counts_against_its_players_storage(launch, model):
    model.answers.append(Use("open_gate", gate="north", why="x" * 10_000))
    runtime = await launch(GATE, quotas=Quotas(storage_bytes=100_000))
    run = await runtime.start(said(), RunOptions(subject="wren"))
    await commit(runtime, await next_action(runtime))
    await run.result()
    used = 100_000 - (await runtime.quotas.remaining("wren")).storage_bytes
    assert 20_000 < used < 30_000  # The call is in the log and in the journal.


async def test_a_run_that_is_stopped_just_before_its_action_dispatches_nothing(
    launch, model, monkeypatch
):
    perform = Dispatcher.perform

    def stop_and_perform(dispatcher, call, planned_id):
        call.run.control.stop("aborted")
        return perform(dispatcher, call, planned_id)

    monkeypatch.setattr(Dispatcher, "perform", stop_and_perform)
    model.answers.append(OPEN)
    runtime = await launch(GATE)
    result = await runtime.run(said())
    assert tool_messages(result)[0].text.startswith("Not performed")
    assert await runtime.actions.claim("save-1") == []


@pytest.mark.parametrize("stores", ["files"], indirect=True)
async def test_an_action_on_files_takes_two_writes_to_the_journal(launch, model, monkeypatch):
    written, add = [], JournalLog.add

    def note(log, changed):
        written.append([entry.state for entry in changed.values()])
        return add(log, changed)

    monkeypatch.setattr(JournalLog, "add", note)
    model.answers.append(OPEN)
    runtime = await launch(GATE)
    run = await runtime.start(said())
    await commit(runtime, await next_action(runtime))
    await run.result()
    assert written == [["dispatched"], ["completed"]]


@pytest.mark.parametrize("known", [Outcome(result="rung"), None])
async def test_a_handler_cut_by_a_crash_is_asked_about_and_never_run_again(
    launch, model, known, monkeypatch
):
    monkeypatch.setattr("opengameagent_core.runtime.runtime._LAST_SAVE_SECONDS", 0.01)
    begun, rings = asyncio.Event(), []

    @action(recover=lambda asked: known)
    async def ring():
        rings.append(1)
        begun.set()
        await asyncio.Event().wait()

    model.answers.append(Use("ring"))
    runtime = await launch(ring)
    await runtime.start(order := said())
    await begun.wait()
    await runtime.aclose()
    (answer,) = tool_messages(await (await launch(ring)).run(order))
    assert (rings, answer.is_error) == ([1], known is None)


def test_a_game_with_a_frame_loop_runs_handlers_on_its_own_thread(model):
    @action
    def wave():
        return threading.current_thread().name

    model.answers.append(Use("wave"))
    game = GameThread()
    runtime = RuntimeBuilder(model).tools(wave).handlers_on(game).build()
    with RuntimeThread(runtime) as minds:
        reply = minds.submit(runtime.run(said()))
        while not reply.done():
            game.pump()
    assert tool_messages(reply.result())[0].details["result"] == threading.current_thread().name


async def test_the_largest_receipt_that_is_accepted_reaches_the_model(launch, model):
    model.answers.append(OPEN)
    runtime = await launch(GATE)
    run = await runtime.start(said())
    await commit(runtime, await next_action(runtime), result="門" * 999_000)
    assert tool_messages(await run.result())[0].details.get("status") == "committed"
