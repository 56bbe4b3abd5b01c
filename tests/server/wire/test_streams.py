import asyncio
import json
import sys
import weakref
from contextlib import nullcontext

import pytest
from msgspec.structs import replace

from opengameagent_core import (
    ActorKey,
    AgentEvent,
    Limits,
    RunResult,
    RuntimeBuilder,
    StoreError,
    Use,
)
from opengameagent_core.domain.events import ModelEvent
from opengameagent_core.extensions import Sentence
from opengameagent_core.runtime.runs.scheduler import RunHandle
from opengameagent_server.cli.quiet_exit import QuietExit
from opengameagent_server.wire import run_replies, streams
from opengameagent_server.wire.projection import BackendView
from opengameagent_server.wire.replies import encode
from tests.support.live_app import frames, token, until
from tests.support.model_server import ScriptedModel
from tests.support.service import SERVER_KEY, SMITH, Service, events, game_input, receipt_for


async def is_idle(api):
    return not await api.runtime.stores.logs.is_held(ActorKey("save-1", "smith"))


@pytest.mark.parametrize("path", ["/v1/run/stream", "/v1/actions/stream"])
async def test_a_stream_opens_at_once_and_stays_alive(api, model, monkeypatch, path):
    monkeypatch.setattr(streams, "HEARTBEAT_SECONDS", 0.02)
    model.answers.append(asyncio.Event())
    async with api.stream(path, game_input()) as response:
        assert response.headers["Content-Type"].startswith("text/event-stream")
        assert response.headers["Cache-Control"] == "no-cache"
        assert response.headers["X-Accel-Buffering"] == "no"
        lines = response.aiter_lines()
        assert (await anext(lines)).startswith(":")
        for _ in range(2):
            await anext(line async for line in lines if line.startswith(":"))


@pytest.mark.parametrize("path", ["/v1/run", "/v1/run/stream"])
async def test_hanging_up_stops_the_run_and_the_same_input_resumes_it(api, model, path):
    model.answers.append(["A long tale", asyncio.Event()])
    body = game_input()
    request = asyncio.create_task(api.post(path, body))
    await until(lambda: model.requests)
    request.cancel()
    await until(lambda: is_idle(api))
    assert (await api.ok("/v1/run", body))["status"] == "Completed"


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("/v1/run/stream", {}),
        ("/v1/scenes/turn/stream", {"actorId": None, "participants": ["smith"]}),
    ],
)
async def test_a_stream_can_ask_for_only_the_text(api, path, fields):
    sent = await api.streamed(path, {**game_input(events="text"), **fields})
    deltas = [data["modelEvent"]["delta"] for name, data in sent if name == "agent"]
    assert "".join(deltas) == "Well met."
    assert dict(sent)["result"]["speech"] == "Well met."


async def test_text_is_unescaped_and_every_frame_is_one_line(api, model):
    model.answers.append("旅人\n\nevent: result\r\ndata: {}")
    response = await api.post("/v1/run/stream", game_input())
    assert "旅人".encode() in response.content
    assert [name async for name, _ in frames(response)].count("result") == 1


@pytest.mark.parametrize(
    ("error", "caller", "code", "tells"),
    [
        (StoreError("/srv/data is gone"), "backend", "store_error", True),
        (StoreError("/srv/data is gone"), "player", "store_error", False),
        (RuntimeError("/srv/data is gone"), "backend", "run_failed", False),
    ],
)
async def test_a_fault_ends_the_stream_with_an_error(api, monkeypatch, error, caller, code, tells):
    async def fail(self):
        raise error

    monkeypatch.setattr(RunHandle, "result", fail)
    caller = token() if caller == "player" else SERVER_KEY
    name, data = (await api.streamed("/v1/run/stream", game_input(), caller))[-1]
    assert (name, data["error"], "/srv" in data["message"]) == ("error", code, tells)
    assert ("/srv" in (await api.post("/v1/run", game_input(), caller)).text) is tells


async def test_an_action_stream_delivers_and_ends_when_the_runtime_drains(api, model):
    model.answers.append(Use("open_gate"))
    async with api.stream("/v1/actions/stream", {"sessionId": "save-1"}, token()) as response:
        run, heard = asyncio.create_task(api.ok("/v1/run", game_input())), frames(response)
        _, action = await anext(heard)
        await api.ok("/v1/actions/receipt", receipt_for(action, status="COMMITTED", tick=120.0))
        assert (await run)["agent"]["toolCalls"] == 1
        await api.runtime.drain()
        assert [frame async for frame in heard] == []


