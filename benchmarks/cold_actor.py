"""How long an actor with a long past takes to load in a runtime that has not seen it.

A load is the `lease` and `load` stages of a run. It depends on how old the last snapshot and
summary are, so the samples are spread over the last 1,000 messages. The disk's cache is warm.
"""

import argparse
import asyncio
import statistics
import sys
import tempfile
import uuid

from figures import Row, count, open_stores, show

from opengameagent_core import GameInput, Runtime
from opengameagent_core.devtools.simulation import Simulation
from opengameagent_core.extensions.tracing.extension import Tracing

SAMPLES = 20


async def exchange(runtime: Runtime, session: str, times: int) -> None:
    for _ in range(times):
        asked = GameInput(session_id=session, actor_id="smith", payload="What news from the road?")
        if (result := await runtime.run(asked)).status != "Completed":
            sys.exit(f"A run failed: {result.error}")


async def measure(messages: int, database_url: str | None) -> Row:
    session, loads = f"bench-{uuid.uuid4().hex}", []
    step = max(1, min(messages, 1000) // 2 // SAMPLES)
    with tempfile.TemporaryDirectory(prefix="oga-bench-") as folder:

        def fresh(tracing: Tracing) -> Runtime:
            builder = Simulation().builder().extensions(tracing)
            return builder.stores(open_stores(folder, database_url)).build()

        async with fresh(Tracing(0)) as runtime:
            await exchange(runtime, session, messages // 2 - step * SAMPLES)
        for _ in range(SAMPLES):
            async with fresh(tracing := Tracing(step)) as runtime:
                await exchange(runtime, f"{session}-warm-up", 1)
                await exchange(runtime, session, step)
            first = tracing.recent(session)[-1].stages
            loads.append(first.lease + first.load)
        async with fresh(Tracing(0)) as runtime:
            await runtime.saves.delete_session(session)
            await runtime.saves.delete_session(f"{session}-warm-up")
    return {"load p50 ms": statistics.median(loads), "max ms": max(loads)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--messages", type=count, nargs="+", default=[5000, 50_000], help="default: %(default)s"
    )
    parser.add_argument("--database-url", help="a scratch PostgreSQL, in place of files")
    options = parser.parse_args()
    for messages in options.messages:
        show(f"{messages:,} messages", asyncio.run(measure(messages, options.database_url)))


if __name__ == "__main__":
    main()
