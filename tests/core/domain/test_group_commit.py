import asyncio

import pytest

from opengameagent_core.domain.group_commit import GroupCommit
from opengameagent_core.stores.files.workers import Uninterruptible


async def test_changes_that_arrive_during_a_write_share_the_next_and_survive_its_failure():
    groups, go_on = [], asyncio.Event()

    async def commit(key, group):
        groups.append((key, [pending.change for pending in group]))
        await go_on.wait()
        if group[0].change == "bad":
            raise OSError
        for pending in group:
            pending.settle(pending.change.upper())

    def add(key, change):
        commits.add(key, change, done := asyncio.Future())
        return done

    commits = GroupCommit(commit)
    failing = add("save", "bad")
    await asyncio.sleep(0)
    later = [add("save", "a"), add("other", "b"), add("save", "c")]
    go_on.set()
    assert await asyncio.gather(*later) == ["A", "B", "C"]
    assert isinstance(failing.exception(), OSError)
    assert sorted(groups) == [("other", ["b"]), ("save", ["a", "c"]), ("save", ["bad"])]


@pytest.mark.parametrize("has_begun", [False, True])
async def test_nobody_waits_for_ever_for_a_writer_that_was_cancelled(has_begun):
    writers = []

    def spawn(work):
        writers.append(asyncio.create_task(work))
        return writers[-1]

    commits = GroupCommit(lambda key, group: asyncio.Event().wait(), spawn)
    commits.add("save", "change", done := Uninterruptible())
    if has_begun:
        await asyncio.sleep(0)
    writers[0].cancel()
    await asyncio.wait([done])
    assert done.cancelled()