@pytest.mark.slow
async def test_a_frame_larger_than_a_piece_arrives_whole(api, monkeypatch):
    monkeypatch.setattr(streams, "HEARTBEAT_SECONDS", 0.001)
    content = [{"kind": "text", "text": "x" * 900_000}] * 6
    name, result = (await api.streamed("/v1/run/stream", game_input(content=content)))[-1]
    assert (name, len(result["agent"]["newMessages"][0]["content"])) == ("result", 7)


async def read_after(backlogged):
    backlog, ended = run_replies.Backlog(BackendView()), asyncio.Future()
    for event in backlogged:
        backlog.add(event)
    ended.set_result(RunResult(status="Completed", session_revision=1))
    text = b"".join([batch async for batch in backlog.frames(RunHandle(None, ended))])
    return [json.loads(line[6:]) for line in text.split(b"\n") if line.startswith(b"data: ")]


def delta(text, block=0):
    return AgentEvent("MessageUpdated", "run", 1, ModelEvent("TextDelta", text, block))


async def waiting_reader():
    """Returns a backlog, the future of its run's result, and a task that reads its next write."""
    backlog, ended = run_replies.Backlog(BackendView()), asyncio.Future()
    write = asyncio.ensure_future(anext(backlog.frames(RunHandle(None, ended))))
    await asyncio.sleep(0)
    return backlog, ended, write


@pytest.mark.parametrize("follower", ["words", "a sentence", "the result"])
async def test_events_without_words_share_the_write_of_what_follows(monkeypatch, follower):
    monkeypatch.setattr(run_replies, "LINGER_SECONDS", 600)
    backlog, ended, write = await waiting_reader()
    for kind in ("TurnEnded", "TurnStarted"):
        backlog.add(AgentEvent(kind, "run", 1))
        await asyncio.sleep(0)
    if follower == "words":
        backlog.add(delta("Hail"))
    elif follower == "a sentence":
        backlog.add_frame(Sentence(0, "Hail.", narration=False))
    else:
        ended.set_result(RunResult(status="Completed", session_revision=1))
    assert (await write).count(b"data: ") == 3


async def test_an_event_without_words_is_sent_even_if_nothing_follows():
    backlog, _, write = await waiting_reader()
    backlog.add(AgentEvent("ToolStarted", "run", 1))
    assert b"ToolStarted" in await write


async def test_a_stream_that_waits_keeps_nothing_that_it_has_written():
    class Write(bytearray):
        """Unlike plain bytes, it can be watched through a weak reference."""

    writes, is_kept = [Write(b"data: 1\n\n")], []
    written = weakref.ref(writes[0])

    async def one_write():
        yield writes.pop()
        is_kept.append(written() is not None)

    async def send(message):
        pass

    stream = streams.EventStream(one_write(), lambda on_end: nullcontext())
    await QuietExit(stream)({"type": "http"}, asyncio.Event().wait, send)
    assert is_kept == [False]


async def test_a_reader_who_falls_behind_gets_every_word_in_fewer_frames():
    words = [f"{number} " for number in range(50_000)]
    *deltas, result = await read_after(map(delta, words))
    assert "".join(each["modelEvent"]["delta"] for each in deltas) == "".join(words)
    assert len(deltas) < run_replies.JOIN_FROM_EVENTS + 100
    assert result["status"] == "Completed"


async def test_a_backlog_that_cannot_be_joined_ends_in_an_error():
    (only,) = await read_after(delta("a", n % 2) for n in range(run_replies.MAX_EVENTS + 1))
    assert only["error"] == "run_failed"


@pytest.mark.parametrize("piece", [1000, 900_000])
async def test_a_reader_who_takes_nothing_is_dropped(serve, model, monkeypatch, piece):
    monkeypatch.setattr(streams, "HEARTBEAT_SECONDS", 0.02)
    monkeypatch.setattr(streams, "STALL_SECONDS", 0.1)
    api = await serve(RuntimeBuilder(model).limits(Limits(response_characters=10**8)))
    model.answers.append([*["x" * piece] * (20_000_000 // piece), asyncio.Event()])
    async with api.stream("/v1/run/stream", game_input()):
        await until(lambda: model.requests)
        await until(lambda: is_idle(api))


async def test_ready_made_delta_frames_equal_the_projections():
    sent = [delta('"delta":""\n'), delta("b"), delta("c", 1), replace(delta("d", 1), turn=2)]
    expected = [json.loads(encode(BackendView().event(event))) for event in sent]
    assert (await read_after(sent))[:-1] == expected


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM.")
def test_an_action_stream_closes_cleanly_when_the_server_stops(tmp_path):
    with (
        ScriptedModel() as model,
        Service(tmp_path, model.url) as service,
        service.http.stream("POST", "/v1/actions/stream", json=SMITH) as response,
    ):
        assert service.stop() == 0
        assert list(events(response)) == []
        assert '"level": "error"' not in service.log
