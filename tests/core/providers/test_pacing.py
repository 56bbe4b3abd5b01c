"""Many replies at once are read in rounds. The rounds here begin only when a test says so."""

import asyncio
import threading

import pytest
from msgspec.structs import replace

from opengameagent_core.domain.errors import ProviderError
from opengameagent_core.domain.reply import Reply
from opengameagent_core.providers import pacing
from opengameagent_core.providers.connection import Response
from tests.core.providers.asking import INPUT, request
from tests.support.live_app import until
from tests.support.model_server import DROP, say


@pytest.fixture(autouse=True)
def rare_rounds(monkeypatch):
    monkeypatch.setattr(pacing, "PACED_FROM_REPLIES", 1)
    monkeypatch.setattr(pacing, "ROUND_SECONDS", 600)
    monkeypatch.setattr(pacing, "LONG_ROUND_SECONDS", 600)


@pytest.fixture
def begin(server, connect):
    """Starts a reply that stops after each of its parts, until that part's event is set."""
    provider = connect()

    async def begin_one(*parts, reasoning=None, **fields):
        gates = [threading.Event() for _ in parts]
        chunks = [chunk for pair in zip(parts, gates, strict=True) for chunk in pair]
        server.script(say(*chunks, reasoning=reasoning))
        asking = asyncio.create_task(provider.complete(request(**fields), reply := Reply()))
        await until(lambda: reply.message().text)
        return asking, reply, gates

    begin_one.pacer = provider._endpoint._connection._pacer
    return begin_one


async def test_only_the_words_between_the_first_and_the_end_wait_for_a_round(begin):
    asking, reply, gates = await begin("One", " two", " three", reasoning="Hmm.")
    await until(lambda: begin.pacer._waiting)
    gates[0].set()
    assert reply.message().text == "One"
    begin.pacer._begin_round(due=float("inf"))
    await until(lambda: reply.message().text == "One two" and begin.pacer._waiting)
    for gate in gates:
        gate.set()
    await asking
    assert reply.message().text == "One two three"
    assert not begin.pacer.is_needed


@pytest.mark.parametrize(("paced_from", "frames"), [(2, ()), (1, ("sentence",))])
async def test_a_reply_among_few_or_with_sentences_never_waits(
    begin, monkeypatch, paced_from, frames
):
    monkeypatch.setattr(pacing, "PACED_FROM_REPLIES", paced_from)
    asking, reply, gates = await begin("One", " two", input=replace(INPUT, frames=frames))
    gates[0].set()
    await until(lambda: reply.message().text == "One two")
    gates[1].set()
    await asking


def test_neither_a_blank_nor_text_that_is_held_back_counts_as_the_first_word():
    draft, shown = Reply(), Reply()
    draft.draft_of = shown
    draft.text("Odo:")
    assert not draft.is_being_read()
    shown.text("\n")
    assert not draft.is_being_read()
    shown.text("Hail")
    assert draft.is_being_read()


async def test_a_reply_that_is_stopped_while_it_waits_holds_up_no_other(begin):
    stopped, _, [gate] = await begin("One")
    asking, reply, gates = await begin("One", " two")
    await until(lambda: len(begin.pacer._waiting) == 2)
    stopped.cancel()
    await asyncio.wait([stopped])
    gates[0].set()
    begin.pacer._begin_round(due=float("inf"))
    await until(lambda: reply.message().text == "One two")
    gate.set()
    gates[1].set()
    await asking
    assert not begin.pacer.is_needed


async def test_a_reply_that_breaks_off_while_it_waits_keeps_the_words_that_came(begin):
    asking, reply, gates = await begin("One", " two", DROP)
    await until(lambda: begin.pacer._waiting)
    for gate in gates:
        gate.set()
    while not asking.done():
        await asyncio.wait([asking], timeout=0.2)
        begin.pacer._begin_round(due=float("inf"))
    with pytest.raises(ProviderError, match="broke off"):
        await asking
    assert reply.message().text == "One two"


async def test_in_a_process_that_is_behind_the_end_waits_for_its_round_too(begin, monkeypatch):
    monkeypatch.setattr(pacing.Pacer, "is_behind", True)
    has_arrived = asyncio.Event()
    stop_waiting = Response._stop_waiting
    monkeypatch.setattr(Response, "_stop_waiting", lambda r: (stop_waiting(r), has_arrived.set()))
    asking, reply, gates = await begin("One", " two")
    await until(lambda: begin.pacer._waiting)
    for gate in gates:
        gate.set()
    await has_arrived.wait()
    assert not begin.pacer._waiting[0].done()
    begin.pacer._begin_round(due=float("inf"))
    await asking
    assert reply.message().text == "One two"


@pytest.mark.parametrize(
    ("delays", "seconds"),
    [
        ([0, 0], 1 / 30),
        ([0, 5], 1 / 30),
        ([0.006, 0.006], 1 / 30),  # A busy thread causes this much in an idle loop.
        ([0.04, 0.04], 1 / 3),
        ([5, 5, 5], 1 / 3),
        ([5, 5, 0], 1 / 30),
    ],
)
async def test_rounds_are_long_while_the_event_loop_stays_behind(monkeypatch, delays, seconds):
    monkeypatch.undo()
    monkeypatch.setattr(pacing, "monotonic", lambda: 0)
    pacer, timers = pacing.Pacer(), []
    for delay in delays:
        pacer._begin_round(due=-delay)
    with monkeypatch.context() as patch:
        patch.setattr(asyncio.get_running_loop(), "call_later", lambda s, *_: timers.append(s))
        pacer.next_round()
    assert timers == [seconds]


def test_a_coarse_clock_is_not_taken_for_being_behind(monkeypatch):
    monkeypatch.setattr(pacing, "_USUAL_DELAY_SECONDS", 0.032)  # As on Windows.
    monkeypatch.setattr(pacing, "monotonic", lambda: 0)
    pacer = pacing.Pacer()
    for _ in range(3):
        pacer._begin_round(due=-0.031)
    assert not pacer.is_behind
