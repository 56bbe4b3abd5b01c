"""`opengameagent bench`."""

import asyncio
import tempfile
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import typer

from opengameagent_core import ConfigurationError, FileStores, MemoryStores, Provider
from opengameagent_core.devtools.bench import Report, Thresholds, benchmark
from opengameagent_core.devtools.simulation import Simulation
from opengameagent_server.cli.charts import summary_tables, terminal
from opengameagent_server.cli.options import ConfigOption
from opengameagent_server.model_routes import routed_provider
from opengameagent_server.settings import load_settings


def _number(panel: str, meaning: str, least: float = 0, most: float | None = None) -> Any:
    return typer.Option(min=least, max=most, help=meaning, rich_help_panel=panel)


def bench(
    iterations: Annotated[int, _number("Load", "Measured runs.", 1)] = 500,
    warm_up: Annotated[int, _number("Load", "Runs before those.")] = 32,
    concurrency: Annotated[int, _number("Load", "Runs at once.", 1)] = 1,
    actors: Annotated[int, _number("Load", "Actors, who take turns.", 1)] = 32,
    timeout_seconds: Annotated[float, _number("Load", "For each run.", 0.001)] = 120,
    tools: Annotated[int, _number("Scenario", "Read-only calls in each run.", 0, 16)] = 0,
    actions: Annotated[int, _number("Scenario", "Journaled actions in each run.", 0, 16)] = 0,
    model_ms: Annotated[float, _number("Scenario", "The fake model's delay.")] = 0,
    tool_ms: Annotated[float, _number("Scenario", "Each tool's delay.")] = 0,
    game_ms: Annotated[float, _number("Scenario", "The game's delay for each action.")] = 0,
    model_failure_rate: Annotated[float, _number("Failures", "Of runs.", 0, 1)] = 0,
    tool_failure_rate: Annotated[float, _number("Failures", "Of tool calls.", 0, 1)] = 0,
    lost_receipt_rate: Annotated[float, _number("Failures", "Of actions.", 0, 1)] = 0,
    seed: Annotated[int, _number("Failures", "Chooses which fail.")] = 0,
    max_failure_rate: Annotated[float, _number("Thresholds", "Of runs.", 0, 1)] = 0,
    max_p95_total_ms: Annotated[float | None, _number("Thresholds", "A whole run.")] = None,
    max_p95_first_response_ms: Annotated[
        float | None, _number("Thresholds", "Until the model's first output.")
    ] = None,
    max_p95_overhead_ms: Annotated[float | None, _number("Thresholds", "Our own time.")] = None,
    max_uncertain_writes: Annotated[int | None, _number("Thresholds", "In all runs.")] = None,
    min_tool_success_rate: Annotated[float | None, _number("Thresholds", "Of calls.", 0, 1)] = None,
    store: Annotated[
        Literal["files", "memory"], typer.Option(help="Files go in a temporary folder.")
    ] = "files",
    live: Annotated[
        bool, typer.Option("--live", help="Ask the configured model, which may cost money.")
    ] = False,
    output: Annotated[
        Literal["text", "json", "jsonl"],
        typer.Option("--format", help="jsonl is one trace a line, which `trace` reads."),
    ] = "text",
    config: ConfigOption = None,
) -> None:
    """Measure our overhead apart from the model and the game. Exits 1 if a threshold fails."""
    simulation = Simulation(
        actors=actors,
        tools=tools,
        actions=actions,
        model_ms=model_ms,
        tool_ms=tool_ms,
        game_ms=game_ms,
        model_failure_rate=model_failure_rate,
        tool_failure_rate=tool_failure_rate,
        lost_receipt_rate=lost_receipt_rate,
        seed=seed,
    )
    thresholds = Thresholds(
        max_failure_rate=max_failure_rate,
        max_p95_total_ms=max_p95_total_ms,
        max_p95_first_response_ms=max_p95_first_response_ms,
        max_p95_overhead_ms=max_p95_overhead_ms,
        max_uncertain_writes=max_uncertain_writes,
        min_tool_success_rate=min_tool_success_rate,
    )
    builder = simulation.builder(_configured_model(config) if live else None)
    with tempfile.TemporaryDirectory(prefix="opengameagent-bench-") as folder:
        measuring = benchmark(
            builder.stores(FileStores(folder) if store == "files" else MemoryStores()),
            simulation.input,
            iterations=iterations,
            warm_up=warm_up,
            concurrency=concurrency,
            timeout_seconds=timeout_seconds,
            thresholds=thresholds,
        )
        report = asyncio.run(measuring)
    _show(report, output)
    raise typer.Exit(0 if report.passed else 1)


def _configured_model(config: Path | None) -> Provider:
    settings = load_settings(config)
    if not settings.has_model:
        raise ConfigurationError("--live needs OpenGameAgent__ModelEndpoint or ModelRoutes.")
    return routed_provider(settings)


def _show(report: Report, output: str) -> None:
    if output == "json":
        typer.echo(msgspec.json.encode(report))
    elif output == "jsonl":
        traces = [iteration.trace for iteration in report.iterations if iteration.trace]
        typer.echo(msgspec.json.Encoder().encode_lines(traces), nl=False)
    else:
        terminal().print(*summary_tables(report.summary), sep="\n")
        typer.echo(f"{report.runs_per_second} runs a second, {report.cpu_ms_per_run} ms CPU a run")
        for code, count in report.errors.items():
            typer.echo(f"{code}: {count}")
    for finding in report.findings:
        measured = "no samples" if finding.measured is None else f"measured {finding.measured:g}"
        option = finding.threshold.replace("_", "-")
        verdict = "passed" if finding.passed else "FAILED"
        typer.echo(f"{verdict}: --{option} {finding.limit:g}, {measured}", err=output != "text")
