"""Session heads, one file each, beside the session's logs."""

from collections.abc import Callable

import msgspec

from opengameagent_core.domain.data import Data
from opengameagent_core.domain.errors import Fenced
from opengameagent_core.domain.sessions import SessionHead
from opengameagent_core.stores.files.known_files import KnownFiles
from opengameagent_core.stores.files.latches import Latches
from opengameagent_core.stores.files.names import digest, shard
from opengameagent_core.stores.files.records import Records
from opengameagent_core.stores.files.volume import Volume
from opengameagent_core.stores.files.workers import Workers


class HeadLabel(Data, frozen=True):
    epoch: int
    """Repeated here, so that a fence need not read the checkpoints."""
    session_id: str | None = None
    """None once the session is deleted."""


class FileHeads:
    """Keeps each head in step with the writes that check its epoch.

    An update holds all of the session's latches. A write holds one of them from its check of the
    epoch until its sync. So the epoch never changes in the middle of such a write. The journal's
    log takes no latch, and is fenced by `on_new_epoch`, which is called after the head is written
    and its latches are free, but before that is acknowledged.
    """

    def __init__(self, volume: Volume, workers: Workers, root: str, latches: Latches) -> None:
        self.root = root
        self.latches = latches
        self.on_new_epoch: Callable[[str], None] = lambda session: None
        self._workers = workers
        self._open_logs = volume.open_logs
        self._records = Records(volume, workers, HeadLabel, "session head")
        self._epochs = KnownFiles(volume, if_absent=0)

    async def read(self, session_id: str) -> SessionHead:
        return _head_in(await self._records.fetch(self._path(digest(session_id))))

    async def update(
        self, session_id: str, change: Callable[[SessionHead], SessionHead]
    ) -> SessionHead:
        return await self._workers.run(self._update, session_id, change)

    async def put(self, session_id: str, head: SessionHead) -> None:
        def job() -> None:
            try:
                with self.latches.whole(digest(session_id)):
                    self._write(session_id, head)
            finally:
                self.on_new_epoch(digest(session_id))

        await self._workers.run(job)

    async def fetch_epoch(self, session_id: str) -> int:
        """Reads the epoch from the event loop. That takes a thread only if it is not known."""
        session = digest(session_id)

        def job() -> int:
            with self.latches.item(session, session):
                return self.epoch(session)

        epoch = self.known_epoch(session)
        return await self._workers.run(job) if epoch is None else epoch

    def label(self, session: str) -> HeadLabel:
        return self._records.label(self._path(session)) or HeadLabel(0)

    def known_epoch(self, session: str) -> int | None:
        """Returns the epoch without reading the head, or None if it is not known."""
        return self._epochs.recall(self._path(session))

    def epoch(self, session: str) -> int:
        """Returns the epoch to a caller who holds one of the session's latches."""
        if (epoch := self.known_epoch(session)) is None:
            epoch = self.label(session).epoch
            self._epochs.remember(self._path(session), epoch)
        return epoch

    def require_epoch(self, session: str, epoch: int) -> None:
        if self.epoch(session) != epoch:
            raise Fenced("The session was restored or deleted.")

    def forget_id(self, session: str) -> None:
        if record := self._records.read(self._path(session)):
            label, head = record
            self._records.write(self._path(session), HeadLabel(label.epoch), head)

    def _update(self, session_id: str, change: Callable[[SessionHead], SessionHead]) -> SessionHead:
        session, is_new_epoch = digest(session_id), False
        try:
            with self.latches.whole(session):
                head = change(old := _head_in(self._records.read(self._path(session))))
                is_new_epoch = head.epoch != old.epoch
                self._write(session_id, head)
                return head
        finally:
            if is_new_epoch:
                self.on_new_epoch(session)

    def _write(self, session_id: str, head: SessionHead) -> None:
        path = self._path(digest(session_id))
        self._epochs.forget(path)
        self._open_logs.close(digest(session_id))
        self._records.write(path, HeadLabel(head.epoch, session_id), msgspec.json.encode(head))

    def _path(self, session: str) -> str:
        return f"{shard(self.root, session)}/{session}.head"


def _head_in(record: tuple[HeadLabel, bytes] | None) -> SessionHead:
    return msgspec.json.decode(record[1], type=SessionHead) if record else SessionHead()
