"""Answers the tool calls of one turn: checks them all, then runs them in the model's order."""

import asyncio
from dataclasses import dataclass, replace

from opengameagent_core.domain.data import Json
from opengameagent_core.domain.events import ToolRepeat
from opengameagent_core.domain.json_values import canonical, checked_json
from opengameagent_core.domain.messages import ToolCall
from opengameagent_core.domain.results import UNCERTAIN, ToolError, ToolResult
from opengameagent_core.loop.conversions import converted
from opengameagent_core.loop.execution import execute, refusal, rejoin
from opengameagent_core.loop.ports import Actions
from opengameagent_core.loop.repeats import RepeatGuard, repeat_warning
from opengameagent_core.loop.run import Run
from opengameagent_core.loop.tools import ActionTool, BaseTool, Call

SIDE_BY_SIDE = 8


@dataclass(slots=True)
class _Step:
    part: ToolCall
    call: Call | None = None
    result: ToolResult | None = None
    repeat: ToolRepeat | None = None

    @property
    def only_reads(self) -> bool:
        return self.call is None or self.call.tool.risk == "ReadOnly"

    @property
    def conflict_key(self) -> str | None:
        return self.call.conflict_key if self.call else None


class ToolTurn:
    def __init__(self, run: Run, actions: Actions, repeats: RepeatGuard) -> None:
        self._run = run
        self._stored = run.workspace.mind.open_run
        self._actions = actions
        self._repeats = repeats
        self._steps: list[_Step] = []
        self._uncertain_keys: list[str | None] = []

    @property
    def ended_by_repeats(self) -> bool:
        return any(step.repeat and step.repeat.action == "Terminated" for step in self._steps)

    @property
    def ended_by_tools(self) -> bool:
        return bool(self._steps) and all(s.result and s.result.terminate for s in self._steps)

    def refuse_all(self, reason: str) -> None:
        for part in list(self._stored.unanswered):
            self._run.events.emit("ToolStarted", tool_call=part)
            self._answer(part, ToolResult.error(reason, "RuleRejected"))

    async def rejoin(self) -> None:
        """Settles the calls that had begun before the run was interrupted.

        They cannot be undone, so they are settled even if the run may no longer use their tools.
        """
        while self._stored.unanswered:
            part = self._stored.unanswered[0]
            result = None
            if part.id in self._stored.begun_writes:
                result = ToolResult.uncertain("The call was cut off.", "Cancelled")
            elif operation_id := self._stored.operations.get(part.id):
                result = await rejoin(self._as_action(part), self._actions, operation_id)
            if result is None:
                break
            self._run.events.emit("ToolStarted", tool_call=part)
            self._answer(part, result)
        answered = self._stored.messages[len(self._stored.messages) - self._answered_count() :]
        if any(message.details == UNCERTAIN for message in answered):
            self._uncertain_keys.append(None)

    async def answer_all(self) -> None:
        first = self._answered_count()
        async with self._run.control.waiting():
            for index, part in enumerate(self._stored.unanswered, first):
                self._steps.append(await self._prepare(part, index))
        for number, group in enumerate(_groups(self._steps)):
            if number:
                await self._run.commit()
            await self._run_group(group)
        if any(step.repeat and step.repeat.action == "Advisory" for step in self._steps):
            self._run.log.add(warning := repeat_warning())
            self._run.events.announce(warning)

    def _as_action(self, part: ToolCall) -> Call:
        """Returns the call as an action, which must finish even if its tool is hidden or gone."""
        run = self._run
        known = (t for t in (*run.tools.values(), *run.character.tools) if t.name == part.name)
        tool = next((t for t in known if isinstance(t, ActionTool)), ActionTool(name=part.name))
        arguments = checked_json(part.arguments, "The arguments")
        return Call(run, tool, part.id, self._answered_count(), arguments)

    def _answered_count(self) -> int:
        roles = [message.role for message in reversed(self._stored.messages)]
        return roles.index("Assistant")

    async def _prepare(self, part: ToolCall, index: int) -> _Step:
        if self.ended_by_repeats:
            return _Step(part, result=ToolResult.error("The run has ended.", "Cancelled"))
        try:
            with self._run.timed("check", call_id=part.id):
                call = await self._checked(part, index)
        except Exception as error:
            repeat = self._repeats.see_refused(part)
            return _Step(part, result=refusal(part.name, error), repeat=repeat)
        repeat = self._repeats.see(call)
        if repeat and repeat.action == "Terminated":
            result = ToolResult.error("This call was repeated too often.", "Conflict")
            return _Step(part, result=result, repeat=repeat)
        return _Step(part, call, repeat=repeat)

    async def _checked(self, part: ToolCall, index: int) -> Call:
        tool = self._run.tools.get(part.name)
        if tool is None:
            raise ToolError(f"There is no tool named {part.name[:100]!r} now.", "InvalidArguments")
        if part.malformed:
            raise ToolError(part.malformed, "InvalidArguments")
        # A copy, so that no gate or tool can change the stored message.
        arguments = _accepted(tool, checked_json(part.arguments, "The arguments"))
        call = Call(self._run, tool, part.id, index, arguments)
        for extension in self._run.character.hooks.gate:
            if (rewritten := await extension.gate(call)) is not None:
                call = replace(call, arguments=checked_json(rewritten, "The rewritten arguments"))
                tool.check(call.arguments)
        return call

    async def _run_group(self, group: list[_Step]) -> None:
        first = group[0]
        if len(group) == 1 and first.call and isinstance(first.call.tool, ActionTool):
            self._answer(first.part, await self._run_step(first))  # It needs no task of its own.
            return
        endings = await asyncio.gather(*map(self._run_step, group), return_exceptions=True)
        for step, ending in zip(group, endings, strict=True):
            if isinstance(ending, BaseException):
                raise ending
            self._answer(step.part, ending)

    async def _run_step(self, step: _Step) -> ToolResult:
        self._run.control.check()
        self._run.events.emit("ToolStarted", tool_call=step.part)
        if step.repeat:
            self._run.timed("repeat", action=step.repeat.action)
            self._run.events.emit(
                "ToolRepeatDetected", tool_call=step.part, tool_repeat=step.repeat
            )
        if step.call and not self._is_blocked(step):
            step.result = await execute(step.call, self._actions)
            if step.result.outcome_uncertain and not step.only_reads:
                self._uncertain_keys.append(step.conflict_key)
        blocked = "Not performed: the outcome of an earlier call is uncertain."
        return step.result or ToolResult.error(blocked, "Conflict")

    def _is_blocked(self, step: _Step) -> bool:
        key = step.conflict_key
        return not step.only_reads and any(
            key is None or other in (None, key) for other in self._uncertain_keys
        )

    def _answer(self, part: ToolCall, result: ToolResult) -> None:
        message = result.message_for(part)
        self._run.log.add(message)
        self._run.book("Tool", result.usage)
        self._run.timed(
            "result",
            name=part.name if part.name in self._run.tools else None,
            call_id=part.id,
            failure=result.failure,
            uncertain=result.outcome_uncertain,
        )
        self._run.events.emit("ToolEnded", tool_call=part, tool_result=result)
        self._run.events.announce(message)


def _accepted(tool: BaseTool, arguments: dict[str, Json]) -> dict[str, Json]:
    """Checks the arguments. If they fail, their types are converted and they are checked again."""
    try:
        tool.check(arguments)
    except ToolError:
        repaired = converted(arguments, tool.parameters)
        if canonical(repaired) == canonical(arguments):
            raise
        tool.check(repaired)
        return repaired
    return arguments


def _groups(steps: list[_Step]) -> list[list[_Step]]:
    """Groups the calls that may run side by side: neighbouring reads that do not conflict."""
    groups: list[list[_Step]] = []
    for step in steps:
        last = groups[-1] if groups else []
        key = step.conflict_key
        joins = step.only_reads and all(
            other.only_reads and (key is None or other.conflict_key != key) for other in last
        )
        if joins and 0 < len(last) < SIDE_BY_SIDE:
            last.append(step)
        else:
            groups.append([step])
    return groups
