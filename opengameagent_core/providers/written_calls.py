"""Finds tool calls that a model wrote into its text, so that they are run and not spoken."""

import re

from opengameagent_core.domain.provider import ModelRequest
from opengameagent_core.domain.reply import Reply
from opengameagent_core.providers.call_formats import JSON_KEYS, TAGS, WrittenCall, parse_calls
from opengameagent_core.providers.parts import as_text

_BARE = tuple(f'{bracket}{{"{key}"' for bracket in ("", "[") for key in JSON_KEYS)
_FENCED = tuple(fence + start for fence in ("```", "```json") for start in _BARE)
_POSSIBLE_STARTS = re.compile(r"[<\[{`]")
_SENTENCE_ENDS = tuple(".!?*\u2026\u3002\uff01\uff1f")
_LOOK_AROUND = 64


class WrittenCallFilter:
    """Writes text to the reply, but holds back everything from the start of a possible call.

    A call must stand by itself. One within a sentence or a code span is a quotation, and so is one
    that repeats what the model was just sent.
    """

    def __init__(self, request: ModelRequest, reply: Reply) -> None:
        self._request = request
        self._reply = reply
        self._held: list[str] = []
        self._partial = ""
        """The end of the text so far, if it may be the start of a call."""
        self._said: list[str] = []
        """What was spoken. Only its last few characters matter."""
        self._backticks = 0

    def write(self, delta: str) -> None:
        if self._held:
            return self._held.append(delta)
        if not (self._partial or _POSSIBLE_STARTS.search(delta)):  # As with nearly every delta.
            self._said.append(delta)
            return self._reply.text(delta)
        text, self._partial = self._partial + delta, ""
        done = 0
        for found in _POSSIBLE_STARTS.finditer(text):
            self._say(text[done : found.start()])
            done = found.start()
            ahead = text[done : done + _LOOK_AROUND]
            start, openings = "".join(ahead.split()), self._openings_here()
            if start.startswith(openings):
                return self._held.append(text[done:])
            if len(ahead) < _LOOK_AROUND and any(each.startswith(start) for each in openings):
                self._partial = ahead
                return None
        return self._say(text[done:])

    def retract(self) -> None:
        """Turns all the text so far into reasoning. A call in it is only a thought."""
        self._reply.retract_text()
        self._reply.reasoning("".join(self._held) + self._partial)
        self._held, self._partial, self._said, self._backticks = [], "", [], 0

    def finish(self) -> None:
        text = "".join(self._held) + self._partial
        if not text:
            return
        calls, rest = parse_calls(text, {tool.name for tool in self._request.tools})
        if not calls or self._is_echo(text.rstrip().removesuffix(rest)):
            self._reply.text(text)
            return
        self._reply.text(rest)
        # Some servers parse a call and also leave it in the text. It must not run twice.
        if not any(block.kind == "tool_call" for block in self._reply.blocks):
            add_calls(self._reply, calls)

    def _say(self, text: str) -> None:
        self._said.append(text)
        self._backticks += text.count("`")
        self._reply.text(text)

    def _openings_here(self) -> tuple[str, ...]:
        """Returns the ways in which a call may begin after the words so far."""
        said = "".join(self._said)[-_LOOK_AROUND:]
        self._said, words = [said], said.rstrip()
        if self._backticks % 2:
            return ()
        if not words:
            return (*TAGS, *_BARE, *_FENCED)
        on_new_line, after_sentence = (
            "\n" in said[len(words) :],
            words.endswith(_SENTENCE_ENDS),
        )
        if on_new_line and after_sentence:
            return (*TAGS, *_BARE)
        return tuple(TAGS) if on_new_line or after_sentence else ()

    def _is_echo(self, text: str) -> bool:
        heard = (message for message in self._request.recent if message.role != "Assistant")
        written = _letters(text)
        return any(written in _letters(as_text(part)) for m in heard for part in m.content)


def add_calls(reply: Reply, calls: list[WrittenCall]) -> None:
    for call in calls:
        reply.write(reply.open("tool_call", None, call.name), call.arguments)


def _letters(text: str) -> str:
    """Leaves out spacing and punctuation, which the prompt's own escaping may have changed."""
    return re.sub(r"\\n|\W", "", text)
