"""The character's side of the journal: ask once, and wait for the game's answer."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from msgspec import to_builtins

from opengameagent_core.actions import receipts
from opengameagent_core.actions.exchange import (
    Exchange,
    delivery_topic,
    lock_topic,
    receipt_topic,
    verified,
)
from opengameagent_core.actions.handlers import Handlers
from opengameagent_core.actions.operation_ids import CallPosition, OperationIdFactory
from opengameagent_core.domain.errors import ConfigurationError, Fenced
from opengameagent_core.domain.json_values import canonical
from opengameagent_core.domain.operations import Action, Operation, Receipt
from opengameagent_core.domain.records import MessageAdded, ReceiptAwaited, ReceiptHeard
from opengameagent_core.domain.results import Failure, ToolResult
from opengameagent_core.loop.run import Run
from opengameagent_core.loop.tools import ActionTool, Call
from opengameagent_core.loop.workspace import Workspace
from opengameagent_core.stores.journal_rules import JoinsSteps
from opengameagent_core.stores.protocols import Stores
from opengameagent_core.stores.wakeups import POLL_SECONDS, Wakeups

ConflictScope = Literal["World", "Session"]


class Dispatcher:
    """Writes a character's actions to the journal, and waits for their receipts."""

    def __init__(
        self,
        stores: Stores,
        exchange: Exchange,
        handlers: Handlers,
        ids: OperationIdFactory,
        conflict_scope: ConflictScope,
    ) -> None:
        self._stores = stores
        self._exchange = exchange
        self._handlers = handlers
        self._ids = ids
        self._conflict_scope = conflict_scope

    def operation_id(self, run: Run, name: str, index: int) -> str:
        position = CallPosition(
            session_id=run.input.session_id,
            actor_id=run.input.actor_id,
            input_id=run.input.input_id,
            turn=run.turn,
            tool_call_index=index,
            action=name,
            timeline_id=run.input.timeline_id,
            tick=run.input.tick,
            generation_id=run.generation_id,
        )
        made = self._ids(position)
        if not (0 < len(made) <= 256 and made.isascii() and made.isprintable()):
            raise ConfigurationError("An operation ID must be 1 to 256 printable ASCII characters.")
        return made

    async def perform(self, call: Call, operation_id: str) -> ToolResult:
        run, tool = call.run, call.tool
        assert isinstance(tool, ActionTool)
        asked = self._operation(call, tool, operation_id)
        with self._waiting(call, tool, asked) as wait:
            run.control.check()
            stored, moved = await self._prepare(asked)
            verified(stored, run.input.session_id, operation_id)
            if not _is_same(stored.action, asked.action):
                message = "Not performed: this input has already asked for a different action."
                return ToolResult.error(message, "Conflict")
            state_before = "prepared" if moved else stored.state
            if moved:
                self._start_handler(stored, tool)
            if state_before == "prepared":
                await self._exchange.charge_for(stored, stored.action)
            return await self._see_through(stored, tool, wait, _DISPATCH[state_before])

    async def rejoin(self, call: Call, operation_id: str) -> ToolResult | None:
        run, tool = call.run, call.tool
        assert isinstance(tool, ActionTool)
        operation = await self._exchange.get(run.input.session_id, operation_id)
        if operation is None:
            return None
        may_begin = tool.name in run.tools and operation.in_process == (tool.handler is not None)
        if operation.state == "prepared" and not may_begin:
            return await self.give_up(
                run.workspace, run.input.session_id, operation_id, "Cancelled"
            )
        with self._waiting(call, tool, operation) as wait:
            return await self._see_through(operation, tool, wait, _DISPATCH[operation.state])

    async def give_up(
        self, workspace: Workspace, session_id: str, operation_id: str, failure: Failure
    ) -> ToolResult:
        """Stops waiting for an action. If the game has not received it yet, it is cancelled."""
        operation = await self._stores.journal.cancel(session_id, operation_id)
        if operation and verified(operation, session_id, operation_id).receipt:
            return receipts.tool_result(_hear(workspace, operation), "replayed")
        if operation and operation.state == "dispatched":
            workspace.record(ReceiptAwaited(operation_id))
            return ToolResult.uncertain("The game has not answered.", failure)
        return ToolResult.error("Not performed: it was cancelled before the game saw it.", failure)

    async def hear_late_receipts(self, workspace: Workspace, session_id: str) -> None:
        for operation_id in list(workspace.mind.awaited):
            operation = await self._exchange.get(session_id, operation_id)
            if operation is None:
                workspace.record(ReceiptHeard(operation_id, "lost"))
            elif operation.receipt:
                message = receipts.late_message(operation.action, _hear(workspace, operation))
                workspace.record(MessageAdded(message))

    def _operation(self, call: Call, tool: ActionTool, operation_id: str) -> Operation:
        run = call.run
        action = Action(
            operation_id=operation_id,
            session_id=run.acts_as.session_id,
            actor_id=run.acts_as.actor_id,
            input_id=run.input.input_id,
            action=tool.name,
            arguments=call.arguments,
            timeline_id=run.input.timeline_id,
            tick=run.input.tick,
            calendar=run.input.calendar,
            generation_id=run.generation_id,
            conflict_key=call.conflict_key,
            expected_revision=run.world_revision,
        )
        in_process = tool.handler is not None
        return Operation(
            action=action, epoch=run.epoch, lock=self._lock(action), in_process=in_process
        )

    def _lock(self, action: Action) -> str | None:
        if action.conflict_key is None:
            return None
        session = action.session_id if self._conflict_scope == "Session" else None
        held = [session, action.timeline_id, action.generation_id, action.conflict_key]
        return hashlib.sha256(canonical(held)).hexdigest()

    @contextmanager
    def _waiting(self, call: Call, tool: ActionTool, operation: Operation) -> Iterator["_Wait"]:
        """Times the action, and listens for its receipt and for the release of its lock."""
        run, operation_id = call.run, operation.action.operation_id
        topics = [receipt_topic(operation_id)]
        if operation.lock and operation.state == "prepared":
            topics.append(lock_topic(operation.lock))
        with (
            run.timed("action", name=tool.name, call_id=call.id, operation_id=operation_id),
            Wakeups(self._stores.signals, *topics) as wakeups,
        ):
            yield _Wait(run, wakeups, tool.timeout_seconds, call.id)

    async def _prepare(self, operation: Operation) -> tuple[Operation, bool]:
        """Returns the stored operation, and whether this call has dispatched it too."""
        journal = self._stores.journal
        if isinstance(journal, JoinsSteps):
            return await journal.prepare_and_dispatch(operation)
        return await journal.prepare(operation), False

    def _start_handler(self, operation: Operation, tool: ActionTool) -> None:
        if operation.in_process and tool.handler:
            self._handlers.start(operation, tool.handler, recovering=False)

    async def _see_through(
        self, operation: Operation, tool: ActionTool, wait: "_Wait", how: receipts.Dispatch
    ) -> ToolResult:
        run, action = wait.run, operation.action
        operation = await self._dispatch(operation, tool, wait)
        if operation.state == "dispatched":
            operation = await self._await_receipt(operation, tool, wait, how == "recovered")
        if operation.receipt is None:
            timed_out = not wait.seconds_left
            failure: Failure = "Timeout" if timed_out else "Internal"
            return await self.give_up(
                run.workspace, action.session_id, action.operation_id, failure
            )
        receipt = _hear(run.workspace, operation)
        run.timed("receipt", call_id=wait.call_id, status=receipt.status, dispatch=how)
        _refresh(run, receipt, is_news=how != "replayed")
        return receipts.tool_result(receipt, how, wait.seconds, wait.game_seconds)

    async def _dispatch(self, operation: Operation, tool: ActionTool, wait: "_Wait") -> Operation:
        action = operation.action
        while operation.state == "prepared" and wait.seconds_left:
            wait.run.control.check()
            operation, moved = await self._stores.journal.dispatch(
                action.session_id, action.operation_id
            )
            verified(operation, action.session_id, action.operation_id)
            if moved:
                self._start_handler(operation, tool)
            elif operation.state == "prepared":
                await wait.on("conflict_wait")
        return operation

    async def _await_receipt(
        self, operation: Operation, tool: ActionTool, wait: "_Wait", recovered: bool
    ) -> Operation:
        session_id, operation_id = operation.action.session_id, operation.action.operation_id
        running = self._handlers.running
        if operation.in_process and recovered and tool.recover and operation_id not in running:
            self._handlers.start(operation, tool.recover, recovering=True)
        if handler := running.get(operation_id):
            handler.add_done_callback(lambda _: wait.wakeups.wake())
        if recovered or (operation.in_process and not handler):
            wait.wakeups.wake()  # The receipt may have come already, or the handler has ended.
        may_come = True
        while operation.state == "dispatched" and may_come and wait.seconds_left:
            if not operation.in_process:
                await self._stores.signals.publish(delivery_topic(session_id), operation_id)
            await wait.on("game")
            may_come = not operation.in_process or operation_id in running
            found = await self._exchange.get(session_id, operation_id)
            if found is None:
                raise Fenced("The session was deleted.")
            operation = found
        return operation


