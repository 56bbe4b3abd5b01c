"""Many replies at once are read in rounds. The rounds here begin only when a test says so."""

import asyncio
import threading

import pytest
from msgspec.structs import replace

from opengameagent_core.domain.errors import ProviderError
from opengameagent_core.domain.reply import Reply
from opengameagent_core.providers import pacing
from tests.core.providers.asking import INPUT, request
from tests.support.live_app import until
from tests.support.model_server import DROP, say


@pytest.fixture(autouse=True)
def rare_rounds(monkeypatch):
    monkeypatch.setattr(pacing, "PACED_FROM_REPLIES", 1)
    monkeypatch.setattr(pacing, "ROUND_SECONDS", 600)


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
    begin.pacer._begin_round()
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
    begin.pacer._begin_round()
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
        begin.pacer._begin_round()
    with pytest.raises(ProviderError, match="broke off"):
        await asking
    assert reply.message().text == "One two"


def in_a_round(pacer, replies):
    turns = [pacer.next_round() for _ in range(replies)]
    pacer._begin_round()
    return turns


def woken(turns):
    return [number for number, turn in enumerate(turns) if turn.done()]


async def test_each_pass_of_the_loop_wakes_four_replies_however_many_rounds_have_begun(monkeypatch):
    monkeypatch.setattr(pacing, "monotonic", lambda: 0)
    pacer = pacing.Pacer()
    turns = in_a_round(pacer, 10) + in_a_round(pacer, 4)
    for count in (4, 8, 12, 14):
        assert woken(turns) == list(range(count))
        await asyncio.sleep(0)
    assert woken(in_a_round(pacer, 1)) == [0]


async def test_a_reply_that_has_left_its_round_gives_its_turn_to_the_next(monkeypatch):
    monkeypatch.setattr(pacing, "monotonic", lambda: 0)
    turns = in_a_round(pacing.Pacer(), 12)
    turns[4].cancel()
    turns[5].set_result(None)
    await asyncio.sleep(0)
    assert woken(turns) == list(range(10))


async def test_replies_that_have_been_delayed_too_long_are_woken_together(monkeypatch):
    pacer = pacing.Pacer()
    monkeypatch.setattr(pacing, "monotonic", lambda: 0)
    early = in_a_round(pacer, 100)
    monkeypatch.setattr(pacing, "monotonic", lambda: pacing.LONGEST_DELAY_SECONDS)
    late = in_a_round(pacer, 100)
    await asyncio.sleep(0)
    assert (len(woken(early)), woken(late)) == (100, [])
