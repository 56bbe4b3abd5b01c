"""One actor's memories, and the indexes that follow them."""

import asyncio
import hashlib
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence

import msgspec
from msgspec.structs import replace

from opengameagent_core import Conflict, InvalidInput, Json, Run, State, ToolError
from opengameagent_core.extensions.memory.embeddings import Embeddings, VectorIndex
from opengameagent_core.extensions.memory.lexical import LexicalIndex
from opengameagent_core.extensions.memory.records import MEMORIES, MemoryQuery, MemoryRecord

MAX_MEMORIES = 20_000
_RANK_CONSTANT = 60
_BYTES_PER_VECTOR = 2048  # The default model's 384 floats, and what holds them.


class Index:
    def __init__(self, stored: Mapping[str, Json], embeddings: Embeddings | None) -> None:
        reading = MEMORIES.read(stored, list(stored)[-MAX_MEMORIES:])
        self.size = len(stored)
        self.damage = reading.damage
        if self.size > MAX_MEMORIES:
            self.damage = f"The stored memories are damaged: there are over {MAX_MEMORIES:,}."
        self._lexical = LexicalIndex()
        for memory in reading.intact:
            self._lexical.add(memory)
        self._vectors = VectorIndex(embeddings, reading.intact) if embeddings else None

    def __sizeof__(self) -> int:
        """An estimate, which the runtime counts against its cache."""
        vectors = _BYTES_PER_VECTOR * self.size if self._vectors else 0
        return sys.getsizeof(self._lexical) + vectors

    @classmethod
    async def of(cls, state: State, embeddings: Embeddings | None) -> "Index":
        async with state.derived.setdefault("building", asyncio.Lock()):
            if not (index := cls.if_built(state)):
                stored = dict(state)
                index = await asyncio.to_thread(cls, stored, embeddings) if stored else None
                state.derived["index"] = index = index or cls({}, embeddings)
            return index

    @staticmethod
    def if_built(state: State) -> "Index | None":
        index: Index | None = state.derived.get("index")
        return index if index and index.size == len(state) else None

    @property
    def is_worn(self) -> bool:
        """Whether a removal should build it anew: to free slots, or to see if damage is gone."""
        return self.damage is not None or self._lexical.slots_used > 2 * self.size + 1000

    def add(self, memory: MemoryRecord) -> None:
        self.size += 1
        self._lexical.add(memory)
        if self._vectors:
            self._vectors.add(memory)

    def remove(self, memory_id: str) -> None:
        self.size -= 1
        self._lexical.remove(memory_id)
        if self._vectors:
            self._vectors.remove(memory_id)

    async def search(self, run: Run, query: MemoryQuery, count: int) -> list[MemoryRecord]:
        by_words = self._lexical.search(query, count)
        if self._vectors and query.text.strip():
            try:
                return _merged(by_words, await self._vectors.search(query, count))[:count]
            except Exception as error:
                run.subscriber_failed("The search by meaning", error)
        return by_words


def remember(state: State, memory: MemoryRecord) -> MemoryRecord:
    """Returns the memory as it is stored. Storing the same one again changes nothing."""
    memory = MEMORIES.checked(memory)
    if memory.expires_at_tick is not None and memory.expires_at_tick <= memory.tick:
        raise InvalidInput(f"expiresAtTick must be after the memory's tick, {memory.tick}.")
    if memory.memory_id in state:
        return _same_as_stored(state, memory)
    if len(state) >= MAX_MEMORIES:
        raise Conflict(f"The memory is full, at {MAX_MEMORIES:,} entries.", code="memory_full")
    index = Index.if_built(state)
    state[memory.memory_id] = msgspec.to_builtins(memory)
    if index:
        index.add(MEMORIES.checked(memory))  # A copy, since the caller may change its own.
    return memory


def forget(state: State, memory_id: str) -> bool:
    if memory_id not in state:
        return False
    index = Index.if_built(state)
    del state[memory_id]
    if index and not index.is_worn:
        index.remove(memory_id)
    else:
        state.derived.pop("index", None)
    return True


def id_from(*identity: Json) -> str:
    return hashlib.sha256(msgspec.json.encode(identity, order="sorted")).hexdigest()[:16]


def _same_as_stored(state: State, memory: MemoryRecord) -> MemoryRecord:
    try:
        stored = MEMORIES.get(state, memory.memory_id)
    except ToolError as error:
        raise Conflict(str(error), code="state_damaged") from None
    if stored and stored.tick <= memory.tick and stored == replace(memory, tick=stored.tick):
        return stored
    raise Conflict("Another memory has this ID, and a memory never changes.")


def _merged(*rankings: Sequence[MemoryRecord]) -> list[MemoryRecord]:
    """By reciprocal rank."""
    scores: defaultdict[str, float] = defaultdict(float)
    for ranking in rankings:
        for place, memory in enumerate(ranking, 1):
            scores[memory.memory_id] += 1 / (_RANK_CONSTANT + place)
    memories = {memory.memory_id: memory for ranking in rankings for memory in ranking}
    return sorted(memories.values(), key=lambda memory: -scores[memory.memory_id])