_DISPATCH: dict[str, receipts.Dispatch] = {
    "prepared": "executed",
    "cancelled": "executed",
    "dispatched": "recovered",
    "completed": "replayed",
}


class _Wait:
    """Waits on behalf of one call. Store calls stay outside it, so no deadline interrupts one."""

    def __init__(self, run: Run, wakeups: Wakeups, timeout_seconds: float, call_id: str) -> None:
        self.run = run
        self.wakeups = wakeups
        self.game_seconds = 0.0
        self.call_id = call_id
        self._started = time.perf_counter()
        self._timeout_seconds = timeout_seconds

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._timeout_seconds - self.seconds)

    async def on(self, stage: str) -> None:
        self.run.park()
        timing = self.run.timed(stage, call_id=self.call_id)
        with timing:
            async with self.run.control.waiting():
                notes = await self.wakeups.wait(min(POLL_SECONDS, self.seconds_left))
        # A receipt's note is how long it took to store, which is our time and not the game's.
        storing_seconds = max((float(note) for note in notes if note), default=0.0)
        timing.seconds = max(0.0, timing.seconds - storing_seconds)
        self.game_seconds += timing.seconds


def _is_same(one: Action, other: Action) -> bool:
    return one is other or canonical(to_builtins(one)) == canonical(to_builtins(other))


def _hear(workspace: Workspace, operation: Operation) -> Receipt:
    receipt = operation.receipt
    assert receipt is not None
    workspace.record(ReceiptHeard(receipt.operation_id, receipt.status, receipt.state_revision))
    return receipt


def _refresh(run: Run, receipt: Receipt, *, is_news: bool) -> None:
    """Takes the receipt's `context` and `tools`, unless a later retry has brought its own."""
    if receipt.context is not None and (is_news or run.input.context is None):
        run.context = receipt.context
    if receipt.tools is not None and (is_news or run.input.tools is None):
        run.usable_tools = receipt.tools
