"""Keeps a speaker to its own part, where a small model would write the whole play."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from opengameagent_core.runtime.scenes.names import folded

_SENTENCE_ENDS = frozenset("\n.!?\u2026\u3002\uff01\uff1f")
_CLOSERS = frozenset("\"'*_)]\u201d\u2019\u300d")
_COLONS = frozenset(":\uff1a")
_DECORATION = re.compile(r"\([^)]*\)?|[*_\"\[\]>#\u201c\u300c\u3010\u3011-]")
_LONGEST_LABEL = 96


class OwnPart:
    """Filters one streamed answer by the speaker labels in it, such as `Odo:` or `[Odo says:`.

    The speaker's own label is dropped. Another's label ends the answer, unless the speaker has
    not begun: a model that first repeats the line that it heard is skipped up to its own label.
    Only the start of a sentence is held back, and only while it could still become a label.
    """

    def __init__(self, own_names: Iterable[str], other_names: Iterable[str]) -> None:
        self._labels = _labels_of(tuple(own_names), tuple(other_names))
        self._held: str | None = ""
        """The start of a sentence that may be a label, or None in the middle of a sentence."""
        self._last = "\n"
        self._is_own = True
        self._follows_label = False
        self._is_in_brackets = False
        self._has_spoken = False
        self.has_ended = False
        """Whether another's part has begun, so that nothing more will be spoken."""

    def read(self, piece: str) -> str:
        """Takes the next piece of the answer, and returns the text that may be spoken now."""
        is_mid_sentence = self._held is None and not self._is_in_brackets
        if is_mid_sentence and _SENTENCE_ENDS.isdisjoint(piece):
            return self._spoken(piece)
        return "".join([self._read(character) for character in piece if not self.has_ended])

    def finish(self) -> str:
        """Returns what was still held back when the answer ended."""
        return self._release()

    def _read(self, character: str) -> str:
        if self._follows_label and (character.isspace() or character == self._last):
            self._last = "\n" if character.isspace() else character
            return ""  # The rest of a label such as `**Odo:** `.
        self._follows_label = False
        if character == "]" and self._is_in_brackets:
            self._is_in_brackets = False
            return ""
        closes_sentence = self._held == "" and self._last != "\n" and character in _CLOSERS
        if closes_sentence:
            return self._spoken(character)
        if self._held is not None and character in _COLONS and self._take_label(self._held):
            return ""
        self._last = character
        if self._held is not None:
            if self._could_be_label(self._held + character):
                self._held += character
                return ""
            character = self._release() + character
        self._held = "" if character[-1] in _SENTENCE_ENDS else None
        return self._spoken(character)

    def _could_be_label(self, text: str) -> bool:
        start = _bare(text)
        if len(text) > _LONGEST_LABEL or (start and text.endswith("\n")):
            return False
        return any(f"{name} says".startswith(start) for name in self._labels)

    def _take_label(self, text: str) -> bool:
        is_own = self._labels.get(_bare(text).removesuffix(" says"))
        if is_own is None:
            return False
        self.has_ended = self._has_spoken and not is_own
        self._is_own, self._follows_label = is_own, True
        self._is_in_brackets = text.count("[") > text.count("]")
        self._last = "*" if text.strip().startswith("*") and not text.endswith("*") else "\n"
        self._held = " " if self._has_spoken else ""
        return True

    def _release(self) -> str:
        held, self._held = self._held or "", None
        return self._spoken(held)

    def _spoken(self, text: str) -> str:
        if not self._is_own:
            return ""
        self._has_spoken = self._has_spoken or bool(text.strip())
        return text


@lru_cache(maxsize=64)  # The same company usually talks for many turns.
def _labels_of(own_names: tuple[str, ...], other_names: tuple[str, ...]) -> Mapping[str, bool]:
    """Says for each label whether it is the speaker's own."""
    names = {_bare(name): False for name in other_names}
    names |= {_bare(name): True for name in own_names}
    # A model shortens "Hulda Ironhand" to "Hulda", and "Old Tom" to "Tom".
    labels = {word: is_own for name, is_own in names.items() for word in name.split()} | names
    labels.pop("", None)
    return labels


def _bare(label: str) -> str:
    return folded(_DECORATION.sub("", label))
