"""One input's life with its actor: repeat it, resume it or begin it, and store how it ended."""

from msgspec.structs import replace

from opengameagent_core.actions.dispatcher import Dispatcher
from opengameagent_core.domain.envelope import stored_input, user_message
from opengameagent_core.domain.errors import (
    Fenced,
    GameAgentError,
    ProviderError,
    QuotaExceeded,
    Refusal,
    StoreError,
)
from opengameagent_core.domain.events import AgentResult, RunResult, RunStatus
from opengameagent_core.domain.failures import report
from opengameagent_core.domain.messages import Message
from opengameagent_core.domain.mind import OpenRun
from opengameagent_core.domain.records import MessageAdded, RunStarted, subject_digest
from opengameagent_core.domain.results import ToolResult
from opengameagent_core.loop.agent_loop import AgentLoop, Ending, commit_unshielded, take_steers
from opengameagent_core.loop.control import Interrupted, Stop
from opengameagent_core.loop.run import Run
from opengameagent_core.runtime.actors.actor import Actor
from opengameagent_core.runtime.actors.endings import finish_run
from opengameagent_core.runtime.actors.sessions import in_epoch, with_generation_used
from opengameagent_core.runtime.approvals import Approvals
from opengameagent_core.runtime.world.perception import Perception
from opengameagent_core.runtime.world.schedule import Schedule
from opengameagent_core.stores.protocols import Stores

STOPS: dict[Stop, str] = {
    "aborted": "The run was aborted.",
    "disconnected": "The caller went away. Send the same input to resume the run.",
    "shutting_down": "The runtime is closing. Send the same input to resume the run.",
    "session_restored": "The session was restored or deleted.",
}


class Lifecycle:
    """Repeats, resumes or begins a run, and stores its ending. The caller holds the actor."""

    def __init__(
        self,
        stores: Stores,
        dispatcher: Dispatcher,
        approvals: Approvals,
        perception: Perception,
        schedule: Schedule,
    ) -> None:
        self._stores = stores
        self._dispatcher = dispatcher
        self._approvals = approvals
        self._perception = perception
        self._schedule = schedule

    async def execute(self, run: Run, actor: Actor) -> RunResult:
        run.attach(actor, actor.head.epoch)
        if run.input.input_id in actor.mind.finished:
            run.control.is_closed = True
            await self._schedule.settle(run)
            return await duplicate(actor, run.input.input_id)
        if failure := await self._begin(run, actor):
            actor.is_spoiled = True  # Nothing of a run that could not begin is kept.
            return _result(actor, None, failure)
        stored = actor.mind.open_run
        run.events.emit("RunStarted")
        try:
            ending = await self._loop(run)
            run.control.is_closed = True
            await self._end(run, actor, ending)
        except Fenced:
            ending = self._fenced(run)
        finally:
            run.control.is_closed = True
        run.events.end_turn()
        if ending.error:
            run.events.emit("RunFaulted", error=ending.error, status=ending.status)
        run.events.emit("RunEnded", error=ending.error, status=ending.status)
        return _result(actor, _agent_result(run, stored, ending), ending)

    async def finish_as_it_stands(self, actor: Actor, cause: str) -> None:
        """Ends the actor's interrupted run, if it has one, without asking the model again."""
        if actor.mind.run:
            await self._close_calls(actor)
            finish_run(actor, "Aborted", cause)

    async def _begin(self, run: Run, actor: Actor) -> Ending | None:
        stored = actor.mind.run
        if stored and stored.input_id == run.input.input_id:
            run.resume(stored_input(stored.messages[0], run.input))
            run.events.run_id, run.log.generation_id = stored.run_id, stored.generation_id
            return None
        run.log.generation_id = await self._generation(run, actor)
        await self.finish_as_it_stands(actor, "A different input finished this run.")
        await self._dispatcher.hear_late_receipts(actor, run.input.session_id)
        try:
            await self._perception.catch_up(run)
            for extension in run.character.hooks.prepare:
                with run.timed("prepare", name=extension.name):
                    async with run.control.waiting():
                        await extension.prepare(run)
        except StoreError:
            raise
        except (Exception, Interrupted) as error:
            return _ending_for(run, error)
        # The input is stored with the first answer: before that, nothing has been acknowledged.
        started = RunStarted(
            run_id=run.run_id,
            input_id=run.input.input_id,
            generation_id=run.generation_id,
            world_revision=run.input.world_revision,
            subject=subject_digest(run.subject),
        )
        actor.record(started)
        run.log.add(user_message(run.input))
        return None

    async def _generation(self, run: Run, actor: Actor) -> str | None:
        named = run.input.generation_id
        if named and named not in actor.head.used_generations:
            await self._stores.heads.update(
                run.input.session_id,
                lambda head: with_generation_used(in_epoch(head, actor.head.epoch), named),
            )
            actor.head = replace(actor.head, used_generations=(named,))
        return named or actor.head.generation_id

    async def _loop(self, run: Run) -> Ending:
        try:
            return await AgentLoop(run, self._dispatcher).go()
        except StoreError:
            raise
        except (Exception, Interrupted) as error:
            return _ending_for(run, error)

    async def _end(self, run: Run, actor: Actor, ending: Ending) -> None:
        if not ending.resumable:
            for message in await self._close_calls(actor):
                run.events.announce(message)
        # A steer that was accepted is kept, unless a call's result has to come first.
        if not actor.mind.open_run.unanswered:
            take_steers(run)
        if not ending.resumable:
            finish_run(actor, ending.status, ending.error)
        await commit_unshielded(run)
        await self._schedule.settle(run)

    async def _close_calls(self, actor: Actor) -> list[Message]:
        """Gives each call a result, so that what a model is later sent is well formed."""
        stored, session_id, messages = actor.mind.open_run, actor.key.session_id, []
        if stored.unanswered:
            await self._approvals.cancel_run(session_id, stored.run_id)
        for call in list(stored.unanswered):
            if operation_id := stored.operations.get(call.id):
                result = await self._dispatcher.give_up(
                    actor, session_id, operation_id, "Cancelled"
                )
            elif call.id in stored.begun_writes:
                result = ToolResult.uncertain("The call was cut off.", "Cancelled")
            else:
                result = ToolResult.error("The run ended before this call did.", "Cancelled")
            messages.append(result.message_for(call))
            actor.record(MessageAdded(messages[-1]))
        return messages

    def _fenced(self, run: Run) -> Ending:
        if run.control.stopped == "session_restored":
            return Ending("Aborted", STOPS["session_restored"], "session_restored")
        cause = "The session changed under this run: a restore, or another host took the actor."
        return Ending("Aborted", cause, Fenced.code)


