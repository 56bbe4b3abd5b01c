from contextlib import AsyncExitStack

import pytest

from opengameagent_core import RuntimeBuilder, ScriptedProvider
from tests.abilities.village import Village


@pytest.fixture
async def village():
    """Opens a runtime whose actors have the given extensions."""
    async with AsyncExitStack() as opened:

        async def open_village(*extensions, tools=(), scope=lambda game_input: None):
            model = ScriptedProvider(otherwise=lambda request: "Well met.")
            builder = RuntimeBuilder(model).extensions(*extensions).tools(*tools).scope(scope)
            return Village(await opened.enter_async_context(builder.build()), model)

        yield open_village
