"""The service's memory while many different actors each speak once, against the cache setting."""

import argparse
import asyncio

import launch
from figures import Row, count, drive_or_exit, show
from load import Target, tree_usage

ACTORS_A_SESSION = 50


async def speak(target: Target, actors: int) -> Row:
    await drive_or_exit(target, "warm-up", ACTORS_A_SESSION, 2)
    row = {"RSS MiB at 0": tree_usage(target.pid)[1] / 2**20}
    spoken = 0
    for quarter in range(1, 5):
        while left := actors * quarter // 4 - spoken:
            await drive_or_exit(target, f"save-{spoken}", min(left, ACTORS_A_SESSION), 1)
            spoken += min(left, ACTORS_A_SESSION)
        row[f"at {spoken}"] = tree_usage(target.pid)[1] / 2**20
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--actors", type=count, default=50_000, help="default: %(default)s")
    parser.add_argument(
        "--cache-mib", type=count, nargs="+", default=[16, 128], help="default: %(default)s"
    )
    options = parser.parse_args()
    launch.prepare_process()
    for mib in options.cache_mib:
        with launch.stage(settings={"Limits__CacheBytes": str(mib * 2**20)}) as (target, _):
            show(f"cache of {mib} MiB", asyncio.run(speak(target, options.actors)))


if __name__ == "__main__":
    main()