async def duplicate(actor: Actor, input_id: str) -> RunResult:
    revision = actor.session_revision
    ended = await actor.ending_of(input_id)
    agent = AgentResult(
        run_id=ended.run_id,
        status=ended.status,
        turns=ended.turns,
        tool_calls=ended.tool_calls,
        new_messages=tuple(await actor.messages(ended.first_message, ended.message_count)),
        usage=ended.usage,
        error=ended.error,
    )
    return RunResult(status="Duplicate", session_revision=revision, agent=agent)


def _ending_for(run: Run, error: BaseException) -> Ending:
    stop = run.control.stopped
    # An abort finishes the run even when a failure, which would leave it resumable, came with it.
    if stop and (isinstance(error, Interrupted) or stop == "aborted"):
        return Ending("Aborted", STOPS[stop], stop, resumable=stop != "aborted")
    if isinstance(error, ProviderError):
        return Ending("ProviderError", str(error), error.code, resumable=True)
    if isinstance(error, QuotaExceeded):
        return Ending("LimitExceeded", str(error), error.code, resumable=True)
    if isinstance(error, Refusal):
        return Ending("Stopped", str(error) or "The run was refused.", error.code, resumable=True)
    if isinstance(error, GameAgentError):
        return Ending("KernelError", str(error), error.code, resumable=True)
    return Ending("KernelError", report("The run", error), "internal_error", resumable=True)


def failed_status(code: str | None) -> RunStatus:
    """Returns the status for an error code. Either sign of a restore is a `SessionConflict`."""
    return "SessionConflict" if code in ("session_restored", Fenced.code) else "Failed"


def without_agent(error: str, code: str) -> RunResult:
    """The result of a run that never began."""
    return RunResult(status=failed_status(code), session_revision=0, error=error, error_code=code)


def _agent_result(run: Run, stored: OpenRun, ending: Ending) -> AgentResult:
    return AgentResult(
        run_id=run.run_id,
        status=ending.status,
        turns=max(stored.turns, run.turn),  # A turn that failed is not stored as one.
        tool_calls=stored.tool_calls,
        new_messages=tuple(stored.messages),
        usage=stored.usage,
        error=ending.error,
        subscriber_errors=tuple(run.events.subscriber_errors),
    )


def _result(actor: Actor, agent: AgentResult | None, ending: Ending) -> RunResult:
    return RunResult(
        status=failed_status(ending.error_code) if ending.error else "Completed",
        session_revision=actor.session_revision,
        agent=agent,
        error=ending.error,
        error_code=ending.error_code,
    )
