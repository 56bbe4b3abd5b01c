"""One log for the service and the library: readable on a terminal, JSON lines anywhere else."""

import logging
import os
import sys

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger


def configure_logging(level: str = "Info") -> None:
    common: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        _add_source,
        structlog.processors.TimeStamper(fmt="iso"),
    ]
    structlog.configure(
        processors=[
            structlog.stdlib.filter_by_level,
            *common,
            structlog.stdlib.ProcessorFormatter.wrap_for_formatter,
        ],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.stdlib.BoundLogger,
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=common,
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *_renderers()],
        )
    )
    # Other libraries stay at warnings: below that they log every request, some with its keys.
    threshold = logging.getLevelNamesMapping()[level.upper()]
    logging.basicConfig(handlers=[handler], level=max(threshold, logging.WARNING), force=True)
    for name in ("opengameagent_core", "opengameagent_server"):
        logging.getLogger(name).setLevel(threshold)
    logging.getLogger("uvicorn").setLevel(max(threshold, logging.INFO))


def _add_source(logger: WrappedLogger, method: str, event: EventDict) -> EventDict:
    """uvicorn logs everything as `uvicorn.error`, which would trip a search for errors."""
    event = structlog.stdlib.add_logger_name(logger, method, event)
    event["logger"] = event["logger"].removesuffix(".error")
    return event


def _renderers() -> list[Processor]:
    if sys.stderr.isatty():
        # The richer tracebacks print local variables, which hold keys and prompts.
        plain = structlog.dev.plain_traceback
        return [structlog.dev.ConsoleRenderer(exception_formatter=plain, colors=os.name != "nt")]
    return [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
