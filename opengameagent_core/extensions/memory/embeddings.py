"""Finds memories by their meaning, with fastembed."""

import asyncio
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

from opengameagent_core import ConfigurationError
from opengameagent_core.extensions.memory.records import MemoryQuery, MemoryRecord

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MINIMUM_SIMILARITY = 0.25
BATCH = 16
CATCH_UP_SECONDS = 1.0

Vector = Any
"""A numpy array of length one. numpy comes with the extra, so it is imported only in use."""


class Embeddings:
    """`model` is one that fastembed lists. It is downloaded when the runtime opens, unless
    `folder` holds its files. Memories less similar than `minimum_similarity` do not match."""

    def __init__(
        self,
        model: str = DEFAULT_MODEL,
        *,
        folder: str | Path | None = None,
        minimum_similarity: float = MINIMUM_SIMILARITY,
    ) -> None:
        if not find_spec("fastembed"):
            raise ConfigurationError("Embeddings need: pip install 'opengameagent[embeddings]'")
        self.minimum_similarity = minimum_similarity
        self._name = model
        self._folder = str(folder) if folder else None
        self._model: Any = None
        self._threads: ThreadPoolExecutor | None = None
        self._backlogs: set[asyncio.Task[None]] = set()
        # One backlog at a time, which leaves the other thread free for queries.
        self._backlog_turn = asyncio.Lock()

    async def open(self) -> None:
        self._model = self._model or await asyncio.to_thread(self._load)
        self._threads = self._threads or ThreadPoolExecutor(2, "embeddings")

    async def aclose(self) -> None:
        for task in self._backlogs:
            task.cancel()
        await asyncio.gather(*self._backlogs, return_exceptions=True)
        if self._threads:
            self._threads.shutdown(wait=False, cancel_futures=True)
            self._threads = None

    def _load(self) -> Any:
        from fastembed import TextEmbedding

        try:
            return TextEmbedding(self._name, specific_model_path=self._folder)
        except Exception as error:
            message = f"The embedding model {self._name} could not be loaded: {error}"
            raise ConfigurationError(message) from None

    def catch_up(self, index: "VectorIndex") -> asyncio.Task[None]:
        task = asyncio.create_task(self._embed_backlog(index))
        self._backlogs.add(task)
        task.add_done_callback(self._backlogs.discard)
        return task

    async def nearest(self, text: str, vectors: Sequence[Vector]) -> list[int]:
        """The places of the vectors that are similar enough, the nearest first."""
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._threads, self._nearest, text, vectors)

    async def _embed_backlog(self, index: "VectorIndex") -> None:
        loop = asyncio.get_running_loop()
        while batch := list(islice(reversed(index.backlog.values()), BATCH)):
            texts = [memory.text for memory in batch]
            async with self._backlog_turn:
                vectors = await loop.run_in_executor(self._threads, self._embed, texts)
            for memory, vector in zip(batch, vectors, strict=True):
                index.keep(memory, vector)

    def _embed(self, texts: list[str]) -> list[Vector]:
        return [_unit(vector) for vector in self._model.passage_embed(texts)]

    def _nearest(self, text: str, vectors: Sequence[Vector]) -> list[int]:
        import numpy

        (asked,) = self._model.query_embed(text)
        similarity = numpy.array(vectors) @ _unit(asked)
        near = numpy.flatnonzero(similarity >= self.minimum_similarity)
        return list(near[numpy.argsort(-similarity[near], kind="stable")].tolist())


class VectorIndex:
    """One actor's vectors. They are never stored, so a freshly loaded actor has a backlog."""

    def __init__(self, embeddings: Embeddings, memories: Iterable[MemoryRecord]) -> None:
        self.backlog = {memory.memory_id: memory for memory in memories}
        self._embeddings = embeddings
        self._memories: dict[str, MemoryRecord] = {}
        self._vectors: dict[str, Vector] = {}
        self._catching_up: asyncio.Task[None] | None = None

    def add(self, memory: MemoryRecord) -> None:
        self.backlog[memory.memory_id] = memory

    def remove(self, memory_id: str) -> None:
        for held in (self.backlog, self._memories, self._vectors):
            held.pop(memory_id, None)

    def keep(self, memory: MemoryRecord, vector: Vector) -> None:
        key = memory.memory_id
        if self.backlog.get(key) is memory:  # It may have been removed meanwhile.
            self._memories[key], self._vectors[key] = self.backlog.pop(key), vector

    async def search(self, query: MemoryQuery, count: int) -> list[MemoryRecord]:
        await self._wait_for_backlog()
        memories, vectors = list(self._memories.values()), list(self._vectors.values())
        places = await self._embeddings.nearest(query.text, vectors) if vectors else []
        return list(islice(filter(query.admits, map(memories.__getitem__, places)), count))

    async def _wait_for_backlog(self) -> None:
        """Only the search that starts the work waits for it, and not for long."""
        if self.backlog and (self._catching_up is None or self._catching_up.done()):
            self._catching_up = task = self._embeddings.catch_up(self)
            if (await asyncio.wait([task], timeout=CATCH_UP_SECONDS))[0]:
                task.result()


def _unit(vector: Vector) -> Vector:
    return (vector / ((vector @ vector) ** 0.5 or 1)).astype("float32")
