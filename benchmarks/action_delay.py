"""An action's delay from journal to game, with no finished operations and with many.

`delivery` runs from just before the action is journaled until the session's stream yields it.
`claim` lists the open actions, as a game does when it connects. Both leave out HTTP.
"""

import argparse
import asyncio
import tempfile
import time
import uuid
from contextlib import aclosing

from figures import Row, count, open_stores, show
from load import percentile_ms

from opengameagent_core import (
    Action,
    ActionTool,
    ActorKey,
    Call,
    Extension,
    GameInput,
    ModelRequest,
    Receipt,
    Runtime,
    RuntimeBuilder,
    ScriptedProvider,
    Use,
)
from opengameagent_core.domain.operations import Operation

WRITERS = 32


class Stopwatch(Extension):
    started = 0.0

    async def authorize(self, call: Call) -> None:
        self.started = time.perf_counter()


def answer(request: ModelRequest) -> Use | str:
    return Use("act") if request.recent[-1].role == "User" else "Done."


async def fill(runtime: Runtime, key: ActorKey, operations: int) -> None:
    numbers = iter(range(operations))

    async def write() -> None:
        for number in numbers:
            action = Action(
                operation_id=f"old-{number}",
                session_id=key.session_id,
                actor_id=key.actor_id,
                input_id=f"input-{number}",
                action="act",
                arguments={},
                timeline_id="default",
                tick=0,
            )
            done = Operation(action=action, epoch=0, state="completed", receipt=Receipt.of(action))
            await runtime.stores.journal.put(done)

    await asyncio.gather(*(write() for _ in range(WRITERS)))


async def sample(runtime: Runtime, key: ActorKey, stopwatch: Stopwatch, samples: int) -> Row:
    deliveries, claims = [], []
    async with aclosing(runtime.actions.stream(key.session_id)) as stream:
        for _ in range(samples):
            run = await runtime.start(GameInput(session_id=key.session_id, actor_id=key.actor_id))
            (action,) = await anext(stream)
            delivered = time.perf_counter()
            (claimed,) = await runtime.actions.claim(key.session_id)
            claims.append(time.perf_counter() - delivered)
            deliveries.append(delivered - stopwatch.started)
            await runtime.actions.receipt(key, Receipt.of(action))
            if claimed != action or (await run.result()).status != "Completed":
                raise SystemExit("A run failed.")
    return {
        "delivery p50 ms": percentile_ms(deliveries, 0.5),
        "delivery p99 ms": percentile_ms(deliveries, 0.99),
        "claim p50 ms": percentile_ms(claims, 0.5),
    }


async def measure(operations: int, samples: int, database_url: str | None) -> Row:
    key, stopwatch = ActorKey(f"bench-{uuid.uuid4().hex}", "smith"), Stopwatch()
    with tempfile.TemporaryDirectory(prefix="oga-bench-") as folder:
        builder = RuntimeBuilder(ScriptedProvider(otherwise=answer, kept_requests=0))
        builder.tools(ActionTool(name="act")).extensions(stopwatch)
        async with builder.stores(open_stores(folder, database_url)).build() as runtime:
            await fill(runtime, key, operations)
            row = await sample(runtime, key, stopwatch, samples)
            await runtime.saves.delete_session(key.session_id)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--operations", type=count, default=100_000, help="default: %(default)s")
    parser.add_argument("--samples", type=count, default=300, help="default: %(default)s")
    parser.add_argument("--database-url", help="a scratch PostgreSQL, in place of files")
    options = parser.parse_args()
    asyncio.run(measure(0, options.samples, options.database_url))  # Warms the process up.
    for operations in (0, options.operations):
        row = asyncio.run(measure(operations, options.samples, options.database_url))
        show(f"{operations:,} finished", row)


if __name__ == "__main__":
    main()
