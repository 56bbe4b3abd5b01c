"""Finds memories by their words: importance plus BM25."""

import math
import sys
from collections import Counter, defaultdict
from itertools import islice
from typing import NamedTuple

from opengameagent_core.extensions.memory.records import MemoryQuery, MemoryRecord
from opengameagent_core.extensions.memory.tally import Slots, Tally
from opengameagent_core.extensions.memory.terms import terms_of

K1, B = 1.2, 0.75
MAX_QUERY_TERMS = 32
SHORTLIST = 128
_STEPS = 8
"""A rough score counts in eighths of a point."""
# Measured with tracemalloc, on memories of 12 and of 100 words.
_BYTES_PER_SLOT, _BYTES_PER_TERM = 1000, 50


class _Entry(NamedTuple):
    memory: MemoryRecord
    counts: Counter[str]
    length: int


class LexicalIndex:
    """A rough score over all memories picks a shortlist, and only that is scored in full. So a
    search takes about as long among many memories as among few, common words or not."""

    def __init__(self) -> None:
        self.slots_used = 0
        self._entries: dict[int, _Entry] = {}
        self._slot_of: dict[str, int] = {}
        self._alive = 0
        self._with_term: defaultdict[str, Slots] = defaultdict(Slots)
        self._with_importance: defaultdict[int, Slots] = defaultdict(Slots)
        self._total_length = 0

    def __sizeof__(self) -> int:
        return _BYTES_PER_SLOT * self.slots_used + _BYTES_PER_TERM * self._total_length

    def add(self, memory: MemoryRecord) -> None:
        slot, terms = self.slots_used, terms_of(memory.text)
        self.slots_used += 1
        self._entries[slot] = entry = _Entry(memory, Counter(map(sys.intern, terms)), len(terms))
        self._slot_of[memory.memory_id] = slot
        self._alive |= 1 << slot
        self._total_length += entry.length
        self._with_importance[round(memory.importance * _STEPS)].add(slot)
        for term in entry.counts:
            self._with_term[term].add(slot)

    def remove(self, memory_id: str) -> None:
        slot = self._slot_of.pop(memory_id)
        self._alive ^= 1 << slot
        self._total_length -= self._entries.pop(slot).length

    def search(self, query: MemoryQuery, count: int) -> list[MemoryRecord]:
        """The best first. With text in the query, only memories that share a term with it."""
        tally, weights = Tally(), {}
        matching = 0 if query.text.strip() else self._alive
        for term, holders in self._rarest_terms(query.text):
            weights[term] = self._rarity(holders.bit_count())
            tally.add(round(weights[term] * _STEPS), holders)
            matching |= holders
        for steps, slots in self._with_importance.items():
            tally.add(steps, slots.mask)
        entries = map(self._entries.__getitem__, tally.highest_first(matching))
        admitted = (entry for entry in entries if query.admits(entry.memory))
        shortlist = sorted(
            islice(admitted, max(SHORTLIST, count)),
            key=lambda e: (-self._score(e, weights), -e.memory.tick, e.memory.memory_id),
        )
        return [entry.memory for entry in shortlist[:count]]

    def _rarest_terms(self, text: str) -> list[tuple[str, int]]:
        known = (term for term in dict.fromkeys(terms_of(text)) if term in self._with_term)
        masks = ((term, self._with_term[term].mask & self._alive) for term in known)
        held = sorted((pair for pair in masks if pair[1]), key=lambda pair: pair[1].bit_count())
        return held[:MAX_QUERY_TERMS]

    def _rarity(self, holders: int) -> float:
        return math.log(1 + (len(self._entries) - holders + 0.5) / (holders + 0.5))

    def _score(self, entry: _Entry, weights: dict[str, float]) -> float:
        score = entry.memory.importance
        if weights:
            damping = K1 * (1 - B + B * entry.length * len(self._entries) / self._total_length)
            for term, weight in weights.items():
                if count := entry.counts.get(term):
                    score += weight * count * (K1 + 1) / (count + damping)
        return score
