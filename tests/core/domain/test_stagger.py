import asyncio

from opengameagent_core.domain.stagger import Stagger


async def test_a_crowd_goes_on_a_few_at_a_time_and_one_player_does_not_hold_up_another():
    stagger, order = Stagger(2), []

    async def arrive(player, number):
        await stagger.wait(player)
        order.append((player, number))

    crowd = asyncio.gather(*(arrive("many", n) for n in range(20)), arrive("one", 0))
    while not crowd.done():
        before = len(order)
        await asyncio.sleep(0)
        assert len(order) - before <= 2
    assert order.index(("one", 0)) == 3
    assert [number for player, number in order if player == "many"] == list(range(20))


async def test_nobody_waits_past_the_longest_time():
    await asyncio.wait_for(Stagger(0, longest_seconds=0.001).wait("player"), 30)
