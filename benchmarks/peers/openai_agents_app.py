"""The OpenAI Agents SDK with its SQLite sessions."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache

from agents import Agent, OpenAIChatCompletionsModel, Runner, SQLiteSession, set_tracing_disabled
from openai import AsyncOpenAI, DefaultAioHttpClient

from .settings import BASE_URL, DATA, INSTRUCTIONS, MODEL, TIMEOUT_S
from .web import Reply, create_app


@cache
def session(actor: str) -> SQLiteSession:
    return SQLiteSession(actor, DATA / "history.db")


@asynccontextmanager
async def start() -> AsyncIterator[Reply]:
    set_tracing_disabled(True)
    http = DefaultAioHttpClient()
    client = AsyncOpenAI(base_url=BASE_URL, api_key="none", http_client=http, timeout=TIMEOUT_S)
    agent = Agent("npc", instructions=INSTRUCTIONS, model=OpenAIChatCompletionsModel(MODEL, client))

    async def reply(actor: str, prompt: str) -> AsyncIterator[list[str]]:
        run = Runner.run_streamed(agent, prompt, session=session(actor))
        async for event in run.stream_events():
            is_raw = event.type == "raw_response_event"
            if is_raw and event.data.type == "response.output_text.delta":
                yield [event.data.delta]

    async with client:
        yield reply


app = create_app(start)
