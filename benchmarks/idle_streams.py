"""What open action streams cost while nothing happens. Each is of a session of its own.

The default time covers the keep-alive comments and each stream's look at the journal.
"""

import argparse
import asyncio
import sys

import launch
from figures import Row, count, show
from load import Target, connect, tree_usage


async def watch(target: Target, streams: int, seconds: int) -> Row:
    async with connect(target) as http:
        readers = []
        for number in range(streams):
            body = {"sessionId": f"save-{number}"}
            stream = await http.post("/v1/actions/stream", json=body, raise_for_status=True)
            readers.append(asyncio.create_task(stream.read()))
        await asyncio.sleep(1)
        before, _ = tree_usage(target.pid)
        await asyncio.sleep(seconds)
        after, resident = tree_usage(target.pid)
        if ended := sum(not reader.cancel() for reader in readers):
            sys.exit(f"{ended} streams ended.")
    return {"% of a core": 100 * (after - before) / seconds, "RSS MiB": resident / 2**20}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=count, default=1000, help="default: %(default)s")
    parser.add_argument("--seconds", type=count, default=65, help="default: %(default)s")
    options = parser.parse_args()
    launch.prepare_process()
    for streams, seconds in ((0, min(10, options.seconds)), (options.streams, options.seconds)):
        with launch.stage() as (target, _):
            show(f"{streams:,} streams", asyncio.run(watch(target, streams, seconds)))


if __name__ == "__main__":
    main()
