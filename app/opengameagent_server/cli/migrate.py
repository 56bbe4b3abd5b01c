"""`opengameagent migrate`."""

import asyncio
from contextlib import aclosing

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from opengameagent_core.domain.errors import ConfigurationError
from opengameagent_core.stores import migrate as migration
from opengameagent_server.assembly import file_stores, postgres_stores
from opengameagent_server.cli.options import ConfigOption
from opengameagent_server.settings import Settings, load_settings


def migrate(config: ConfigOption = None) -> None:
    """Copy the file stores into the database at DatabaseUrl, and verify the copy.

    Stop the service first. The files are only read. If interrupted, run it again.
    """
    settings = load_settings(config)
    if settings.database_url is None:
        raise ConfigurationError("Set OpenGameAgent__DatabaseUrl to the database to copy into.")
    if not settings.data_directory.is_dir():
        raise ConfigurationError(
            f"There is nothing to copy: {settings.data_directory} is not a folder. "
            "Set OpenGameAgent__DataDirectory as the service had it."
        )
    report = asyncio.run(_copy(settings))
    typer.echo(
        f"Verified in PostgreSQL: {report.sessions} sessions, {report.batches} log batches, "
        f"{report.operations} actions and {report.documents} documents."
    )
    for problem in report.problems:
        typer.echo(problem, err=True)
    if report.problems:
        typer.echo("The copy is incomplete. Nothing in the database was overwritten.", err=True)
        raise typer.Exit(1)


async def _copy(settings: Settings) -> migration.MigrationReport:
    async with (
        aclosing(file_stores(settings)) as source,
        aclosing(postgres_stores(settings)) as target,
    ):
        await source.open()
        await target.open()
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=Console(stderr=True)) as bars:
            tasks = {"copy": bars.add_task("Copying"), "verify": bars.add_task("Verifying")}
            return await migration.migrate(
                source,
                target,
                lambda stage, done, total: bars.update(tasks[stage], completed=done, total=total),
            )
