"""A cast for tests of saves, whose model does what an input's words ask for."""

import asyncio
from dataclasses import replace

import msgspec

from opengameagent_core import (
    ActorKey,
    InlineImage,
    NotFound,
    RuntimeBuilder,
    ScriptedProvider,
    Tool,
    Use,
)
from tests.support.images import picture
from tests.support.library import GATE, said

SESSION = "save-1"
GUARD = ActorKey(SESSION, "guard")
GUARDED_GATE = replace(GATE, name="open_vault", approval=True)


async def write_down(call):
    """Keeps a note as a blob, and its ID as extension state."""
    text = call.arguments["text"]
    call.run.state("notes")[text] = await call.run.keep_blob(f"Note: {text}".encode())
    return "Noted."


async def read_notes(call):
    blob_ids = call.run.state("notes").values()
    return [(await call.run.read_blob(blob_id)).decode() for blob_id in blob_ids]


def words_of(message):
    return message.content[0].data["Payload"]


def obey(request):
    last = request.messages[-1]
    if last.role == "Tool":
        return "Done."
    asked = next(m for m in reversed(request.recent) if m.role == "User")
    verb, _, rest = words_of(asked).partition(" ")
    return {
        "note": Use("write_down", text=rest),
        "read": Use("read_notes"),
        "open": [Use("open_gate", gate=gate) for gate in rest.split()],
        "unlock": Use("open_vault", gate=rest),
        "ponder": asyncio.Event(),
    }.get(verb, "Well met.")


def builder(stores):
    tools = [
        Tool(name="write_down", run=write_down, risk="NonIdempotentWrite"),
        Tool(name="read_notes", run=read_notes),
    ]
    model = ScriptedProvider(otherwise=obey)
    return RuntimeBuilder(model).stores(stores).tools(GATE, GUARDED_GATE, *tools)


def with_image(text, side=8, **fields):
    return said(text, content=[InlineImage(picture(size=(side, side)), "image/png")], **fields)


async def tell(runtime, *texts, **fields):
    for text in texts:
        result = await runtime.run(said(text, **fields))
        assert result.status == "Completed", result.error
    return result


async def messages(runtime, actor_id="smith", session_id=SESSION):
    try:
        return (await runtime.transcript(ActorKey(session_id, actor_id), count=10_000)).messages
    except NotFound:
        return []


async def heard(runtime, actor_id="smith", session_id=SESSION):
    """What the player has said to the actor, on the present timeline."""
    found = await messages(runtime, actor_id, session_id)
    return [words_of(message) for message in found if message.role == "User"]


async def notes(runtime, **fields):
    result = await tell(runtime, "read", **fields)
    return result.agent.new_messages[2].content[0].data


async def requests_paid(runtime, actor_id="smith", session_id=SESSION):
    try:
        return (await runtime.usage(ActorKey(session_id, actor_id))).ledger.record_count
    except NotFound:
        return 0


def as_text(value):
    return msgspec.json.encode(value).decode()


async def until(probe):
    async with asyncio.timeout(20):
        while not (found := await probe()):
            await asyncio.sleep(0.005)
    return found


class Pause:
    """Holds up the first call of a method, so that a test can do something in between."""

    def __init__(self, owner, name, when=lambda *arguments: True):
        self.reached, self.go = asyncio.Event(), asyncio.Event()
        method = getattr(owner, name)

        async def paused(*arguments):
            if when(*arguments) and not self.reached.is_set():
                self.reached.set()
                await self.go.wait()
            return await method(*arguments)

        setattr(owner, name, paused)


async def overtake_by_deletion(runtime, work, pause, session_id=SESSION):
    """Starts `work`, deletes the session while it stands at `pause`, and returns its task."""
    task = asyncio.create_task(work)
    await pause.reached.wait()
    await runtime.saves.delete_session(session_id)
    pause.go.set()
    return task
