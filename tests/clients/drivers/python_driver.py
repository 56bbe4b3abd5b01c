"""The Python client, driven as game.py describes."""

import asyncio
import base64
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from pydantic.alias_generators import to_snake

from opengameagent_client import (
    AgentEvent,
    AsyncClient,
    Client,
    Outcome,
    ServiceError,
    TextDelta,
)
from opengameagent_client.values import to_wire


def snake_keys(fields):
    return {to_snake(name): value for name, value in fields.items()}


class Threaded:
    """The blocking client, called from threads so that it looks like the asynchronous one."""

    def __init__(self, url, **options):
        self.client = Client(url, **options)

    def __getattr__(self, name):
        return partial(asyncio.to_thread, getattr(self.client, name))

    async def stream(self, *arguments, **options):
        events = self.client.stream(*arguments, **options)
        while event := await asyncio.to_thread(next, events, None):
            yield event

    async def serve_actions(self, session, handler, log):
        loop = asyncio.get_running_loop()

        def handle(action):
            return asyncio.run_coroutine_threadsafe(handler(action), loop).result()

        with self.client.serve_actions(session, handle, log, ThreadPoolExecutor(2)):
            await asyncio.Future()


class Driver:
    def __init__(self, writer):
        self.writer = writer
        self.loop = asyncio.get_running_loop()
        self.entries = {}
        self.handlers = {}

    def send(self, **message):
        self.loop.call_soon_threadsafe(self.writer.write, json.dumps(message).encode() + b"\n")

    async def obey(self, id, command, **fields):
        try:
            method = getattr(self, to_snake(command), None) or self.plain(to_snake(command))
            self.send(id=id, value=await method(**fields))
        except ServiceError as error:
            wait = error.retry_after_seconds
            self.send(
                id=id, error={"code": error.code, "status": error.status or 0, "retryAfter": wait}
            )

    def plain(self, name):
        return lambda **fields: getattr(self.client, name)(self.session, **fields)

    def get(self, operation_id):
        return self.entries.get(operation_id)

    def __setitem__(self, operation_id, outcome):
        self.entries[operation_id] = outcome
        self.send(record=operation_id, outcome=outcome)

    async def handle(self, action):
        self.handlers[action.operation_id] = outcome = asyncio.Future()
        self.send(action=to_wire(vars(action)))
        return Outcome(**snake_keys(await outcome))

    async def ping(self):
        pass

    async def connect(self, url, session_id, token, retries):
        kind = Threaded if "blocking" in sys.argv else AsyncClient
        self.client, self.session = kind(url, token=token, retries=retries), session_id

    async def run(self, actor_id, input):
        text = ""
        async for event in self.client.stream(self.session, actor_id, **snake_keys(input)):
            match event:
                case AgentEvent(kind="MessageStarted"):
                    text = ""
                case TextDelta():
                    self.send(text=(text := text + event.text))
        return {"status": event.status, "text": event.text, "error": event.error}

    async def serve(self, log):
        self.entries, self.serving = log, asyncio.current_task()
        await self.client.serve_actions(self.session, self.handle, self)

    async def stop(self):
        self.serving.cancel()
        await asyncio.wait([self.serving])

    async def answer(self, operation_id, outcome):
        if outcome["status"] == "throw":
            self.handlers[operation_id].set_exception(RuntimeError("The gate is missing."))
        else:
            self.handlers[operation_id].set_result(outcome)

    async def pending_approvals(self):
        self.approvals = await self.client.pending_approvals(self.session)
        return [[approval.tool_name, approval.arguments] for approval in self.approvals]

    async def approve(self):
        await self.client.approve(self.approvals[0])

    async def deny(self, reason):
        await self.client.deny(self.approvals[0], reason)

    async def list_checkpoints(self):
        return [mark.checkpoint_id for mark in await self.client.list_checkpoints(self.session)]

    async def export_session(self):
        return base64.b64encode(await self.client.export_session(self.session)).decode()

    async def import_session(self, archive):
        await self.client.import_session(self.session, base64.b64decode(archive))

    async def pair(self, credential):
        await self.client.pair(credential)

    async def usage(self, actor_id):
        return await self.client.usage(self.session, actor_id)


async def main():
    reader, writer = await asyncio.open_connection(
        "127.0.0.1", int(os.environ["OGA_TEST_PORT"]), limit=2**24
    )
    driver = Driver(writer)
    async with asyncio.TaskGroup() as commands:
        async for line in reader:
            commands.create_task(driver.obey(**snake_keys(json.loads(line))))
        os._exit(0)


asyncio.run(main())
