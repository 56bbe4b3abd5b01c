"""Both built-in backends that need no server keep the store contract."""

import pytest

from opengameagent_core.stores.contract import StoresContract
from opengameagent_core.stores.contract.journal import JournalContract
from opengameagent_core.stores.files import journal_log
from opengameagent_core.stores.memory import MemoryStores


class TestMemoryStores(StoresContract):
    @pytest.fixture
    def stores(self):
        return MemoryStores()

    @pytest.fixture
    def second(self, stores):
        return stores


class TestFileStores(StoresContract):
    pass


class TestJournalOfLoneProcess(JournalContract):
    """With `second` as the same stores, every change goes to the write-ahead log."""

    @pytest.fixture(autouse=True, params=[0, 2**20], ids=["moving", "logged"])
    def move_after(self, request, monkeypatch):
        monkeypatch.setattr(journal_log, "MOVE_AFTER_BYTES", request.param)

    @pytest.fixture
    def second(self, stores):
        return stores


class TestJournalOfSharedFolder(JournalContract):
    @pytest.fixture(autouse=True)
    def shared(self, second):
        """Opening `second` makes both use the operations' own files."""
