"""`opengameagent trace`."""

from pathlib import Path
from typing import Annotated

import httpx
import msgspec
import typer

from opengameagent_core import GameAgentError, InvalidInput, NotFound
from opengameagent_core.devtools.summary import summarize
from opengameagent_core.extensions.tracing.files import read_traces
from opengameagent_core.extensions.tracing.records import RunTrace
from opengameagent_server.cli.charts import summary_tables, terminal, waterfall
from opengameagent_server.cli.options import ConfigOption
from opengameagent_server.routes.observability import MAX_TRACES, TracesReply
from opengameagent_server.settings import load_settings


def trace(
    file: Annotated[Path | None, typer.Argument(help="A recording, in place of --url.")] = None,
    url: Annotated[str, typer.Option(help="The running service.")] = "http://127.0.0.1:5157",
    session: Annotated[str | None, typer.Option(help="Only this session.")] = None,
    actor: Annotated[str | None, typer.Option(help="Only this actor.")] = None,
    input_id: Annotated[str | None, typer.Option("--input", help="Only this input.")] = None,
    last: Annotated[
        int | None, typer.Option(min=1, help="How many runs.", show_default="1; all in a summary")
    ] = None,
    slowest: Annotated[bool, typer.Option("--slowest", help="Take the slowest runs.")] = False,
    summary: Annotated[bool, typer.Option("--summary", help="Sum the runs up.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object a line.")] = False,
    config: ConfigOption = None,
) -> None:
    """Draw the last run as a waterfall, or sum up many."""
    runs = [
        run
        for run in (read_traces(file) if file else _fetch(url, session, actor, config))
        if session in (None, run.session_id)
        and actor in (None, run.actor_id)
        and input_id in (None, run.input_id)
    ]
    if not runs:
        raise NotFound("No recorded run matches.")
    if slowest:
        runs.sort(key=lambda run: run.total)
    runs = runs[-(last or (len(runs) if summary else 1)) :]
    console = terminal()
    if as_json:
        typer.echo(
            msgspec.json.Encoder().encode_lines([summarize(runs)] if summary else runs), nl=False
        )
    elif summary:
        console.print(*summary_tables(summarize(runs)), sep="\n")
    else:
        for run in runs:
            console.print(*waterfall(run, console), sep="\n")


def _fetch(url: str, session: str | None, actor: str | None, config: Path | None) -> list[RunTrace]:
    key = load_settings(config).server_api_key
    try:
        response = httpx.post(
            f"{url.rstrip('/')}/v1/traces",
            json={"sessionId": session, "actorId": actor, "limit": MAX_TRACES},
            headers={"Authorization": f"Bearer {key.get_secret_value()}"} if key else {},
            timeout=30,
            trust_env=False,  # A proxy would see the key.
        )
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise GameAgentError(f"No service answered at {url}: {error}") from None
    if response.status_code in (401, 403):
        raise InvalidInput("The service refused. Set OpenGameAgent__ServerApiKey as it has it.")
    try:
        return msgspec.json.decode(response.content, type=TracesReply).runs[::-1]
    except msgspec.MsgspecError:
        raise GameAgentError(f"{url} answered {response.status_code}, with no traces.") from None
