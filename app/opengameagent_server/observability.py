"""From the `Tracing` settings to the extensions that watch every run."""

import asyncio
import os
from urllib.parse import urlsplit

from opengameagent_core import ConfigurationError, Extension, Runtime
from opengameagent_core.extensions.telemetry.metrics import Metrics
from opengameagent_core.extensions.telemetry.spans import Telemetry
from opengameagent_core.extensions.tracing.extension import Tracing
from opengameagent_server.settings.tracing import TracingSettings


def observers(settings: TracingSettings) -> list[Extension]:
    tracing = Tracing(settings.runs, file=settings.file, file_bytes=settings.file_bytes)
    exported = [_ExportedTelemetry(settings.otlp_endpoint)] if settings.otlp_endpoint else []
    return [tracing, Metrics(tracing), *exported]


class _ExportedTelemetry(Telemetry):
    """Has a provider of its own, which sends batches from a thread."""

    def __init__(self, endpoint: str) -> None:
        try:
            from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
            from opentelemetry.sdk.resources import SERVICE_NAME, Resource
            from opentelemetry.sdk.trace import TracerProvider
        except ImportError:
            raise ConfigurationError(
                "OpenGameAgent__Tracing__OtlpEndpoint needs: pip install 'opengameagent[otel]'"
            ) from None
        # Collectors are usually named by their address alone.
        if urlsplit(endpoint).path in ("", "/"):
            endpoint = urlsplit(endpoint)._replace(path="/v1/traces").geturl()
        name = os.environ.get("OTEL_SERVICE_NAME") or "opengameagent"
        self._exporter = OTLPSpanExporter(endpoint)
        self._provider = TracerProvider(
            resource=Resource.create({SERVICE_NAME: name}), shutdown_on_exit=False
        )
        super().__init__(self._provider)

    async def open(self, runtime: Runtime) -> None:
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        self._provider.add_span_processor(BatchSpanProcessor(self._exporter))

    async def aclose(self) -> None:
        await asyncio.to_thread(self._provider.shutdown)
