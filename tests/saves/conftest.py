import os
import tempfile
from pathlib import Path

import pytest

from tests.saves import backends
from tests.saves.village import builder
from tests.support.postgres import database_url, postgres_server  # noqa: F401


@pytest.fixture
def folder():
    """In memory where there is such a folder: these tests sync often, and cut no real power."""
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.path.isdir("/dev/shm") else None) as path:
        yield Path(path)


@pytest.fixture(params=["memory", "files", "postgres"])
def backend(request, folder):
    if request.param == "postgres":
        return backends.Postgres(request.getfixturevalue("database_url"))
    return backends.Files(folder) if request.param == "files" else backends.Memory()


@pytest.fixture
async def launch(backend):
    """Opens a runtime. A second one is a restart, or another host."""
    opened = []

    async def start():
        opened.append(builder(backend.stores()).build())
        await opened[-1].open()
        return opened[-1]

    yield start
    for runtime in opened:
        await runtime.aclose()


@pytest.fixture
async def runtime(launch):
    return await launch()
