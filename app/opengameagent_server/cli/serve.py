"""`opengameagent serve`."""

import asyncio
import contextlib
import functools
import gc
import os
import secrets
import signal
import sys
from pathlib import Path
from typing import Annotated

import structlog
import typer
import uvicorn
from pydantic import SecretStr
from starlette.types import ASGIApp
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from opengameagent_core.domain.errors import ConfigurationError
from opengameagent_server.assembly import build_app, configured_stores
from opengameagent_server.cli.options import ConfigOption, ModelOption, VoiceOption
from opengameagent_server.cli.quiet_exit import QuietExit
from opengameagent_server.event_loop import LOOP
from opengameagent_server.logs import configure_logging
from opengameagent_server.middleware.browsers import is_loopback
from opengameagent_server.middleware.connections import Connection
from opengameagent_server.process_limits import raise_open_file_limit, share_one_heap
from opengameagent_server.realtime.route import UVICORN_OPTIONS
from opengameagent_server.reloading import reloading_runtime
from opengameagent_server.settings import Settings, load_settings
from opengameagent_server.sidecar.data_folder import with_user_data
from opengameagent_server.sidecar.embedded_model import with_embedded_models
from opengameagent_server.sidecar.parent import end_with
from opengameagent_server.sidecar.ready_file import AnnouncingServer, ReadyFile

# Room for every actor of a crowded scene to connect at once. The system may cap it lower.
_BACKLOG = 8192
# Longer than proxies keep an idle connection (60 s is usual), so that they close first.
_KEEP_ALIVE_SECONDS = 75
# A worker that is starting, or busy on a loaded machine, is not hung.
_WORKER_SILENCE_SECONDS = 30
# The first number keeps young objects from being collected several times in each run. The second
# keeps the middle generation from stopping a crowd as it arrives. The third makes up for the other
# two, so that full collections, which free old cycles, do not become too rare.
_COLLECTOR_THRESHOLDS = (20_000, 40, 2)

logger = structlog.get_logger(__name__)


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")] = 5157,
    config: ConfigOption = None,
    workers: Annotated[int, typer.Option(min=1, help="Processes that act as one service.")] = 1,
    model: ModelOption = None,
    voice: VoiceOption = False,
    reload: Annotated[
        bool,
        typer.Option("--reload", help="Take up changes to the game file, cards, skills and lore."),
    ] = False,
    ready_file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the URL and the key here, once it answers."),
    ] = None,
    parent_pid: Annotated[
        int | None, typer.Option(min=1, metavar="PID", help="End when this process has ended.")
    ] = None,
) -> None:
    """Run the HTTP service."""
    configure_logging()
    # Having drained, uvicorn raises the signal again. It then finds these handlers.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit(0))
    with contextlib.ExitStack() as stack:
        announcement = stack.enter_context(ReadyFile(ready_file)) if ready_file else None
        settings = load_settings(config)
        configure_logging(settings.log_level)
        _check_workers(workers, ready_file)
        if parent_pid:
            end_with(parent_pid)
            settings = with_user_data(settings)
        key = settings.server_api_key or SecretStr(secrets.token_urlsafe(32))
        if announcement:
            settings = settings.model_copy(update={"server_api_key": key})
        settings = stack.enter_context(with_embedded_models(settings, model, voice=voice))
        server = _server_config(settings, host, port, workers, reload)
        if workers > 1:
            _run_workers(server)
        elif announcement:
            AnnouncingServer(server, announcement, key.get_secret_value()).run()
        else:
            uvicorn.Server(server).run()


def _check_workers(workers: int, ready_file: Path | None) -> None:
    if workers > 1 and os.name == "nt":
        raise ConfigurationError(
            "--workers is not available on Windows, where processes that share a port can each "
            "hold only 512 sockets. Start several services on their own ports and one data folder."
        )
    if workers > 1 and ready_file:
        raise ConfigurationError("--ready-file is for a single process. Leave out --workers.")


def _server_config(
    settings: Settings, host: str, port: int, workers: int, reload: bool
) -> uvicorn.Config:
    # Built here even for workers, so that a mistake is reported once, before any of them starts.
    app = _app(settings, host, reload)
    if not (settings.has_keys or is_loopback(host)):
        logger.warning(
            "NO KEY IS SET: anyone who can reach this address can read every save and spend "
            "your model budget. Set OpenGameAgent__ServerApiKey.",
            host=host,
        )
    raise_open_file_limit()
    if workers > 1:
        asyncio.run(_try_stores(settings))
    return uvicorn.Config(
        app if workers == 1 else functools.partial(_worker_app, settings, host, reload),
        factory=workers > 1,
        host=host,
        port=port,
        workers=workers,
        loop=LOOP,
        http=Connection,
        lifespan="on",
        backlog=_BACKLOG,
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=settings.drain_seconds,
        timeout_worker_healthcheck=_WORKER_SILENCE_SECONDS,
        **UVICORN_OPTIONS,
    )


async def _try_stores(settings: Settings) -> None:
    """The supervisor would take half a minute to notice a worker that cannot open them."""
    stores = configured_stores(settings)
    await stores.open()
    await stores.aclose()


def _app(settings: Settings, host: str, reload: bool) -> ASGIApp:
    share_one_heap()
    runtime = reloading_runtime(settings) if reload else None
    app = QuietExit(build_app(settings, runtime, host=host))
    gc.freeze()  # The collector need never look at the loaded code again.
    gc.set_threshold(*_COLLECTOR_THRESHOLDS)
    return app


def _worker_app(settings: Settings, host: str, reload: bool) -> ASGIApp:
    configure_logging(settings.log_level)
    return _app(settings, host, reload)


def _run_workers(server: uvicorn.Config) -> None:
    supervisor = Multiprocess(server, sockets=[server.bind_socket()])
    supervisor.run()
    if any(worker.exitcode == STARTUP_FAILURE for worker in supervisor.processes):
        sys.exit(STARTUP_FAILURE)
