"""Lanes keep threads apart, and fewer files than lanes keep processes apart."""

from concurrent.futures import ThreadPoolExecutor
from itertools import count
from types import SimpleNamespace

import pytest

from opengameagent_core.domain.errors import StoreUnavailable
from opengameagent_core.stores.files import latches
from opengameagent_core.stores.files.latches import Latches

SESSION = "c7"
ITEMS = [f"{number:02x}" for number in range(latches.LANES)]


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(latches, "PATIENCE_SECONDS", 0.001)


def is_free(latch):
    def take():
        with latch:
            pass

    with ThreadPoolExecutor(1) as thread:
        error = thread.submit(take).exception()
    assert error is None or isinstance(error, StoreUnavailable)
    return error is None


def test_a_whole_group_keeps_another_process_from_every_item_with_the_released_files(tmp_path):
    ours, theirs = Latches(tmp_path, "session"), Latches(tmp_path, "session")
    with ours.whole(SESSION):
        assert not any(is_free(theirs.item(SESSION, item)) for item in ITEMS)
    assert all(is_free(theirs.item(SESSION, item)) for item in ITEMS)
    assert {path.name for path in tmp_path.iterdir()} == {f"session-7-{n}" for n in range(8)}


@pytest.mark.parametrize("is_shared", [False, True])
def test_any_item_keeps_the_whole_group_from_being_taken(tmp_path, is_shared):
    ours = Latches(tmp_path, "session")
    ours.set_shared(is_shared)
    for item in ITEMS:
        with ours.item(SESSION, item):
            assert not is_free(ours.whole(SESSION))
            assert is_free(Latches(tmp_path, "session").whole(SESSION)) != is_shared
    assert is_free(ours.whole(SESSION))


def test_in_a_process_that_is_alone_no_lane_waits_for_another(tmp_path):
    ours = Latches(tmp_path, "session")
    ours.set_shared(False)
    with ours.item(SESSION, ITEMS[0]):
        assert all(is_free(ours.item(SESSION, item)) for item in ITEMS[1:])


@pytest.mark.parametrize("is_whole", [False, True])
def test_the_patience_starts_once_for_all_the_locks_of_a_job(tmp_path, monkeypatch, is_whole):
    deadlines, lock_file = [], latches.lock_file

    def note_deadline(path, deadline):
        deadlines.append(deadline)
        return lock_file(path, deadline)

    monkeypatch.setattr(latches, "time", SimpleNamespace(monotonic=count().__next__))
    monkeypatch.setattr(latches, "lock_file", note_deadline)
    ours = Latches(tmp_path, "session")
    with ours.whole(SESSION) if is_whole else ours.item(SESSION, ITEMS[0]):
        assert set(deadlines) == {latches.PATIENCE_SECONDS}
