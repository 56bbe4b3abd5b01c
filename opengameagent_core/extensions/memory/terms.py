"""Cuts text in any script into search terms."""

import re
import unicodedata
from itertools import pairwise

# Scripts that put no space between words, or (Hangul) none before a particle.
_UNSPACED = re.compile(
    "(["
    "\u0e00-\u109f"  # Thai, Lao, Tibetan, Myanmar
    "\u1780-\u17ff"  # Khmer
    "\u3005\u3040-\u30ff"  # Kana
    "\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"  # Han
    "\uac00-\ud7af"  # Hangul
    "]+)"
)


def terms_of(text: str) -> list[str]:
    """Words without their case or, in a script without spaces, each one and two characters."""
    text = unicodedata.normalize("NFKC", text).casefold()
    # Not \w, which would cut a Hindi or Arabic word at each of its vowel marks.
    breaks = {ord(c): " " for c in set(text) if unicodedata.category(c)[0] not in "LMN"}
    pieces = _UNSPACED.split(text.translate(breaks))
    terms = " ".join(pieces[::2]).split()
    for run in pieces[1::2]:
        terms += [*run, *map("".join, pairwise(run))]
    return terms
