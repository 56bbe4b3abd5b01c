"""The other ways in which an action could happen twice, or its outcome be lost."""

import threading

import pytest

from tests.clients.game import PATIENCE
from tests.support.model_server import call, say
from tests.support.service import eventually, game_input, receipt_for

RECONCILE = "/v1/actions/reconcile"


def receipt_of(service, action):
    operation = {name: action[name] for name in ("sessionId", "actorId", "operationId")}
    return eventually(lambda: service.ok(RECONCILE, operation)["receipt"])


@pytest.fixture
def ask_for_gold(service, model, session):
    """Starts a run from outside the game, so that the game's failures do not end it."""
    runs = []

    def ask(actor="guard"):
        model.script(call("give_gold"))
        runs.append(service.begin(game_input(sessionId=session, actorId=actor)))
        return service.next_action(sessionId=session, actorId=actor)

    yield ask
    assert all(run.result(PATIENCE)["status"] == "Completed" for run in runs)


def test_a_slow_handler_outlasts_a_reconnection(game, service, proxy, ask_for_gold):
    game.serve()
    ask_for_gold()
    slow = game.next_action()
    proxy.cut()
    eventually(lambda: proxy.deliveries == 2)

    ask_for_gold("baker")
    quick = game.next_action()
    game.answer(quick, "rejected", code="no_gold", message="The till is empty.")
    assert (quick["actorId"], receipt_of(service, quick)["code"]) == ("baker", "no_gold")

    game.answer(slow, result={"paid": 5}, stateRevision=7)
    receipt = receipt_of(service, slow)
    assert (receipt["result"], receipt["stateRevision"]) == ({"paid": 5}, 7)
    assert not game.has_more_actions()


def test_a_restarted_game_answers_from_its_log(start_game, service, proxy, ask_for_gold):
    first = start_game()
    first.serve()
    proxy.blocked.add("/v1/actions/receipt")
    done, cut_short = ask_for_gold(), ask_for_gold("baker")
    first.next_action(), first.next_action()
    first.answer(done, result={"paid": 2**60 + 1})
    eventually(lambda: proxy.sent("/v1/actions/receipt"))
    first.close()

    proxy.blocked.clear()
    second = start_game()
    second.log = first.log
    second.serve()
    assert receipt_of(service, done)["result"] == {"paid": 2**60 + 1}
    assert receipt_of(service, cut_short)["code"] == "interrupted"
    assert not second.has_more_actions()


def test_an_action_settled_elsewhere_is_not_performed(game, service, proxy, ask_for_gold):
    proxy.gates[RECONCILE] = gate = threading.Event()
    game.serve()
    settled = ask_for_gold()
    eventually(lambda: proxy.sent(RECONCILE))
    service.ok("/v1/actions/receipt", receipt_for(settled))
    gate.set()

    ask_for_gold("guard")
    action = game.next_action()
    assert action["operationId"] != settled["operationId"]
    game.answer(action)
    receipt_of(service, action)
    assert not game.has_more_actions()


def test_an_action_from_before_a_load_is_not_performed(game, service, model, proxy, session):
    game.run()
    game.do("checkpoint", checkpointId="start")
    proxy.gates[RECONCILE] = gate = threading.Event()
    game.serve()
    model.script(call("give_gold", coins=1))
    service.begin(game_input(sessionId=session))
    eventually(lambda: proxy.sent(RECONCILE))
    game.do("restore", checkpointId="start")
    gate.set()

    model.script(call("give_gold", coins=2))
    run = game.begin_run()
    action = game.next_action()
    game.answer(action)
    run.result(PATIENCE)
    assert action["arguments"] == {"coins": 2} and not game.has_more_actions()


@pytest.mark.parametrize("engine", ["python", "node", "dotnet"])
def test_a_handler_that_throws_fails_its_action(game, model):
    game.serve()
    model.script(call("give_gold"), say("My purse is stuck."))
    run = game.begin_run()
    game.answer(game.next_action(), "throw")
    assert run.result(PATIENCE)["text"] == "My purse is stuck."
    assert "handler_error" in model.prompt() and "gate is missing" not in model.prompt()
