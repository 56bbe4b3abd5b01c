from contextlib import AsyncExitStack

import pytest

from opengameagent_core import MemoryStores, Quotas, RuntimeBuilder, ScriptedProvider
from tests.outside.almanac import Almanac


@pytest.fixture
def model():
    return ScriptedProvider(otherwise=lambda request: "Well met.")


@pytest.fixture
async def launch(model):
    """Opens a runtime with these extensions. A second one is a restart, or another host."""
    stores, quotas = MemoryStores(), Quotas(tokens_per_day=1_000_000, concurrent_runs=1)
    async with AsyncExitStack() as opened:

        async def start(*extensions, tools=()):
            builder = RuntimeBuilder(model).stores(stores).quotas(quotas).tools(*tools)
            return await opened.enter_async_context(builder.extensions(*extensions).build())

        yield start


@pytest.fixture
def almanac(request, tmp_path):
    server = Almanac(tmp_path, getattr(request, "param", "stdio"))
    yield server
    server.close()
