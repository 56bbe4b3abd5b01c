"""What leases and signals must do."""

import asyncio

from opengameagent_core.stores.protocols import Stores


class LeasesContract:
    async def test_a_lease_is_exclusive(self, stores: Stores, second: Stores) -> None:
        first = await stores.leases.try_acquire("name")
        assert first
        assert await stores.leases.try_acquire("name") is None
        assert await second.leases.try_acquire("name") is None
        await (await second.leases.acquire("another name")).release()
        await first.release()
        successor = await second.leases.try_acquire("name")
        assert successor
        await first.release()
        assert await stores.leases.try_acquire("name") is None
        await successor.release()

    async def test_a_waiter_who_gives_up_blocks_nobody(
        self, stores: Stores, second: Stores
    ) -> None:
        lease = await stores.leases.acquire("name")
        waiters = [asyncio.create_task(each.leases.acquire("name")) for each in (stores, second)]
        done, _ = await asyncio.wait(waiters, timeout=0.1)
        assert not done
        for waiter in waiters:
            waiter.cancel()
        await lease.release()
        await asyncio.wait(waiters)
        async with asyncio.timeout(3):
            for handle in (stores, second):
                await (await handle.leases.acquire("name")).release()

    async def test_a_busy_holder_lets_others_in(self, stores: Stores, second: Stores) -> None:
        busy, served = asyncio.Event(), asyncio.Event()

        async def hog() -> None:
            while not served.is_set():
                lease = await stores.leases.acquire("name")
                busy.set()
                await asyncio.sleep(0.01)
                await lease.release()

        hogs = asyncio.gather(hog(), hog())
        await busy.wait()
        try:
            async with asyncio.timeout(10):
                await (await second.leases.acquire("name")).release()
        finally:
            served.set()
            await hogs


class SignalsContract:
    async def test_a_signal_reaches_each_listener_once(
        self, stores: Stores, second: Stores
    ) -> None:
        here: list[str] = []
        there: asyncio.Queue[str] = asyncio.Queue()
        topic = "säve/" + "x" * 2000
        stores.signals.listen(topic, here.append)
        second.signals.listen(topic, there.put_nowait)
        notes = ["", 'a "note"\nof: two lines', "n" * 1000]
        await stores.signals.publish("another topic", "stray")
        for note in notes:
            await stores.signals.publish(topic, note)
        assert here == notes
        async with asyncio.timeout(10):
            assert sorted([await there.get() for _ in notes]) == notes
        assert here == notes and there.empty()

    async def test_a_listener_can_stop_or_fail_alone(self, stores: Stores) -> None:
        def fail(_: str) -> None:
            raise RuntimeError

        heard: list[str] = []
        stores.signals.listen("topic", fail)
        stop = stores.signals.listen("topic", heard.append)
        stores.signals.listen("topic", heard.append)
        stop()
        stop()
        await stores.signals.publish("topic", "once")
        assert heard == ["once"]
