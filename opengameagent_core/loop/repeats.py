"""Notices a model that makes the very same call again and again."""

from opengameagent_core.domain.events import ToolRepeat
from opengameagent_core.domain.json_values import canonical
from opengameagent_core.domain.messages import POLICY_ROLE, Message, Text
from opengameagent_core.loop.tools import Call

WARN_AT = 3
END_AT = 8


class RepeatGuard:
    def __init__(self) -> None:
        self._last = b""
        self._count = 0

    def reset(self) -> None:
        self._last, self._count = b"", 0

    def see(self, call: Call) -> ToolRepeat | None:
        if call.tool.polling:
            return None
        fingerprint = canonical([call.tool.name, call.arguments])
        self._count = self._count + 1 if fingerprint == self._last else 1
        self._last = fingerprint
        if self._count >= END_AT:
            return ToolRepeat(self._count, "Terminated")
        return ToolRepeat(self._count, "Advisory") if self._count == WARN_AT else None


def repeat_warning() -> Message:
    text = f"You have made the same tool call {WARN_AT} times in a row. Do something else or reply."
    return Message(role="Custom", custom_role=POLICY_ROLE, content=(Text(text),))
