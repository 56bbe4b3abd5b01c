"""Each session's world log, which is stored like the log of one more actor.

Checkpoints, forks, archives, migration and deletion therefore carry it with no code of their own.
Its messages are the session's observations, and its state holds the flags and a few tables.
"""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from opengameagent_core.domain.data import Json
from opengameagent_core.domain.errors import GameAgentError, NotFound
from opengameagent_core.domain.group_commit import GroupCommit, Pending
from opengameagent_core.domain.inputs import WORLD_ACTOR_ID, ActorKey
from opengameagent_core.domain.lru import LruCache
from opengameagent_core.domain.messages import Message
from opengameagent_core.loop.run import Run
from opengameagent_core.runtime.actors.actor import Actor
from opengameagent_core.runtime.actors.cache import Actors
from opengameagent_core.runtime.actors.sessions import in_epoch, reading
from opengameagent_core.runtime.background import Background
from opengameagent_core.stores.protocols import Stores, Tip

T = TypeVar("T")

FLAGS = "flags"


class WorldView:
    """A session's world log as it stood when it was read."""

    def __init__(self, stores: Stores, actor: Actor | None) -> None:
        self._stores = stores
        self._actor = actor
        self.tip = actor.tip if actor else Tip()
        self.epoch = actor.head.epoch if actor else 0
        # These are copies, since a writer may go on to change the actor before that is durable.
        self.flags = frozenset(self.table(FLAGS))
        self.event_count = actor.mind.message_count if actor else 0
        self._newest = tuple(actor.mind.window) if actor else ()

    def table(self, name: str) -> Mapping[str, Json]:
        """One table of the state. It may show a change that is just being written."""
        return self._actor.mind.state.get(name, {}) if self._actor else {}

    def derived(self, name: str) -> dict[str, Any]:
        """Room for an index of a table. It is dropped whenever the log is loaded anew."""
        return self._actor.derived.setdefault(name, {}) if self._actor else {}

    async def events(self, start: int, count: int) -> list[Message]:
        """Returns up to `count` observations from position `start`. The newest are in memory."""
        count = min(count, self.event_count - start)
        if self._actor is None or count <= 0:
            return []
        offset = start - (self.event_count - len(self._newest))
        if offset >= 0:
            return list(self._newest[offset : offset + count])
        async with reading(self._stores, self._actor.key.session_id, self.epoch):
            return await self._actor.messages(start, count)


@dataclass(slots=True)
class _Change:
    apply: Callable[[Actor], Any]
    epoch: int | None


class WorldLogs:
    """Reads and writes world logs. A reader never waits for a writer."""

    def __init__(
        self, stores: Stores, actors: Actors, background: Background, cache_bytes: int
    ) -> None:
        self._stores = stores
        self._actors = actors
        self._empty = WorldView(stores, None)
        self._views: LruCache[str, WorldView] = LruCache(cache_bytes)
        self._seen_by: WeakKeyDictionary[Run, tuple[int, WorldView]] = WeakKeyDictionary()
        self._groups = GroupCommit(self._write, background.spawn)

    async def read(self, session_id: str, epoch: int | None = None) -> WorldView:
        """Returns the stored world log. Raises `Fenced` if the session has left `epoch`."""
        key = ActorKey(session_id, WORLD_ACTOR_ID)
        tip = await self._stores.logs.tip(key)
        if not tip.revision:
            self._views.pop(session_id)
            return self._empty
        if view := self._views.get(session_id):
            present = (await self._stores.heads.read(session_id)).epoch if epoch is None else epoch
            if (view.tip, view.epoch) == (tip, present):
                return view
        try:
            actor = await self._actors.view(key)
        except NotFound:
            return self._empty
        if epoch is not None:
            in_epoch(actor.head, epoch)
        return self._keep(actor)

    async def read_for(self, run: Run) -> WorldView:
        """The world as a run sees it. It is read at most once in each turn."""
        turn = max(run.turn, 1)
        seen = self._seen_by.get(run)
        if seen is None or seen[0] != turn:
            seen = self._seen_by[run] = turn, await self.read(run.input.session_id, run.epoch)
        return seen[1]

    async def change(
        self, session_id: str, apply: Callable[[Actor], T], epoch: int | None = None
    ) -> T:
        """Calls `apply` with the world's actor, and returns its result once that is durable.

        Changes that arrive during a write share the next one, so `apply` must make its checks
        before it records anything. With `epoch`, it raises `Fenced` if the session has left it.
        """
        done: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._groups.add(session_id, _Change(apply, epoch), done)
        return await done

    async def _write(self, session_id: str, group: Sequence[Pending[_Change]]) -> None:
        key = ActorKey(session_id, WORLD_ACTOR_ID)
        try:
            async with self._actors.edit(key, bounded=False) as actor:
                awaited = [pending for pending in group if not pending.done.cancelled()]
                outcomes = [_outcome(pending.change, actor) for pending in awaited]
                await actor.commit()
                self._keep(actor)
                for pending, outcome in zip(awaited, outcomes, strict=True):
                    pending.settle(outcome)
        except Exception:
            self._views.pop(session_id)
            raise

    def _keep(self, actor: Actor) -> WorldView:
        view = WorldView(self._stores, actor)
        self._views.put(actor.key.session_id, view, actor.memory_bytes)
        return view


def _outcome(change: _Change, actor: Actor) -> object:
    try:
        if change.epoch is not None:
            in_epoch(actor.head, change.epoch)
        return change.apply(actor)
    except GameAgentError as error:
        return error
