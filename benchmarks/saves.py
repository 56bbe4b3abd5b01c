"""Times a checkpoint and a restore of 200 actors, with short and ten times longer histories.

    python benchmarks/saves.py [--database-url URL]

Exits with 1 if either takes over 1.5 times as long. The two sessions are timed in turns, so that
a busy machine slows both alike.
"""

import argparse
import asyncio
import statistics
import sys
import tempfile
import time
import uuid
from collections import defaultdict
from collections.abc import Awaitable

from opengameagent_core import FileStores, GameInput, Runtime, RuntimeBuilder, ScriptedProvider
from opengameagent_core.stores.protocols import Stores

ACTORS = 200
MOST_RATIO = 1.5
CHECKED = ("checkpoint", "restore")


async def talk(runtime: Runtime, session_id: str, actor: int, runs: int = 1) -> None:
    for _ in range(runs):
        said = GameInput(session_id=session_id, actor_id=f"npc-{actor}", payload="Any news?")
        if (result := await runtime.run(said)).status != "Completed":
            raise RuntimeError(result.error)


async def milliseconds(work: Awaitable[object]) -> float:
    started = time.perf_counter()
    await work
    return (time.perf_counter() - started) * 1000


async def measure(stores: Stores, runs: int, rounds: int) -> dict[str, list[float]]:
    """For each step, its median with the short histories and with the long."""
    model = ScriptedProvider(otherwise=lambda _: "The mill burned down. " * 8, kept_requests=0)
    lengths = {uuid.uuid4().hex: length for length in (runs, runs * 10)}
    times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    async with RuntimeBuilder(model).stores(stores).build() as runtime:
        for session, length in lengths.items():
            await asyncio.gather(*(talk(runtime, session, n, length) for n in range(ACTORS)))
        for number in range(rounds):
            for session in lengths:
                steps = {
                    "checkpoint": runtime.saves.checkpoint(session, "slot"),
                    "restore": runtime.saves.restore(session, "slot"),
                    "an actor's next reply": talk(runtime, session, number % ACTORS),
                }
                for name, step in steps.items():
                    times[name][session].append(await milliseconds(step))
        for session in lengths:
            await runtime.saves.delete_session(session)
    return {name: list(map(statistics.median, taken.values())) for name, taken in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--database-url", help="PostgreSQL in place of a temporary folder")
    parser.add_argument("--runs", type=int, default=5, help="of each actor in the short history")
    parser.add_argument("--rounds", type=int, default=41)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        stores: Stores = FileStores(folder)
        if options.database_url:
            from opengameagent_core.stores.postgres import PostgresStores

            stores = PostgresStores(options.database_url)
        medians = asyncio.run(measure(stores, options.runs, options.rounds))
    print(f"| Median, {ACTORS} actors | {options.runs} runs each | {options.runs * 10} | Ratio |")
    print("|---|---|---|---|")
    for name, (short, long) in medians.items():
        print(f"| {name} | {short:.1f} ms | {long:.1f} ms | {long / short:.2f} |")
    sys.exit(any(medians[name][1] > medians[name][0] * MOST_RATIO for name in CHECKED))


if __name__ == "__main__":
    main()
