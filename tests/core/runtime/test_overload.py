"""The overload guard, on a clock that the tests move."""

import asyncio

import pytest

from opengameagent_core.domain.errors import Busy
from opengameagent_core.runtime.runs.overload import INPUTS_AT_ONCE, MOST_STARTING, OverloadGuard


class Process:
    def __init__(self):
        self.now = 0.0
        self.guard = OverloadGuard(3, lambda: self.now)

    def offer(self, inputs):
        accepted = []
        for run in (object() for _ in range(inputs)):
            try:
                self.guard.admit(run)
            except Busy:
                continue
            accepted.append(run)
        return accepted

    def serve(self, inputs, seconds):
        """Offers the inputs at once, and returns how many were accepted."""
        accepted = self.offer(inputs)
        self.now += seconds
        for run in accepted:
            self.guard.started(run)
        return len(accepted)


@pytest.fixture
def process():
    return Process()


@pytest.fixture
def overloaded(process):
    assert [process.serve(100, 0.5) for _ in range(8)] == [100] * 7 + [MOST_STARTING]
    return process


def test_crowds_that_come_now_and_then_are_let_in(process):
    for _ in range(3):
        assert process.serve(5000, 10) == 5000
        process.now += 5


def test_many_quick_starts_are_no_overload(process):
    assert {process.serve(100, 0.1) for _ in range(100)} == {100}


def test_quick_starts_that_overtake_a_long_queue_do_not_hide_it(process):
    for _ in range(7):
        queued = process.offer(100)
        process.now += 0.5
        process.guard.started(queued[0])
        assert process.serve(1, 0) or process.now > 3
    assert len(process.offer(100)) <= MOST_STARTING


def test_runs_that_wait_for_another_process_are_no_slow_queue(process):
    process.offer(MOST_STARTING)
    process.serve(1, 0.5)
    for _ in range(100):
        process.serve(1, 0.1)
    assert process.serve(100, 0.1) == 100


def test_it_goes_on_refusing_while_too_much_is_offered_and_then_recovers(overloaded):
    assert {overloaded.serve(100, 0.05) for _ in range(100)} == {MOST_STARTING}
    assert {overloaded.serve(5, 0.05) for _ in range(50)} == {5}
    assert overloaded.serve(100, 0.05) == 100


def test_runs_that_wait_for_another_process_keep_nobody_out_for_long(overloaded):
    assert len(overloaded.offer(100)) == MOST_STARTING
    overloaded.now += 1.1
    assert overloaded.serve(5, 0.01) == 5


async def test_a_line_that_stays_long_is_an_overload_and_nobody_then_waits_in_it(process):
    async def arrive():
        await process.guard.wait_in_line(None)
        for run in (accepted := process.offer(1)):
            process.guard.started(run)
        return bool(accepted)

    crowd = asyncio.gather(*(arrive() for _ in range(40 * INPUTS_AT_ONCE)))
    latecomers = []
    while not crowd.done():
        latecomers += [asyncio.create_task(arrive()) for _ in range(MOST_STARTING)]
        await asyncio.sleep(0)
        process.now += 0.05
    assert all(crowd.result()[: 10 * INPUTS_AT_ONCE]) and not crowd.result()[-1]
    await asyncio.gather(*latecomers)
    flood = [asyncio.create_task(arrive()) for _ in range(10 * INPUTS_AT_ONCE)]
    await asyncio.sleep(0)
    assert all(each.done() for each in flood)
