"""Stores that live and die with the process, for tests and throwaway games."""

from opengameagent_core.stores.local_leases import LocalLeases
from opengameagent_core.stores.local_signals import LocalSignals
from opengameagent_core.stores.memory.documents import MemoryDocuments
from opengameagent_core.stores.memory.journal import MemoryJournal
from opengameagent_core.stores.memory.sessions import MemoryHeads, MemoryLogs
from opengameagent_core.stores.protocols import Stores

__all__ = ["MemoryStores"]


class MemoryStores(Stores):
    """Keeps its contents when closed, and may be shared by runtimes on one event loop."""

    def __init__(self) -> None:
        heads = MemoryHeads()
        self.heads = heads
        self.logs = MemoryLogs(heads)
        self.journal = MemoryJournal(heads)
        self.documents = MemoryDocuments()
        self.leases = LocalLeases()
        self.signals = LocalSignals()

    async def open(self) -> None:
        pass

    async def check(self) -> None:
        pass

    async def aclose(self) -> None:
        pass
