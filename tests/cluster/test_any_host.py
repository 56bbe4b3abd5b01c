"""A run is on one host, and every request about it reaches another."""

import copy
import json
import threading
import uuid

import pytest

from tests.support.model_server import ScriptedModel, call, say
from tests.support.service import GAME, Service, events, eventually, game_input, parts


@pytest.fixture(scope="module", params=["files", "postgres"])
def pair(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    game = copy.deepcopy(GAME)
    game["tools"]["apply_game_command"]["approval"] = True
    settings = {}
    if request.param == "postgres":
        settings["DatabaseUrl"] = request.getfixturevalue("postgres_server").new_database()
    with (
        ScriptedModel() as model,
        Service(folder, model.url, game, settings) as one,
        Service(folder, model.url, game, settings) as other,
    ):
        yield one, other, model
    assert (folder / "data").exists() == (request.param == "files")


@pytest.fixture
def actor():
    return {"sessionId": uuid.uuid4().hex, "actorId": "smith"}


def begin_and_hold(host, model, actor, *then):
    """Starts a run, and returns while the model is in the middle of its answer."""
    release, asked = threading.Event(), len(model.requests)
    model.script(say("As I was saying", release), *then)
    run = host.begin(game_input("unsaved words", **actor))
    eventually(lambda: len(model.requests) > asked)
    return run, release


def test_a_steer(pair, actor):
    one, other, model = pair
    run, release = begin_and_hold(one, model, actor, say("To arms!"))
    assert other.ok("/v1/control/steer", {**actor, "payload": {"alarm": "wolves"}})["accepted"]
    release.set()
    assert parts(run.result(), "text") == "To arms!"
    assert "wolves" in model.prompt()


def test_an_abort(pair, actor):
    one, other, model = pair
    run, _ = begin_and_hold(one, model, actor)
    assert other.ok("/v1/control/abort", actor)["accepted"]
    assert run.result(timeout=10)["agent"]["status"] == "Aborted"


def test_an_approval_an_action_stream_and_a_receipt(pair, actor):
    one, other, model = pair
    model.script(call(entityId=actor["sessionId"], command="open"), say("It is open."))
    with other.http.stream("POST", "/v1/actions/stream", json=actor) as stream:
        run = one.begin(game_input(**actor))
        [approval] = eventually(lambda: other.ok("/v1/approvals/pending", actor)["approvals"])
        answer = {"approvalId": approval["approvalId"], "expectedRevision": approval["revision"]}
        other.ok("/v1/approvals/respond", {**actor, **answer, "response": "approve"})
        _, action = next(events(stream))
    other.commit(action)
    assert parts(run.result(), "text") == "It is open."


def test_a_restore(pair, actor):
    one, other, model = pair
    save = {"sessionId": actor["sessionId"], "checkpointId": "quick"}
    one.run("saved words", **actor)
    other.ok("/v1/saves/checkpoint", save)
    one.run("forgotten words", **actor)
    run, _ = begin_and_hold(one, model, actor)
    other.ok("/v1/saves/restore", save)
    assert run.result(timeout=10)["agent"]["status"] == "Aborted"
    one.run("again", **actor)
    assert "saved words" in model.prompt()
    assert "forgotten" not in model.prompt()
    assert "unsaved" not in model.prompt()


def test_a_runtime_stream_that_reconnects_gets_a_gap_and_the_result(pair, actor):
    one, other, model = pair
    release, asked = threading.Event(), len(model.requests)
    model.script(say("Halt!", release))
    body = {"requestId": "request-1", "inputJson": json.dumps(game_input(**actor))}
    with one.http.stream("POST", "/runtime/v1/run/stream", json=body) as dropped:
        _, seen = next(events(dropped))
    cursor = {"Last-Event-ID": seen["eventId"]}
    with other.http.stream("POST", "/runtime/v1/run/stream", json=body, headers=cursor) as stream:
        release.set()
        (first, _), *_, (_, last) = events(stream)
    assert first == "gap"
    assert last["terminal"]
    assert parts(json.loads(last["payloadJson"]), "text") == "Halt!"
    assert len(model.requests) == asked + 1
