"""Several characters who hear each other and take turns to speak."""

from functools import partial

from starlette.responses import Response

from opengameagent_core import RunOptions
from opengameagent_core.extensions import Sentence, SpokenAudio, Transcript
from opengameagent_server.routing.guard import ApiCall
from opengameagent_server.routing.router import Routes
from opengameagent_server.routing.scenes import SceneStream, scene_reply, start_scene
from opengameagent_server.routing.service import AdmittedCaller
from opengameagent_server.wire.errors import ErrorReply
from opengameagent_server.wire.messages import EventReply, ResultReply
from opengameagent_server.wire.replies import AcceptedReply
from opengameagent_server.wire.run_replies import ResultResponse
from opengameagent_server.wire.scenes import (
    AbortSceneBody,
    DoneReply,
    SceneBody,
    SceneReply,
    SpeakerReply,
)
from opengameagent_server.wire.streams import EventStream

routes = Routes("scenes")


@routes.post(
    "/v1/scenes/turn/stream",
    needs="runs",
    errors=[409, 429, 502],
    frames={
        "transcript": Transcript,
        "speaker": SpeakerReply,
        "agent": EventReply,
        "sentence": Sentence,
        "audio": SpokenAudio,
        "result": ResultReply,
        "done": DoneReply,
        "error": ErrorReply,
    },
)
async def stream_scene(call: ApiCall[SceneBody]) -> Response:
    """Sends `speaker`, that run's frames and its `result` for each turn, and then `done`."""
    caller = AdmittedCaller(call.caller, call.service)
    stream = SceneStream(caller, call.body.session_id, only_text=call.body.events == "text")
    scene = await start_scene(call, stream.options_for, stream.opening)
    return EventStream(
        stream.frames(scene),
        call.watch_access,
        on_close=scene.disconnect,
        take_ready=stream.take_start,
        has_ended=lambda: stream.has_ended,
    )


@routes.post("/v1/scenes/turn", needs="runs", errors=[409, 429, 502], reply=SceneReply)
async def play_scene(call: ApiCall[SceneBody]) -> Response:
    """Plays a scene's turns. A turn that fails is the last, and a retry resumes the scene there."""
    options = RunOptions(subject=call.player)
    scene = await start_scene(call, lambda speaker: options, [])
    caller = AdmittedCaller(call.caller, call.service)
    return ResultResponse(scene, partial(scene_reply, caller, call.body.session_id))


@routes.post("/v1/scenes/abort", needs="runs", errors=[409])
async def abort_scene(call: ApiCall[AbortSceneBody]) -> AcceptedReply:
    """Stops a scene for good, whoever is speaking. What was said so far stays."""
    await call.runtime.scenes.abort(call.body.session_id, call.body.input_id)
    return AcceptedReply()
