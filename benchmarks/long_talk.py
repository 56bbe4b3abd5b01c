"""One actor's cost per run, over HTTP, through a conversation that outgrows its window.

Each line is a tenth of the exchanges, with the summaries that fell in it.
"""

import argparse
import asyncio
import itertools

import launch
from figures import count, drive_or_exit, show
from load import Target


async def talk(target: Target, model_port: int, exchanges: int) -> None:
    await drive_or_exit(target, "warm-up", 1, 20)
    ends = sorted({exchanges * tenth // 10 for tenth in range(11)})
    for done, end in itertools.pairwise(ends):
        row = await drive_or_exit(target, "save", 1, end - done)
        figures = {
            "CPU ms a run": row["cpu_ms_per_run"],
            "p50 ms": row["run_p50_ms"],
            "RSS MiB": row["peak_rss_mib"],
            "largest request so far, B": int((launch.get(model_port, "/") or b"0").split()[0]),
        }
        show(f"runs {done + 1:,} to {end:,}", figures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--exchanges", type=count, default=5000, help="default: %(default)s")
    options = parser.parse_args()
    launch.prepare_process()
    with launch.stage() as (target, model_port):
        asyncio.run(talk(target, model_port, options.exchanges))


if __name__ == "__main__":
    main()
