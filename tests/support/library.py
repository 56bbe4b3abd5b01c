"""Small tools for tests that drive the library in one process."""

import asyncio

import msgspec

from opengameagent_core import ActionTool, ActorKey, GameInput, Receipt, RunOptions

SMITH = ActorKey("save-1", "smith")

GATE = ActionTool(
    name="open_gate",
    conflict_key="gate",
    parameters={"type": "object", "properties": {"gate": {"type": "string"}}, "required": ["gate"]},
)


def said(text="Hello", **fields):
    return GameInput(**{"session_id": "save-1", "actor_id": "smith", "payload": text, **fields})


def prompt(model, index=-1):
    """One request of a scripted provider, as searchable text."""
    request = model.requests[index]
    return (
        request.instructions + msgspec.json.encode([m.content for m in request.messages]).decode()
    )


def tool_messages(result):
    return [message for message in result.agent.new_messages if message.role == "Tool"]


async def next_action(runtime, session_id="save-1", actor_id=None):
    stream = runtime.actions.stream(session_id, actor_id)
    try:
        return (await asyncio.wait_for(anext(stream), 20))[0]
    finally:
        await stream.aclose()


async def commit(runtime, action, **fields):
    receipt = msgspec.structs.replace(Receipt.of(action), **fields)
    return await runtime.actions.receipt(ActorKey(action.session_id, action.actor_id), receipt)


class Watcher:
    """Collects a run's events, and lets a test wait for one."""

    def __init__(self):
        self.events = []
        self._changed = asyncio.Event()

    def options(self, **fields):
        return RunOptions(on_event=self._add, **fields)

    def _add(self, event):
        self.events.append(event)
        self._changed.set()

    async def until(self, kind, count=1):
        while sum(event.kind == kind for event in self.events) < count:
            self._changed.clear()
            await asyncio.wait_for(self._changed.wait(), 20)
