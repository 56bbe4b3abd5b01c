"""The `Tracing` section."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, PositiveInt

from opengameagent_server.settings.sections import Section, WebAddress


class TracingSettings(Section):
    runs: Annotated[int, Field(ge=0, le=100_000)] = 1000
    file: Path | None = None
    file_bytes: PositiveInt = 64 * 2**20
    otlp_endpoint: WebAddress | None = None
