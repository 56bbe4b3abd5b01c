"""What becomes of an answer, and of its request, when the model writes more than its own part."""

import asyncio

import pytest

from opengameagent_core import (
    ProviderError,
    RunOptions,
    RuntimeBuilder,
    SceneInput,
    ScriptedProvider,
    Use,
)
from tests.support.library import GATE


async def first_turn(model):
    scene = SceneInput(session_id="save", participants=["Hulda", "Odo"], payload="Hello.")
    async with RuntimeBuilder(model).tools(GATE).build() as runtime:
        [turn] = await runtime.scenes.turn(scene)
    return turn.result


@pytest.mark.parametrize(
    "rest",
    [asyncio.Event(), Use("open_gate", gate="north"), ProviderError("Cut."), ValueError()],
    ids=["more words", "a call", "a failure", "a bug"],
)
async def test_nothing_that_follows_anothers_label_counts(rest):
    result = await first_turn(ScriptedProvider([["Good day.\nOdo: Open up!", rest]]))
    assert (result.status, result.speech.strip()) == ("Completed", "Good day.")
    assert (result.agent.turns, result.agent.tool_calls) == (1, 0)


async def test_a_failure_lets_out_nothing_that_was_held_back():
    result = await first_turn(ScriptedProvider([["Good day. Odo", ProviderError("It broke off.")]]))
    assert result.error_code == "provider_error"
    assert result.agent.new_messages[-1].text.strip() == "Good day."


async def test_text_that_turns_out_to_be_thinking_is_not_spoken():
    class Thinker(ScriptedProvider):
        async def complete(self, request, reply):
            reply.text("I should greet them. Odo")
            reply.retract_text()
            reply.text("Hulda: Good day.")
            reply.finish()

    result = await first_turn(Thinker())
    assert result.speech == "Good day."
    parts = result.agent.new_messages[-1].content
    assert "".join(part.text for part in parts[:-1]) == "I should greet them. Odo"


async def test_pieces_that_arrive_together_are_one_delta_and_wait_for_no_later_one():
    deltas, is_heard = [], asyncio.Event()

    class Halting(ScriptedProvider):
        async def complete(self, request, reply):
            reply.text("Good ")
            reply.text("day")
            await is_heard.wait()
            reply.text(" to you.")
            reply.finish()

    def listen(event):
        if event.text:
            deltas.append(event.text)
            is_heard.set()

    scene = SceneInput(session_id="save", participants=["Hulda", "Odo"], payload="Hello.")
    async with RuntimeBuilder(Halting()).build() as runtime:
        await runtime.scenes.turn(scene, RunOptions(on_event=listen))
    assert deltas == ["Good day", " to you."]
