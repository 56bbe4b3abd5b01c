"""What the single-figure benchmarks share."""

import argparse
import sys
import time
from typing import Any

from load import Target, drive

from opengameagent_core import FileStores
from opengameagent_core.stores.protocols import Stores

Row = dict[str, Any]


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be above 0")
    return int(text)


def open_stores(folder: str, database_url: str | None) -> Stores:
    if not database_url:
        return FileStores(folder)
    from opengameagent_core.stores.postgres import PostgresStores  # An extra.

    return PostgresStores(database_url)


async def drive_or_exit(target: Target, session: str, actors: int, runs: int) -> Row:
    """A figure counts only if every run gave the right reply."""
    row = await drive(target, session, actors, runs, time.monotonic() + 600)
    if row["failed"]:
        sys.exit(f"Runs failed: {dict(row['errors'])}")
    return row


def show(label: str, figures: Row) -> None:
    cells = (f"{n} {v:.2f}" if isinstance(v, float) else f"{n} {v}" for n, v in figures.items())
    print(f"{label:28}{', '.join(cells)}", flush=True)
