"""Finished operations share files, without anyone outside the store being able to tell."""

import errno
import shutil
from itertools import count

import pytest
from msgspec.structs import replace

from opengameagent_core.domain.errors import StoreDamaged
from opengameagent_core.domain.inputs import ActorKey
from opengameagent_core.stores.contract.samples import SMITH, operation, receipt, start
from opengameagent_core.stores.files import FileStores
from opengameagent_core.stores.files.disk import Disk
from opengameagent_core.stores.files.operation_files import name_for
from opengameagent_core.stores.files.volume import Volume
from tests.support.faulty_disk import FAULTS, FaultyDisk

NAMES = [f"op-{number}" for number in range(20)]


async def finish(stores, names, key=SMITH, **outcome):
    finished = []
    for name in names:
        await start(stores, operation(name, key))
        answer = replace(receipt(name), **outcome)
        finished.append(await stores.journal.complete(key.session_id, answer))
    return finished


async def read(stores, names):
    return [await stores.journal.get("save", name) for name in names]


async def reopen(stores):
    await stores.aclose()
    await stores.open()


def paths_in(folder):
    return list(folder.glob("actions/operations/*/*"))


def path_of(folder, name):
    return next(folder.glob(f"actions/operations/*/{name_for('save', name)}"))


async def test_many_take_a_few_small_files_and_each_reads_as_itself(stores, folder):
    finished = await finish(stores, NAMES)
    await reopen(stores)
    files = [path.stat() for path in paths_in(folder)]
    assert len(files) == len(NAMES) >= 4 * len({file.st_ino for file in files})
    assert max(file.st_size for file in files) <= 4096
    assert await read(stores, NAMES) == finished
    listed = [each async for each in stores.journal.operations("save")]
    assert sorted(map(repr, listed)) == sorted(map(repr, finished))
    assert await stores.journal.prepare(operation(NAMES[7])) == finished[7]


async def test_large_ones_share_nothing(stores, folder):
    finished = await finish(stores, NAMES[:3], message="x" * 3000)
    await reopen(stores)
    assert [path.stat().st_nlink for path in paths_in(folder)] == [1, 1, 1]
    assert await read(stores, NAMES[:3]) == finished


async def test_a_deleted_session_leaves_no_words_in_anothers_files(stores, folder):
    await finish(stores, ["a", "b"], ActorKey("other", "smith"), message="secret")
    finished = await finish(stores, ["c", "d"])
    await reopen(stores)
    await stores.journal.delete_session("other")
    assert not any(b"secret" in path.read_bytes() for path in paths_in(folder))
    assert await read(stores, "cd") == finished


async def test_a_backup_that_lacks_the_links_is_whole(stores, folder, tmp_path):
    finished = await finish(stores, NAMES)
    await stores.aclose()
    await (copy := FileStores(shutil.copytree(folder, tmp_path / "backup"))).open()
    assert await read(copy, NAMES) == finished
    await copy.aclose()


async def test_one_that_had_a_file_keeps_its_own_so_an_old_copy_of_it_harms_no_other(
    stores, folder
):
    await start(stores, operation("old"))
    await reopen(stores)
    backup = path_of(folder, "old").read_bytes()
    old, *others = await finish(stores, ["old", "a", "b"])
    await reopen(stores)
    assert await read(stores, ["old"]) == [old]
    path_of(folder, "old").write_bytes(backup)
    assert await read(stores, "ab") == others


async def test_replacing_one_leaves_the_others_as_they_are(stores):
    first, *others = await finish(stores, "abc")
    await reopen(stores)
    await stores.journal.put(changed := replace(first, epoch=7))
    await reopen(stores)
    assert await read(stores, "abc") == [changed, *others]


async def test_a_file_that_lacks_its_own_operation_is_damage_and_not_a_new_action(stores, folder):
    await finish(stores, "ab")
    await reopen(stores)
    shared = path_of(folder, "a")
    shutil.copy(shared, shared.with_name(name_for("save", "c")))
    with pytest.raises(StoreDamaged, match="other operations"):
        await stores.journal.prepare(operation("c"))


async def test_without_hard_links_each_has_its_own_file(open_stores, folder):
    class ExFat(Disk):
        def link(self, source, target):
            raise OSError(errno.EPERM, "Operation not permitted")

    finished = await finish(stores := await open_stores(disk=ExFat()), NAMES)
    await reopen(stores)
    assert [path.stat().st_nlink for path in paths_in(folder)] == [1] * len(NAMES)
    assert await read(stores, NAMES) == finished


def test_a_link_that_a_crash_left_behind_is_not_written_again(tmp_path):
    class Crashing(Disk):
        def remove(self, path):
            raise OSError

    first, second = str(tmp_path / "first"), str(tmp_path / "second")
    assert Volume(Crashing()).add_linked({(first, second): b"kept"}) == {first, second}
    assert Volume(Disk()).add_linked({(first,): b"other"}) == set()
    assert (tmp_path / "second").read_bytes() == b"kept"


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("is_power_cut", [False, True])
async def test_no_failed_step_of_the_sharing_loses_one(tmp_path, fault, is_power_cut):
    has_linked = False
    for step in count():
        (root := tmp_path / str(step)).mkdir()
        await (stores := FileStores(root / "data", disk=(disk := FaultyDisk(root)))).open()
        finished = await finish(stores, "abc")
        disk.fail_at(step, fault)
        await stores.aclose()
        has_linked |= "link" in disk.steps
        if not disk.fired:
            break
        disk.power_cut() if is_power_cut else disk.recover()
        for _ in range(2):
            await stores.open()
            assert await read(stores, "abc") == finished
            await stores.aclose()
            disk.power_cut()
    assert has_linked
