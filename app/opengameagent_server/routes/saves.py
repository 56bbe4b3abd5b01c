"""Checkpoints, and whole sessions."""

from pydantic import Field

from opengameagent_server.routes.guard import Call
from opengameagent_server.routes.routing import Routes
from opengameagent_server.wire.bodies import Name, SessionBody
from opengameagent_server.wire.replies import Reply, Time, time_of

routes = Routes("saves")


class CheckpointBody(SessionBody):
    checkpoint_id: Name


class RestoreBody(CheckpointBody):
    generation_id: Name | None = Field(None, description="Give one, and a retry changes nothing.")


class CheckpointReply(Reply):
    checkpoint_id: str
    created_at: Time


class CheckpointsReply(Reply):
    checkpoints: list[CheckpointReply]


class GenerationReply(Reply):
    generation_id: str


class DeletedReply(Reply):
    deleted: bool = True


@routes.post("/v1/saves/checkpoint", needs="saves", errors=[409])
async def make_checkpoint(call: Call[CheckpointBody]) -> CheckpointReply:
    """Marks all that is durable for every actor. A used name is overwritten."""
    made = await call.runtime.saves.checkpoint(call.body.session_id, call.body.checkpoint_id)
    return CheckpointReply(call.body.checkpoint_id, time_of(made))


@routes.post("/v1/saves/restore", needs="saves", errors=[404, 409])
async def restore_checkpoint(call: Call[RestoreBody]) -> GenerationReply:
    """Aborts the session's runs and returns every actor to the mark."""
    body = call.body
    return GenerationReply(
        await call.runtime.saves.restore(body.session_id, body.checkpoint_id, body.generation_id)
    )


@routes.post("/v1/saves/list", needs="saves")
async def list_checkpoints(call: Call[SessionBody]) -> CheckpointsReply:
    """Oldest first."""
    times = await call.runtime.saves.checkpoints(call.body.session_id)
    return CheckpointsReply([CheckpointReply(name, time_of(at)) for name, at in times.items()])


@routes.post("/v1/saves/delete", needs="saves", errors=[404])
async def delete_checkpoint(call: Call[CheckpointBody]) -> DeletedReply:
    """Forgets one checkpoint. The characters stay as they are."""
    await call.runtime.saves.delete_checkpoint(call.body.session_id, call.body.checkpoint_id)
    return DeletedReply()


@routes.post("/v1/sessions/delete", needs="saves")
async def delete_session(call: Call[SessionBody]) -> DeletedReply:
    """Leaves none of the session's words in any store. Safe to repeat."""
    await call.runtime.saves.delete_session(call.body.session_id)
    return DeletedReply()
