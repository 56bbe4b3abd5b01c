"""A run with one action, over HTTP: two model requests, a delivery and a receipt.

The game holds one action stream and answers at once. CPU is the service's, not the database's.
"""

import argparse
import asyncio
import sys
import uuid
from dataclasses import replace

import aiohttp
import launch
from figures import Row, count, drive_or_exit, show
from load import Target, connect, events

from opengameagent_server import PlayerTokens

SECRET = "bench-jwt-secret-0123456789abcdef"
PLAYERS = {
    "Players__JwtSecret": SECRET,
    "Quotas__TokensPerDay": "1000000000",
    "Quotas__RunsPerMinute": "1000000",
    "Quotas__ConcurrentRuns": "8",
}
ECHOED = ["sessionId", "actorId", "operationId", "timelineId", "tick", "generationId"]


async def be_the_game(http: aiohttp.ClientSession, session: str, answers: list[asyncio.Task]):
    async def answer(action: Row) -> None:
        receipt = {name: action[name] for name in ECHOED} | {"status": "committed"}
        async with http.post("/v1/actions/receipt", json=receipt, raise_for_status=True) as reply:
            await reply.read()

    body = {"sessionId": session}
    async with http.post("/v1/actions/stream", json=body, raise_for_status=True) as stream:
        async for _, action in events(stream):
            answers.append(asyncio.create_task(answer(action)))


async def measure(target: Target, actors: int, runs: int, as_players: bool) -> Row:
    session, answers = f"bench-{uuid.uuid4().hex}", []
    if as_players:
        mint = PlayerTokens(secret=SECRET).mint
        tokens = tuple(mint(f"{session}-{n}", [session], ["runs"]) for n in range(actors))
        target = replace(target, tokens=tokens)
    async with connect(target) as http:
        game = asyncio.create_task(be_the_game(http, session, answers))
        await drive_or_exit(target, session, actors, 2)
        together = await drive_or_exit(target, session, actors, runs)
        alone = await drive_or_exit(target, session, 1, runs)
        game.cancel()
        await asyncio.gather(*answers)
        await http.post("/v1/sessions/delete", json={"sessionId": session}, raise_for_status=True)
    if len(answers) != (expected := actors * (2 + runs) + runs):
        sys.exit(f"The game got {len(answers)} actions, not {expected}.")
    return {
        "CPU ms a run": together["cpu_ms_per_run"],
        "runs/s": together["runs_per_s"],
        "p50 ms of a lone run": alone["run_p50_ms"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--actors", type=count, default=32, help="default: %(default)s")
    parser.add_argument("--runs", type=count, default=20, help="each; default: %(default)s")
    parser.add_argument("--database-url", help="a scratch PostgreSQL, to measure as well")
    options = parser.parse_args()
    launch.prepare_process()
    stores = {"files": {}}
    if options.database_url:
        stores["PostgreSQL"] = {"DatabaseUrl": options.database_url}
    for store, settings in stores.items():
        for caller, access in (("server key", {}), ("player, quotas", PLAYERS)):
            with launch.stage(acts=True, settings=settings | access) as (target, _):
                row = asyncio.run(measure(target, options.actors, options.runs, bool(access)))
            show(f"{store}, {caller}", row)


if __name__ == "__main__":
    main()
