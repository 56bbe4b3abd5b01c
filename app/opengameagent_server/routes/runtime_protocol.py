"""Runtime Protocol v1. Its bodies are exact: no unknown field, and no other letter case."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Annotated, Any, Literal

from msgspec.structs import replace
from pydantic import ConfigDict, Field, PlainValidator
from starlette.responses import Response

from opengameagent_core.domain.errors import Busy, InvalidInput, TooLarge
from opengameagent_core.domain.inputs import GameInput
from opengameagent_core.runtime.runs.commands import Command
from opengameagent_server.routing.guard import ApiCall
from opengameagent_server.routing.router import Routes
from opengameagent_server.runtime_protocol import envelopes
from opengameagent_server.runtime_protocol.envelopes import Envelope, Gap
from opengameagent_server.runtime_protocol.feeds import Feed
from opengameagent_server.runtime_protocol.recordings import Recording
from opengameagent_server.wire.bodies import ActorBody, Body, Revision, Whole
from opengameagent_server.wire.errors import ErrorReply
from opengameagent_server.wire.inputs import RunBody
from opengameagent_server.wire.json_text import ShapeLimit, read_object, read_value
from opengameagent_server.wire.replies import ReplyBody, json_response
from opengameagent_server.wire.streams import EventStream

routes = Routes("runtime protocol")

MAX_UNFINISHED_RUNS = 10_000
PAGE_BYTES = 4_000_000
CAPABILITIES = [
    "events.cursor.v1",
    "events.gap.v1",
    "items.lifecycle.v1",
    "runs.exact-control.v1",
    "runs.terminal-reconciliation.v1",
    "sessions.transcript-reconcile.v1",
]

_EXACT = ConfigDict(extra="forbid")


def _bounded(text: object) -> bytes:
    if not isinstance(text, str):
        raise ValueError("should be a string that holds JSON")
    ShapeLimit().feed(encoded := text.encode())
    return encoded


@dataclass(frozen=True, slots=True)
class Start:
    run: RunBody
    digest: str


def _start(text: object) -> Start:
    try:
        run = RunBody.of(read_object(_bounded(text)))
        if run.recording:
            raise InvalidInput("The runtime protocol takes no audio. Send it to /v1/run/stream.")
        return Start(run, envelopes.digest(text))
    except InvalidInput as error:
        raise ValueError(str(error).rstrip(".")) from None


Id = Annotated[str, Field(min_length=1, max_length=1024, pattern=r"^[^\x00-\x1f\x7f-\x9f]+$")]
Version = Annotated[int, Field(ge=1, le=2**31 - 1), Whole]


class InitializeBody(Body):
    model_config = _EXACT

    minimum_version: Version = 1
    maximum_version: Version = 1
    capabilities: Annotated[list[Id], Field(max_length=256)] | None = None


class StartBody(Body):
    model_config = _EXACT
    starts_run = True

    request_id: Id
    input_json: Annotated[Start, PlainValidator(_start, json_schema_input_type=str)]

    def targets(self) -> Sequence[tuple[str, str | None]]:
        return self.input_json.run.targets()


class EventsBody(ActorBody):
    model_config = _EXACT

    after_sequence: Revision = 0
    maximum: Annotated[int, Field(ge=1, le=1024), Whole] = 256


class ControlBody(ActorBody):
    model_config = _EXACT

    expected_run_id: Id
    expected_turn_id: Id
    expected_turn: Annotated[int, Field(ge=1, le=1_000_000), Whole]
    message_json: str | None = Field(None, max_length=1_000_000)


class InitializeReply(ReplyBody):
    version: int
    capabilities: list[str]
    server_name: str
    server_version: str


class UnsupportedReply(ErrorReply):
    supported: int = 1


class EventsReply(ReplyBody):
    session_id: str
    actor_id: str
    requested_after_sequence: int
    first_retained_sequence: int
    last_sequence: int
    next_after_sequence: int
    gap: bool
    events: list[Envelope]


class ControlReply(ReplyBody):
    status: str
    active_run_id: str | None
    active_turn: int | None
    accepted: bool


@routes.post("/runtime/v1/initialize", needs="anyone", errors=[409], reply=InitializeReply)
async def initialize(call: ApiCall[InitializeBody]) -> Response:
    """Agrees on a version of the protocol."""
    if call.body.minimum_version > 1:
        refusal = UnsupportedReply("unsupported_protocol_version", "This server speaks version 1.")
        return json_response(refusal, 409)
    name = "OpenGameAgent.Server"
    return json_response(InitializeReply(1, CAPABILITIES, name, version("opengameagent")))


@routes.post(
    "/runtime/v1/run/stream",
    needs="runs",
    errors=[409, 429],
    frames={"runtime": Envelope, "gap": Gap},
)
async def resumable_run(call: ApiCall[StartBody]) -> Response:
    """Starts a run that outlives its connection, or attaches to it after `Last-Event-ID`."""
    start, cursor = call.body.input_json, call.request.headers.get("last-event-id")
    request = envelopes.digest(call.body.request_id, start.digest)
    game_input = replace(start.run.game_input(), input_id=start.run.input_id or request)
    feed = await call.service.feeds.find(game_input.key, create=True)
    if game_input.input_id in feed.recordings:
        await call.service.feeds.drop_corrected(feed, call.runtime.corrections)
    recording = feed.recordings.get(game_input.input_id)
    if recording is None or (recording.has_failed and recording.request != request):
        recording = await _record(call, feed, game_input, request, cursor)
    elif recording.request != request:
        raise InvalidInput("This inputId was started with another requestId or inputJson.")
    frames = recording.frames(call.view(game_input.key), cursor)
    return EventStream(frames, call.watch_access, farewell=lambda error: b"")


async def _record(
    call: ApiCall[StartBody], feed: Feed, game_input: GameInput, request: str, cursor: str | None
) -> Recording:
    feeds = call.service.feeds
    # A cursor from another host or an earlier life: count on from it, so that sequences only rise.
    seen = envelopes.sequence_of(cursor or "", feed.key, game_input.input_id)
    feed.last_sequence = max(feed.last_sequence, seen or 0)
    recording = Recording(feeds, feed, game_input.input_id, request, is_bark=game_input.ephemeral)
    try:
        if feeds.unfinished > MAX_UNFINISHED_RUNS:
            raise Busy(f"{MAX_UNFINISHED_RUNS:,} runs of this protocol are unfinished.")
        recording.follow(await call.start(game_input, recording.add))
    except TooLarge as error:
        recording.fail(ErrorReply("run_failed", str(error)))
    except BaseException:
        recording.withdraw(ErrorReply("run_failed", "The run was refused. Send it again."))
        raise
    return recording


@routes.post("/runtime/v1/events", needs="runs")
async def events(call: ApiCall[EventsBody]) -> EventsReply:
    """A page of the events that this process retains for the actor."""
    key, after = call.body.key, call.body.after_sequence
    feed, view = await call.service.feeds.find(key, create=False), call.view(key)
    await call.service.feeds.drop_corrected(feed, call.runtime.corrections)
    page, examined, size = [], after, 0
    for entry in feed.after(after)[: call.body.maximum]:
        if size and size + entry.size > PAGE_BYTES:
            break
        examined, size = entry.sequence, size + entry.size
        if envelope := entry.envelope(key, view):
            page.append(envelope)
    first, last = feed.gap.first_retained_sequence, feed.last_sequence
    return EventsReply(
        key.session_id, key.actor_id, after, first, last, examined, after + 1 < first, page
    )


@routes.post("/runtime/v1/control/steer", needs="runs", errors=[409])
async def exact_steer(call: ApiCall[ControlBody]) -> ControlReply:
    """Steers the run, if it is still in the expected turn."""
    if not call.body.message_json:
        raise InvalidInput("Steering needs messageJson.")
    payload = read_value(_bounded(call.body.message_json), "messageJson")
    return await _command(call, "steer", payload)


@routes.post("/runtime/v1/control/interrupt", needs="runs", errors=[409])
async def exact_interrupt(call: ApiCall[ControlBody]) -> ControlReply:
    """Aborts the run, if it is still in the expected turn, and answers once it has stopped."""
    return await _command(call, "abort", None)


async def _command(
    call: ApiCall[ControlBody], kind: Literal["steer", "abort"], payload: Any
) -> ControlReply:
    body = call.body
    names_agree = body.expected_turn_id == envelopes.turn_id(
        body.expected_run_id, body.expected_turn
    )
    turn = body.expected_turn if names_agree else -1  # No run is ever in that turn.
    command = Command(kind=kind, payload=payload, run_id=body.expected_run_id, turn=turn)
    result = await call.command(body.key, command)
    return ControlReply(result.status, result.run_id, result.turn, result.status == "accepted")
