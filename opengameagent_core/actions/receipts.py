"""What a receipt must be, and how a model is told of it."""

from typing import Literal

from msgspec.structs import replace

from opengameagent_core.domain.data import Json
from opengameagent_core.domain.errors import Conflict, InvalidInput
from opengameagent_core.domain.json_values import canonical, checked_json
from opengameagent_core.domain.messages import RECEIPT_ROLE, JsonPart, Message, Text
from opengameagent_core.domain.operations import Action, Receipt
from opengameagent_core.domain.results import Failure, ToolResult

Dispatch = Literal["executed", "replayed", "recovered"]

_FAILURES: dict[str, Failure | None] = {
    "committed": None,
    "rejected": "RuleRejected",
    "failed": "Unspecified",
}


def checked_receipt(receipt: Receipt) -> Receipt:
    if receipt.status not in _FAILURES:
        raise InvalidInput("A receipt's status must be committed, rejected or failed.")
    if receipt.state_revision is not None and not 0 <= receipt.state_revision < 2**63:
        raise InvalidInput("stateRevision must be from 0 to 2^63 - 1.")
    checked_json([receipt.code, receipt.message, receipt.tools], "The receipt's text")
    code: object = receipt.code  # A handler may give a number, which a store could not read back.
    return replace(
        receipt,
        code=str(code) if isinstance(code, int) else code,
        result=checked_json(receipt.result, "result"),
        calendar=checked_json(receipt.calendar, "calendar"),
        context=checked_json(receipt.context, "context"),
    )


def check_match(action: Action, receipt: Receipt) -> None:
    echoes = {
        "generationId": action.generation_id == receipt.generation_id,
        "expectedRevision": action.expected_revision == receipt.expected_revision,
        "timelineId": action.timeline_id == receipt.timeline_id,
        "tick": action.tick == receipt.tick,
        "calendar": canonical(action.calendar) == canonical(receipt.calendar),
    }
    for field, matches in echoes.items():
        if not matches:
            raise rejected(f"The receipt's {field} must equal the action's.")
    expected, reached = action.expected_revision, receipt.state_revision
    is_behind = expected is not None and (reached is None or reached < expected)
    if receipt.status == "committed" and is_behind:
        raise rejected(f"A committed receipt needs a stateRevision of at least {expected}.")


def same_outcome(first: Receipt, second: Receipt) -> bool:
    """Whether two receipts agree. Their `context` and `tools` may differ, as in a retry."""

    def outcome(r: Receipt) -> bytes:
        return canonical([r.status, r.result, r.state_revision, r.code, r.message])

    return first is second or outcome(first) == outcome(second)


def rejected(message: str) -> Conflict:
    return Conflict(message, code="receipt_rejected")


def tool_result(
    receipt: Receipt, dispatch: Dispatch, total_seconds: float = 0, host_seconds: float = 0
) -> ToolResult:
    details = {
        **_outcome(receipt),
        "dispatch": dispatch,
        "duplicateExecutionPrevented": dispatch != "executed",
        "totalMilliseconds": round(total_seconds * 1000, 1),
        "hostMilliseconds": round(host_seconds * 1000, 1),
        "frameworkMilliseconds": round((total_seconds - host_seconds) * 1000, 1),
        "recovered": dispatch == "recovered",
    }
    failure = _FAILURES[receipt.status]
    return ToolResult(content=(JsonPart(details),), details=details, failure=failure)


def late_message(action: Action, receipt: Receipt) -> Message:
    news = {"action": action.action, "arguments": action.arguments, **_outcome(receipt)}
    note = Text("The game has now reported the outcome of an earlier action:")
    return Message(role="Custom", custom_role=RECEIPT_ROLE, content=(note, JsonPart(news)))


def _outcome(receipt: Receipt) -> dict[str, Json]:
    return {
        "operationId": receipt.operation_id,
        "status": receipt.status,
        "result": receipt.result,
        "stateRevision": receipt.state_revision,
        "code": receipt.code,
        "message": receipt.message,
        "timelineId": receipt.timeline_id,
        "tick": receipt.tick,
    }
