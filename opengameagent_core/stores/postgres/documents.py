"""Documents, changed by compare-and-swap."""

import asyncio
from collections.abc import AsyncIterator, Callable
from datetime import datetime
from weakref import WeakValueDictionary

from opengameagent_core.stores.postgres.database import Database
from opengameagent_core.stores.postgres.encoding import digest, to_bytes, to_text
from opengameagent_core.stores.postgres.leases import STILL_HELD, PostgresLeases
from opengameagent_core.stores.protocols import Folder

_THIS = "WHERE folder = $1 AND document = $2"
_INSERT = "INSERT INTO documents VALUES ($1, $2, $3, $4, $5, $6, now())"
_PUT = f"{_INSERT} ON CONFLICT (folder, document) DO UPDATE SET value = $6, written_at = now()"
_CREATE = f"{_INSERT} ON CONFLICT DO NOTHING RETURNING true"
_SWAP = f"UPDATE documents SET value = $4, written_at = now() {_THIS} AND value = $3 RETURNING true"
_REMOVE = f"DELETE FROM documents {_THIS} AND value = $3 RETURNING true"
_DELETE_FOLDER = f"DELETE FROM documents WHERE {STILL_HELD} AND folder = $3"
_FOLDERS = """
    SELECT DISTINCT ON (folder) folder, collection, scope FROM documents
    WHERE folder > $1 ORDER BY folder LIMIT $2
"""


def _folder(folder: Folder) -> bytes:
    return digest(folder.collection, folder.scope)


def _address(folder: Folder, key: str) -> tuple[bytes, bytes]:
    return _folder(folder), digest(key)


def _row(folder: Folder, key: str, value: bytes) -> tuple[object, ...]:
    return *_address(folder, key), folder.collection, to_bytes(folder.scope), to_bytes(key), value


class PostgresDocuments:
    def __init__(self, database: Database, leases: PostgresLeases) -> None:
        self._database = database
        self._leases = leases
        # This host's updates take turns, so they race only with those of other hosts.
        self._turns: WeakValueDictionary[tuple[Folder, str], asyncio.Lock] = WeakValueDictionary()

    async def get(self, folder: Folder, key: str) -> bytes | None:
        sql = f"SELECT value FROM documents {_THIS}"
        value: bytes | None = await self._database.value(sql, *_address(folder, key))
        return value

    async def put(self, folder: Folder, key: str, value: bytes) -> None:
        await self._database.rows(_PUT, *_row(folder, key, value))

    async def update(
        self, folder: Folder, key: str, change: Callable[[bytes | None], bytes | None]
    ) -> bytes | None:
        async with self._turns.setdefault((folder, key), asyncio.Lock()):
            while True:
                old = await self.get(folder, key)
                new = change(old)
                if new == old or await self._swap(folder, key, old, new):
                    return new

    async def delete(self, folder: Folder, key: str) -> None:
        sql = f"{_DELETE_FOLDER} AND document = $4"
        await self._database.rows(sql, *self._leases.fence(), *_address(folder, key))

    async def keys(self, folder: Folder) -> dict[str, datetime]:
        sql = "SELECT key, written_at FROM documents WHERE folder = $1"
        rows = await self._database.rows(sql, _folder(folder))
        return {to_text(key): written_at for key, written_at in rows}

    async def folders(self) -> AsyncIterator[Folder]:
        async for _, collection, scope in self._database.pages(_FOLDERS, b""):
            yield Folder(collection, to_text(scope))

    async def delete_folder(self, folder: Folder) -> None:
        await self._database.bulk(_DELETE_FOLDER, *self._leases.fence(), _folder(folder))

    async def _swap(self, folder: Folder, key: str, old: bytes | None, new: bytes | None) -> bool:
        if new is None:
            return bool(await self._database.value(_REMOVE, *_address(folder, key), old))
        if old is None:
            return bool(await self._database.value(_CREATE, *_row(folder, key, new)))
        return bool(await self._database.value(_SWAP, *_address(folder, key), old, new))
