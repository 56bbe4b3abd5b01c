"""OpenTelemetry spans, by version 1.41 of the GenAI semantic conventions."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from opentelemetry.trace import (
    Span,
    SpanKind,
    StatusCode,
    TracerProvider,
    get_tracer,
    set_span_in_context,
)

from opengameagent_core import Extension, Run, RunResult
from opengameagent_core.extensions.tracing.recorder import trace_of
from opengameagent_core.extensions.tracing.records import CallTrace, RequestTrace, RunTrace

_SCHEMA = "https://opentelemetry.io/schemas/1.41.0"
_FINISH_REASONS = {"Stop": "stop", "ToolUse": "tool_call", "Length": "length", None: "error"}
# A provider with no ID of its own goes by its host.
_WELL_KNOWN_PROVIDERS = {
    "api.openai.com": "openai",
    "api.anthropic.com": "anthropic",
    "api.deepseek.com": "deepseek",
    "api.groq.com": "groq",
    "api.mistral.ai": "mistral_ai",
    "api.x.ai": "x_ai",
    "generativelanguage.googleapis.com": "gcp.gemini",
}


class _Planned(NamedTuple):
    operation: str
    subject: str | None
    kind: SpanKind
    start: float
    milliseconds: float
    attributes: dict[str, Any]


class Telemetry(Extension):
    """Makes a run's spans when it finishes, under the span that was current when it started.

    Without `tracer_provider` it uses the global one.
    """

    name = "telemetry"

    def __init__(self, tracer_provider: TracerProvider | None = None) -> None:
        self._tracer = get_tracer("opengameagent", None, tracer_provider, _SCHEMA)

    def finished(self, run: Run, result: RunResult) -> None:
        trace = trace_of(run, result)
        origin = int(trace.started_at.timestamp() * 1e9)
        root = self._start(_agent(trace), origin, None)
        if root.is_recording():
            for planned in _children(trace):
                _end(self._start(planned, origin, root), planned, origin)
        _end(root, _agent(trace), origin)

    def _start(self, planned: _Planned, origin: int, parent: Span | None) -> Span:
        attributes = {"gen_ai.operation.name": planned.operation, **planned.attributes}
        return self._tracer.start_span(
            " ".join(filter(None, [planned.operation, planned.subject])),
            set_span_in_context(parent) if parent else None,
            planned.kind,
            {name: value for name, value in attributes.items() if value is not None},
            start_time=origin + int(planned.start * 1e6),
        )


def _end(span: Span, planned: _Planned, origin: int) -> None:
    if planned.attributes["error.type"]:
        span.set_status(StatusCode.ERROR)
    span.end(origin + int((planned.start + planned.milliseconds) * 1e6))


def _children(trace: RunTrace) -> Iterator[_Planned]:
    yield from (_chat(trace, request) for request in trace.requests)
    yield from map(_tool, trace.calls)


def _agent(trace: RunTrace) -> _Planned:
    stages = {name: getattr(trace.stages, name) for name in trace.stages.__struct_fields__}
    attributes = {
        "gen_ai.provider.name": _provider(trace.requests[0].provider if trace.requests else None),
        "gen_ai.agent.id": trace.actor_id,
        "gen_ai.conversation.id": trace.session_id,
        "error.type": trace.error_code,
        "opengameagent.run.id": trace.run_id,
        "opengameagent.run.status": trace.status,
        "opengameagent.input.id": trace.input_id,
        "opengameagent.cost": trace.cost,
        "opengameagent.overhead": trace.overhead / 1000,
        **{f"opengameagent.stage.{name}": spent / 1000 for name, spent in stages.items() if spent},
    }
    # An actor's ID is the caller's to choose, and span names must be few.
    return _Planned("invoke_agent", None, SpanKind.INTERNAL, 0, trace.total, attributes)


def _chat(trace: RunTrace, request: RequestTrace) -> _Planned:
    first = request.first_response
    attributes = {
        "gen_ai.provider.name": _provider(request.provider),
        "gen_ai.conversation.id": trace.session_id,
        "gen_ai.request.model": request.model,
        "gen_ai.request.stream": True,
        "gen_ai.response.model": request.response_model,
        "gen_ai.response.finish_reasons": [_FINISH_REASONS.get(request.stop_reason, "error")],
        "gen_ai.response.time_to_first_chunk": first and first / 1000,
        "gen_ai.usage.input_tokens": request.input_tokens,
        "gen_ai.usage.output_tokens": request.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": request.cache_read_tokens,
        "gen_ai.usage.cache_creation.input_tokens": request.cache_write_tokens,
        "error.type": None if request.stop_reason else trace.error_code or "provider_error",
        "opengameagent.retries": request.retries,
        "opengameagent.fallbacks": request.fallbacks,
    }
    return _Planned(
        "chat", request.model, SpanKind.CLIENT, request.start, request.milliseconds, attributes
    )


def _tool(call: CallTrace) -> _Planned:
    attributes = {
        "gen_ai.tool.name": call.name or "unknown",
        "gen_ai.tool.call.id": call.call_id,
        "gen_ai.tool.type": "function",
        "error.type": call.failure,
        "opengameagent.operation.id": call.operation_id,
        "opengameagent.uncertain": call.uncertain,
        "opengameagent.stage.approval": call.approval / 1000 or None,
        "opengameagent.stage.game": call.game / 1000 or None,
    }
    return _Planned(
        "execute_tool", call.name, SpanKind.INTERNAL, call.start, call.milliseconds, attributes
    )


def _provider(name: str | None) -> str:
    return _WELL_KNOWN_PROVIDERS.get(name, name) if name else "unknown"
