"""What documents must do."""

import asyncio
from datetime import timedelta

import pytest

from opengameagent_core.domain.data import now
from opengameagent_core.stores.contract.samples import AWKWARD_IDS
from opengameagent_core.stores.folders import APPROVALS, ATTACHMENTS, MARKS, QUOTAS
from opengameagent_core.stores.protocols import Folder, Stores

FOLDER = Folder(MARKS, "save")


class DocumentsContract:
    async def test_any_bytes_read_back_exactly(self, stores: Stores, second: Stores) -> None:
        assert await stores.documents.get(FOLDER, "key") is None
        for value in (bytes(range(256)) * 1000, b"", b"\n"):
            await stores.documents.put(FOLDER, "key", value)
            assert await second.documents.get(FOLDER, "key") == value
        for _ in range(2):
            await stores.documents.delete(FOLDER, "key")
        assert await second.documents.get(FOLDER, "key") is None

    async def test_document_updates_are_atomic(self, stores: Stores, second: Stores) -> None:
        counts = await asyncio.gather(
            *(
                handle.documents.update(FOLDER, "key", lambda old: (old or b"") + b"x")
                for handle in [stores, second] * 10
            )
        )
        assert set(counts) == {b"x" * n for n in range(1, 21)}
        assert await stores.documents.update(FOLDER, "key", lambda _: None) is None
        assert await second.documents.keys(FOLDER) == {}

    async def test_an_idle_or_refused_update_writes_nothing(self, stores: Stores) -> None:
        def refuse(_: bytes | None) -> bytes:
            raise LookupError

        await stores.documents.put(FOLDER, "key", b"kept")
        before = await stores.documents.keys(FOLDER)
        for key, value in (("key", b"kept"), ("missing", None)):
            with pytest.raises(LookupError):
                await stores.documents.update(FOLDER, key, refuse)
            assert await stores.documents.update(FOLDER, key, lambda old: old) == value
        assert await stores.documents.keys(FOLDER) == before
        assert abs(now() - before["key"]) < timedelta(minutes=5)

    async def test_folders_are_kept_apart(self, stores: Stores) -> None:
        folders = {FOLDER, Folder(APPROVALS, "save"), Folder(ATTACHMENTS), Folder(QUOTAS)}
        folders |= {Folder(MARKS, scope) for scope in AWKWARD_IDS}
        for folder in folders:
            await stores.documents.put(folder, "key", repr(folder).encode())
        await stores.documents.delete_folder(FOLDER)
        await stores.documents.delete_folder(Folder(MARKS, "unknown"))
        await stores.documents.delete(Folder(QUOTAS), "key")
        folders -= {FOLDER, Folder(QUOTAS)}
        listed = [folder async for folder in stores.documents.folders()]
        assert sorted(listed, key=repr) == sorted(folders, key=repr)
        for folder in folders:
            assert await stores.documents.get(folder, "key") == repr(folder).encode()

    async def test_any_key_is_listed(self, stores: Stores) -> None:
        for key in AWKWARD_IDS:
            await stores.documents.put(FOLDER, key, b"")
        assert set(await stores.documents.keys(FOLDER)) == set(AWKWARD_IDS)
        assert [folder async for folder in stores.documents.folders()] == [FOLDER]
