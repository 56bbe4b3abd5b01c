"""The asynchronous client."""

import asyncio
import base64
import uuid
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from functools import partial
from itertools import count
from typing import NoReturn, Self, Unpack
from weakref import WeakValueDictionary

from opengameagent_client.connection import Connection, back_off
from opengameagent_client.values import (
    PASSING_TROUBLES,
    AgentEvent,
    Approval,
    Checkpoint,
    Credential,
    Json,
    Retrying,
    RunEvent,
    RunOptions,
    RunResult,
    ServiceError,
    TextDelta,
    from_wire,
    to_wire,
)
from opengameagent_client.worker import Handler, OperationLog, Worker, perform_once

DEFAULT_RETRIES = 8  # about 20 seconds, which a restart of the service fits in


class AsyncClient:
    """A game's connection to the service. Whatever the service refuses raises `ServiceError`.

    Args:
        url: Where the service is, such as `http://127.0.0.1:5157`.
        token: The server key or a player's token, or a quick function that gives the current one.
        credential: A reusable pairing credential.
        retries: How often a request is sent again while the service is out of reach.
    """

    def __init__(
        self,
        url: str,
        *,
        token: str | Callable[[], str] | None = None,
        credential: str | None = None,
        retries: int = DEFAULT_RETRIES,
    ) -> None:
        self._connection = Connection(url, token, credential, retries)
        self._next_loads: WeakValueDictionary[str, asyncio.Event] = WeakValueDictionary()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._connection.close()

    async def run(
        self, session_id: str, actor_id: str, payload: Json, **options: Unpack[RunOptions]
    ) -> RunResult:
        """Sends an input and waits for the character's answer. A failed run is a result too."""
        async for event in self.stream(session_id, actor_id, payload, **options):
            last = event
        assert isinstance(last, RunResult)
        return last

    async def stream(
        self, session_id: str, actor_id: str, payload: Json, **options: Unpack[RunOptions]
    ) -> AsyncGenerator[RunEvent]:
        """Sends an input and yields the run as it happens. The last event is its `RunResult`."""
        body = {"sessionId": session_id, "actorId": actor_id, "payload": payload}
        body |= {"type": "dialogue", **to_wire(options)}
        # Chosen here, so that a retry resumes the run and does not start another.
        input_id = body["inputId"] = options.get("input_id") or uuid.uuid4().hex
        load = self._next_loads.setdefault(session_id, asyncio.Event())
        for failures in count():
            if load.is_set():
                raise ServiceError("A save was loaded during the run.", code="session_restored")
            try:
                async with aclosing(self._connection.frames("/v1/run/stream", body)) as frames:
                    async for name, data in frames:
                        if name == "agent":
                            yield _agent_event(data)
                        elif name in ("result", "error"):
                            yield _result(name, data, input_id)
                            return
                raise ServiceError("The stream ended before the run's result.")
            except ServiceError as error:
                if not self._connection.may_retry(error, failures):
                    raise
                yield Retrying(error)
                await back_off(failures, error)

    def _abandon_runs(self, session_id: str) -> None:
        """Sent again after a load, an input of the old timeline would act on the new one."""
        if load := self._next_loads.pop(session_id, None):
            load.set()

    async def steer(self, session_id: str, actor_id: str, payload: Json) -> bool:
        """Adds a message to the character's current run. False if it has none."""
        return await self._control("steer", session_id, actor_id, payload=payload)

    async def abort(self, session_id: str, actor_id: str) -> bool:
        """Ends the character's current run. False if it has none."""
        return await self._control("abort", session_id, actor_id)

    async def _control(self, verb: str, session_id: str, actor_id: str, **fields: Json) -> bool:
        try:
            await self._connection.post_once(
                f"/v1/control/{verb}", session_id=session_id, actor_id=actor_id, **fields
            )
        except ServiceError as error:
            if error.code == "actor_not_running":
                return False
            raise
        return True

    async def serve_actions(self, session_id: str, handler: Handler, log: OperationLog) -> NoReturn:
        """Gives each of the session's actions to `handler`, once, until it is cancelled.

        It reconnects for ever, and raises only if the service refuses the stream.
        """
        perform = partial(perform_once, handler=handler, log=log)
        await Worker(self._connection, session_id, perform).run()

    async def usage(self, session_id: str, actor_id: str) -> Json:
        """The body of `/v1/usage`."""
        return await self._connection.post("/v1/usage", session_id=session_id, actor_id=actor_id)

    async def transcript(self, session_id: str, actor_id: str, cursor: str | None = None) -> Json:
        """One page of `/v1/transcript`. Pass its `nextCursor` for the next."""
        return await self._connection.post(
            "/v1/transcript", session_id=session_id, actor_id=actor_id, cursor=cursor
        )

    async def pending_approvals(self, session_id: str) -> list[Approval]:
        body = await self._connection.post(
            "/v1/approvals/pending", session_id=session_id, limit=256
        )
        return [from_wire(Approval, approval) for approval in body["approvals"]]

    async def approve(self, approval: Approval) -> Approval:
        return await self._respond(approval, "approve", None)

    async def deny(self, approval: Approval, reason: str | None = None) -> Approval:
        """The character is told the reason."""
        return await self._respond(approval, "deny", reason)

    async def _respond(self, approval: Approval, response: str, reason: str | None) -> Approval:
        body = await self._connection.post_once(
            "/v1/approvals/respond",
            session_id=approval.session_id,
            actor_id=approval.actor_id,
            approval_id=approval.approval_id,
            expected_revision=approval.revision,
            response=response,
            reason=reason,
        )
        return from_wire(Approval, body["approval"])

    async def checkpoint(self, session_id: str, checkpoint_id: str) -> None:
        """Marks what every character knows now. A used name is overwritten."""
        await self._connection.post(
            "/v1/saves/checkpoint", session_id=session_id, checkpoint_id=checkpoint_id
        )

    async def restore(
        self, session_id: str, checkpoint_id: str, generation_id: str | None = None
    ) -> str:
        """Returns every character to a checkpoint, and gives the new generation's ID."""
        # With an ID of our own, a retry is the same restore and not a second one.
        generation_id = generation_id or uuid.uuid4().hex
        self._abandon_runs(session_id)
        await self._connection.post(
            "/v1/saves/restore",
            session_id=session_id,
            checkpoint_id=checkpoint_id,
            generation_id=generation_id,
        )
        return generation_id

    async def fork(self, session_id: str, checkpoint_id: str, new_session_id: str) -> None:
        await self._connection.post_once(
            "/v1/saves/fork",
            session_id=session_id,
            checkpoint_id=checkpoint_id,
            new_session_id=new_session_id,
        )

    async def list_checkpoints(self, session_id: str) -> list[Checkpoint]:
        body = await self._connection.post("/v1/saves/list", session_id=session_id)
        return [from_wire(Checkpoint, checkpoint) for checkpoint in body["checkpoints"]]

    async def delete_checkpoint(self, session_id: str, checkpoint_id: str) -> None:
        await self._connection.post_once(
            "/v1/saves/delete", session_id=session_id, checkpoint_id=checkpoint_id
        )

    async def export_session(self, session_id: str) -> bytes:
        body = await self._connection.post("/v1/sessions/export", session_id=session_id)
        return base64.b64decode(body["archive"])

    async def import_session(self, session_id: str, archive: bytes) -> None:
        self._abandon_runs(session_id)
        await self._connection.post_once(
            "/v1/sessions/import", session_id=session_id, archive=base64.b64encode(archive).decode()
        )

    async def delete_session(self, session_id: str) -> None:
        self._abandon_runs(session_id)
        await self._connection.post_once("/v1/sessions/delete", session_id=session_id)

    async def issue_credential(
        self,
        subject: str,
        sessions: Sequence[str],
        *,
        ttl_seconds: int,
        scopes: Sequence[str] | None = None,
        single_use: bool = False,
    ) -> Credential:
        """For the game's backend, which holds the server key."""
        body = await self._connection.post_once(
            "/v1/credentials",
            subject=subject,
            sessions=sessions,
            ttl_seconds=ttl_seconds,
            scopes=scopes,
            single_use=single_use,
        )
        return from_wire(Credential, body)

    async def pair(self, credential: str) -> Credential:
        """Trades a single-use credential for a reusable one, which this client then sends."""
        body = await self._connection.post_once("/v1/credentials/exchange", credential=credential)
        self._connection.credential = body["credential"]
        return from_wire(Credential, body)

    async def revoke_credentials(
        self, *, credential: str | None = None, subject: str | None = None
    ) -> None:
        """Ends one credential, or all of a subject's."""
        await self._connection.post(
            "/v1/credentials/revoke", credential=credential, subject=subject
        )


def _agent_event(data: dict[str, Json]) -> TextDelta | AgentEvent:
    model_event = data.get("modelEvent") or {}
    if model_event.get("kind") == "TextDelta":
        return TextDelta(model_event["delta"])
    return AgentEvent(data["kind"], data)


def _result(frame: str, data: dict[str, Json], input_id: str) -> RunResult:
    if frame == "error":
        raise ServiceError(data["message"], code=data["error"])
    if data.get("errorCode") in PASSING_TROUBLES:
        raise ServiceError(data["error"] or data["errorCode"], code=data["errorCode"])
    error = data.get("error") or (data.get("agent") or {}).get("error")
    return from_wire(RunResult, data | {"inputId": input_id, "error": error})
