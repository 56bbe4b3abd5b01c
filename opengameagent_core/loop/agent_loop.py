"""The one loop: ask the model, answer its calls, and go on until it only speaks."""

from dataclasses import dataclass

from opengameagent_core.domain.events import AgentStatus
from opengameagent_core.domain.messages import JsonPart, Message
from opengameagent_core.domain.records import ActionPlanned
from opengameagent_core.loop.model_turn import take_turn
from opengameagent_core.loop.ports import Actions
from opengameagent_core.loop.prompt import collect_tools
from opengameagent_core.loop.repeats import RepeatGuard
from opengameagent_core.loop.run import Run
from opengameagent_core.loop.tool_turn import ToolTurn
from opengameagent_core.loop.tools import ActionTool


@dataclass(frozen=True, slots=True)
class Ending:
    """How a run ended, and whether sending the same input again resumes it."""

    status: AgentStatus
    error: str | None = None
    error_code: str | None = None
    resumable: bool = False


class AgentLoop:
    """Takes one run through its turns."""

    def __init__(self, run: Run, actions: Actions) -> None:
        self._run = run
        self._stored = run.log.stored
        self._actions = actions
        self._repeats = RepeatGuard()

    async def go(self) -> Ending:
        """Takes turns until the run ends.

        The last turn is left uncommitted, so that it is stored together with the ending.
        """
        run, stored = self._run, self._stored
        news = [] if stored.turns else stored.messages[:1]
        ending = await self._resume_turn() if stored.unanswered else None
        while not (ending := ending or self._limit_reached()):
            if steers := take_steers(run):
                self._repeats.reset()
            if stored.turns:
                await commit_unshielded(run)
            if run.slot and not run.slot.is_held:
                # There is no deadline here, because the run was accepted and may have acted.
                with run.timed("queue"):
                    async with run.control.waiting():
                        await run.slot.take()
            ending = await self._turn([*news, *steers])
            news = []
        return ending

    async def _turn(self, news: list[Message]) -> Ending | None:
        run = self._run
        run.events.start_turn(self._stored.turns + 1)
        for message in news:
            run.events.announce(message)
        answer = await take_turn(run)
        if self._stored.unanswered:
            ending = await self._answer_calls(answer)
        else:
            ending = self._over_budget() or (None if run.control.steers else Ending("Completed"))
        run.events.end_turn()
        return ending

    async def _answer_calls(self, answer: Message) -> Ending | None:
        run, calls = self._run, self._stored.unanswered
        tools = ToolTurn(run, self._actions, self._repeats)
        if answer.stop_reason == "Length":
            tools.refuse_all("Not performed: the answer was cut short by the token limit.")
            return None if run.control.steers else Ending("Completed")
        ending: Ending | None
        if len(calls) > run.limits.calls_per_turn:
            ending = _exceeded(f"{run.limits.calls_per_turn} tool calls in one turn")
        else:
            ending = self._over_budget()
        if ending:
            tools.refuse_all(f"Not performed. {ending.error}")
            return ending
        for index, call in enumerate(calls):
            if isinstance(run.tools.get(call.name), ActionTool):
                operation_id = self._actions.operation_id(run, call.name, index)
                run.workspace.record(ActionPlanned(call.id, operation_id))
        # The answer is durable before any of its calls runs, so a crash never asks for it again.
        await commit_unshielded(run)
        return await self._run_tools(tools)

    async def _resume_turn(self) -> Ending | None:
        run = self._run
        answer = next(m for m in reversed(self._stored.messages) if m.role == "Assistant")
        run.events.start_turn(self._stored.turns, answer)
        tools = ToolTurn(run, self._actions, self._repeats)
        async with run.control.waiting():
            await collect_tools(run)
        await tools.rejoin()
        if self._stored.unanswered:  # A receipt may just have changed what is usable.
            async with run.control.waiting():
                await collect_tools(run)
        ending = await self._run_tools(tools)
        run.events.end_turn()
        return ending

    async def _run_tools(self, tools: ToolTurn) -> Ending | None:
        await tools.answer_all()
        if self._run.control.steers:
            return None
        if tools.ended_by_repeats:
            return Ending("Completed")
        return Ending("Stopped") if tools.ended_by_tools else None

    def _limit_reached(self) -> Ending | None:
        turns = self._run.limits.turns_per_run
        return _exceeded(f"{turns} turns") if self._stored.turns >= turns else self._over_budget()

    def _over_budget(self) -> Ending | None:
        budget = self._run.limits.tokens_per_run
        return _exceeded(f"{budget:,} tokens") if self._stored.usage.total_tokens > budget else None


async def commit_unshielded(run: Run) -> None:
    """Is `Run.commit` without its task, for callers whom no timeout or stop can interrupt.

    A runtime that closes by force may still cancel it, which is then the same as a crash.
    """
    with run.timed("save"):
        await run.workspace.commit()


def take_steers(run: Run) -> list[Message]:
    messages = [Message(role="User", content=(JsonPart(p),)) for p in run.control.steers]
    run.control.steers.clear()
    for message in messages:
        run.log.add(message)
    return messages


def _exceeded(limit: str) -> Ending:
    return Ending("LimitExceeded", f"The run reached its limit of {limit}.", "limit_exceeded")
