"""Documents in memory."""

from collections.abc import AsyncIterator, Callable
from datetime import datetime

from opengameagent_core.domain.data import now
from opengameagent_core.stores.protocols import Folder


class MemoryDocuments:
    def __init__(self) -> None:
        self._folders: dict[Folder, dict[str, tuple[bytes, datetime]]] = {}

    async def get(self, folder: Folder, key: str) -> bytes | None:
        entry = self._folders.get(folder, {}).get(key)
        return entry[0] if entry else None

    async def put(self, folder: Folder, key: str, value: bytes) -> None:
        self._folders.setdefault(folder, {})[key] = (value, now())

    async def update(
        self, folder: Folder, key: str, change: Callable[[bytes | None], bytes | None]
    ) -> bytes | None:
        old = await self.get(folder, key)
        new = change(old)
        if new is None:
            await self.delete(folder, key)
        elif new != old:
            await self.put(folder, key, new)
        return new

    async def delete(self, folder: Folder, key: str) -> None:
        documents = self._folders.get(folder, {})
        if documents.pop(key, None) and not documents:
            del self._folders[folder]

    async def keys(self, folder: Folder) -> dict[str, datetime]:
        return {key: written for key, (_, written) in self._folders.get(folder, {}).items()}

    async def folders(self) -> AsyncIterator[Folder]:
        for folder in list(self._folders):
            yield folder

    async def delete_folder(self, folder: Folder) -> None:
        self._folders.pop(folder, None)
