"""Starts a scene for a request, and sends its turns as one reply or as a stream."""

from contextlib import aclosing
from dataclasses import replace as replace_options
from functools import partial

from msgspec.structs import replace

from opengameagent_core import ActorKey, GameInput, RunOptions, SceneTurn
from opengameagent_core.domain.frames import Frame
from opengameagent_core.runtime.scenes.handle import OptionsFor, SceneHandle
from opengameagent_core.runtime.scenes.script import turn_input_id
from opengameagent_server.routing.guard import ApiCall
from opengameagent_server.routing.service import AdmittedCaller
from opengameagent_server.routing.speech import with_speech
from opengameagent_server.wire.run_replies import Backlog, wait_while_queued
from opengameagent_server.wire.scenes import (
    DoneReply,
    SceneBody,
    SceneReply,
    SpeakerReply,
    TurnReply,
)
from opengameagent_server.wire.streams import Frames, frame


async def start_scene(
    call: ApiCall[SceneBody], options_for: OptionsFor, opening: list[Frame]
) -> SceneHandle:
    """Starts the scene. The transcript of a recording is added to `opening`."""
    scene, recording, scenes = call.body.scene(), call.body.recording, call.runtime.scenes
    # A retry finds the words of its recording in the first speaker's log.
    speaker = await scenes.first_speaker(scene.session_id, scene.input_id) if recording else None
    first: GameInput = replace(
        scene,
        actor_id=speaker or scene.responder or scene.participants[0],
        input_id=turn_input_id(scene.input_id, 0),
        payload={} if scene.payload is None else scene.payload,
    )
    listening = RunOptions(subject=call.player, on_frame=opening.append)
    first, listening = await with_speech(call.runtime, first, listening, recording)
    for_first_turn = [listening.extensions]

    def options(actor_id: str) -> RunOptions:
        extensions = for_first_turn.pop() if for_first_turn else ()
        return replace_options(options_for(actor_id), extensions=extensions)

    scene = replace(scene, payload=first.payload)
    started = await call.holding_input(scene, recording, partial(scenes.start, scene, options))
    await wait_while_queued(started, call.request.receive)
    return started


def scene_reply(caller: AdmittedCaller, session_id: str, turns: list[SceneTurn]) -> SceneReply:
    """Shows each turn as the caller may see its speaker."""
    replies = []
    for turn in turns:
        view = caller.view(ActorKey(session_id, turn.actor_id))
        replies.append(TurnReply(turn.actor_id, view.result(turn.result)))
    return SceneReply(replies)


class SceneStream:
    """Keeps a backlog for each turn, since a caller may see more of one actor than of another."""

    def __init__(self, caller: AdmittedCaller, session_id: str, *, only_text: bool) -> None:
        self.opening: list[Frame] = []
        self.has_ended = False
        self._only_text = only_text
        self._caller = caller
        self._session_id = session_id
        self._turns: list[tuple[str, Backlog]] = []

    def options_for(self, speaker: str) -> RunOptions:
        view = self._caller.view(ActorKey(self._session_id, speaker))
        backlog = Backlog(view, only_text=self._only_text)
        self._turns.append((speaker, backlog))
        return RunOptions(
            subject=self._caller.player,
            on_event=backlog.add,
            on_frame=backlog.add_frame,
            wait_for_listener=backlog.wait_until_read,
        )

    def take_start(self) -> bytes:
        """Returns the frames up to the first turn's present events. Send them before `frames`."""
        opening = b"".join(frame(added.kind.encode(), added) for added in self.opening)
        return opening + self._start_of_turn()

    async def frames(self, scene: SceneHandle) -> Frames:
        """Frames that are ready together are joined, since each write costs a system call."""
        done, is_first = frame(b"done", DoneReply()), True
        async for turn in scene.turns():
            if not is_first:
                yield self._start_of_turn()
            (_, backlog), is_first = self._turns.pop(0), False
            async with aclosing(backlog.frames(turn)) as frames:
                async for batch in frames:
                    is_done = backlog.has_ended and not backlog.has_failed and scene.is_last(turn)
                    self.has_ended = is_done
                    yield batch + done if is_done else batch
                    del batch  # Or every waiting stream would keep its last write in memory.
            if backlog.has_failed or self.has_ended:
                return
        yield done

    def _start_of_turn(self) -> bytes:
        speaker, backlog = self._turns[0]
        return frame(b"speaker", SpeakerReply(speaker)) + backlog.take()
