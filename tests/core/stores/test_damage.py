"""Torn writes are dropped. All other damage is named, and left as it is."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opengameagent_core.domain.errors import StoreDamaged, StoreUnavailable
from opengameagent_core.stores.contract.samples import (
    GUARD,
    SMITH,
    append,
    batch,
    operation,
    restore,
    start,
)
from opengameagent_core.stores.files import FileStores
from opengameagent_core.stores.files.log_format import LogFile, encode, encode_log
from opengameagent_core.stores.protocols import Folder, Tip


@pytest.fixture
async def log(stores, folder):
    await append(stores, SMITH, batch(1))
    [path] = folder.glob("logs/*/*.log")
    return path


def changed(content, index, byte):
    return content[:index] + bytes([byte]) + content[index + 1 :]


async def test_a_write_cut_at_any_byte_is_dropped(stores, log):
    first, whole = log.read_bytes(), encode_log(SMITH, [batch(1), batch(2)])
    for size in range(len(whole)):
        written = first if size < len(first) else whole
        for content in (written[:size], written[:size].ljust(len(written), b"\0")):
            log.write_bytes(content)
            expected = {"smith": Tip(1, 0)} if written is whole else {}
            assert await stores.logs.tips("save") == expected
    await append(stores, SMITH, batch(3))
    assert log.read_bytes() == encode_log(SMITH, [batch(1), batch(3)])


@pytest.mark.parametrize("sector", [0, 1, 2])
async def test_a_write_with_an_unwritten_sector_is_dropped(stores, log, sector):
    first = log.read_bytes()
    content = bytearray(first + encode(batch(2, size=2000)))
    start, end = max(len(first), sector * 512), (sector + 1) * 512
    content[start:end] = bytes(end - start)
    log.write_bytes(content)
    await append(stores, SMITH)
    assert log.read_bytes() == first


async def test_any_changed_byte_is_reported(stores, log):
    whole = encode_log(SMITH, [batch(1), batch(2)])
    for index, original in enumerate(whole):
        for byte in {original ^ 1, 0, ord("\n")} - {original}:
            if (index, byte) == (len(whole) - 1, 0):  # This one is just what a torn write leaves.
                continue
            log.write_bytes(changed(whole, index, byte))
            with pytest.raises(StoreDamaged):
                await stores.logs.tips("save")
                await stores.logs.read_from_snapshot(SMITH)


async def test_zeros_that_reach_an_earlier_batch_are_reported(stores, log):
    whole = encode_log(SMITH, [batch(1, size=600), batch(2, size=600)])
    log.write_bytes(whole[:512] + bytes(512) + whole[1024:])
    with pytest.raises(StoreDamaged):
        await stores.logs.tip(SMITH)


async def test_damage_stays_with_its_actor_until_deletion(stores, log):
    damaged = log.read_bytes().replace(b"said", b"sand")
    log.write_bytes(damaged)
    for _ in range(2):
        with pytest.raises(StoreDamaged, match=f"actor 'smith' in session 'save'.*{log.name}"):
            await stores.logs.acquire(SMITH)
    await append(stores, GUARD, batch(1))
    assert log.read_bytes() == damaged
    await stores.logs.delete_session("save")
    await append(stores, SMITH, batch(1))


@pytest.mark.parametrize(
    ("pattern", "read"),
    [
        ("logs/*/*.head", lambda stores: stores.heads.read("save")),
        ("actions/operations/*/*", lambda stores: stores.journal.dispatched("save")),
        ("documents/marks/*/*", lambda stores: stores.documents.get(Folder("marks"), "key")),
    ],
)
async def test_every_other_file_is_checksummed(stores, folder, pattern, read):
    await restore(stores)
    await start(stores, operation("op", epoch=1))
    await stores.documents.put(Folder("marks"), "key", b"value")
    await stores.aclose()  # This moves the operation to its own file.
    await stores.open()
    [path] = folder.glob(pattern)
    whole = path.read_bytes()
    for index in range(len(whole)):
        for content in (whole[:index], changed(whole, index, whole[index] ^ 1)):
            path.write_bytes(content)
            with pytest.raises(StoreDamaged, match=path.name):
                await read(stores)
    await stores.journal.delete_session("save")
    assert await stores.journal.get("save", "op") is None


@pytest.mark.parametrize("part", [".", "actions", "attachments", "approvals"])
async def test_a_newer_format_is_refused_untouched(folder, part):
    (folder / part).mkdir(parents=True)
    (folder / part / "opengameagent.json").write_text('{"format": 3, "more": true}')
    before = set(folder.rglob("*"))
    with pytest.raises(StoreDamaged, match=r"format 3, but this release reads up to format 2"):
        await FileStores(folder).open()
    assert set(folder.rglob("*")) == before


async def test_a_file_in_place_of_the_folder_is_named(folder):
    folder.write_text("")
    with pytest.raises(StoreUnavailable, match=folder.name):
        await FileStores(folder).open()


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    sizes=st.dictionaries(st.integers(1, 30), st.sampled_from([0, 50, 8100, 20_000])),
    first=st.integers(0, 31),
    last=st.integers(0, 31),
)
def test_bisection_finds_any_range(tmp_path_factory, sizes, first, last):
    batches = [batch(revision, size=size) for revision, size in sorted(sizes.items())]
    path = tmp_path_factory.getbasetemp() / "bisected.log"
    path.write_bytes(encode_log(SMITH, batches))
    with path.open("rb") as file:
        log = LogFile(file.fileno(), path.name)
        log.find_tip()
        assert log.between(first, last) == [b for b in batches if first <= b.revision <= last]
