"""Each kind of store: how to open it as one more host would, and all its raw bytes."""

from opengameagent_core import FileStores, MemoryStores
from tests.support.postgres import query


class Memory:
    def __init__(self):
        self._stores = MemoryStores()

    def stores(self):
        return self._stores

    def raw(self):
        stores = self._stores
        parts = stores.logs, stores.heads, stores.journal, stores.documents
        return repr([vars(part) for part in parts]).encode()


class Files:
    def __init__(self, folder):
        self.folder = folder

    def stores(self):
        return FileStores(self.folder)

    def raw(self):
        paths = sorted(self.folder.rglob("*"))
        # `live` has only digests and process IDs, which come and go.
        stored = (p for p in paths if p.is_file() and "live" not in p.parts[-4:])
        return b"".join(path.read_bytes() for path in stored)


class Postgres:
    def __init__(self, url):
        self.url = url

    def stores(self):
        from opengameagent_core.stores.postgres import PostgresStores

        return PostgresStores(self.url)

    def raw(self):
        tables = "heads", "actors", "batches", "operations", "documents"
        return repr(
            [query(self.url, f"SELECT * FROM opengameagent.{t} ORDER BY 1, 2") for t in tables]
        ).encode()
