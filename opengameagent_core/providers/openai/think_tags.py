"""Thinking that a server leaves at the start of the text, between tags."""

from opengameagent_core.domain.reply import Reply

_TAGS = {"<think>": "</think>", "<thinking>": "</thinking>", "<thought>": "</thought>"}
_MAX_HELD = 256


class ThinkTags:
    """Holds back only what may still turn out to be a tag. Later tags are the character's words."""

    def __init__(self, reply: Reply) -> None:
        self._reply = reply
        self._held = ""
        self._closing: str | None = None
        self._has_thought = False
        self._is_speaking = False

    @property
    def is_holding(self) -> bool:
        return bool(self._held.strip())

    def write(self, delta: str) -> None:
        if self._is_speaking:
            self._reply.text(delta)
        elif self._closing:
            self._think(self._held + delta, self._closing)
        else:
            self._begin(self._held + delta)

    def flush(self) -> None:
        if self.is_holding:
            (self._reply.reasoning if self._closing else self._reply.text)(self._held)
        self._held = ""

    def _begin(self, text: str) -> None:
        words = text.lstrip()
        self._held = ""
        for opening, closing in _TAGS.items():
            if words.startswith(opening):
                self._closing = closing
                return self._think(words.removeprefix(opening), closing)
        text = words if self._has_thought else text
        if len(text) < _MAX_HELD and any(opening.startswith(words) for opening in _TAGS):
            self._held = text
            return None
        self._is_speaking = True
        return self._reply.text(text)

    def _think(self, text: str, closing: str) -> None:
        thought, found, rest = text.partition(closing)
        if found:
            self._reply.reasoning(thought)
            self._closing, self._has_thought = None, True
            return self._begin(rest)
        start = text.rfind("<")
        cut = start if start >= 0 and closing.startswith(text[start:]) else len(text)
        self._held = text[cut:]
        return self._reply.reasoning(text[:cut])
