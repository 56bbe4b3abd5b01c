import pytest

from opengameagent_core import MemoryStores, RuntimeBuilder, ScriptedProvider


@pytest.fixture
def model():
    return ScriptedProvider(otherwise=lambda request: "Well met.")


@pytest.fixture
def stores():
    return MemoryStores()


@pytest.fixture
async def launch(model, stores):
    """Opens a runtime; keywords name builder methods. A second one is a restart or another host."""
    opened = []

    async def start(*tools, provider=model, **methods):
        builder = RuntimeBuilder(provider).stores(stores).tools(*tools)
        for name, value in methods.items():
            getattr(builder, name)(value)
        opened.append(builder.build())
        await opened[-1].open()
        return opened[-1]

    yield start
    for runtime in opened:
        await runtime.aclose()
