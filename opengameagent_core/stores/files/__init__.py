"""Stores in a folder, which the processes of one machine may share."""

import asyncio
import os
from collections.abc import Callable
from os import PathLike
from typing import TypeVar

from opengameagent_core.stores.files.disk import Disk
from opengameagent_core.stores.files.documents import FileDocuments
from opengameagent_core.stores.files.exclusive import ExclusiveUse
from opengameagent_core.stores.files.heads import FileHeads
from opengameagent_core.stores.files.journal import FileJournal
from opengameagent_core.stores.files.journal_log import JournalLog
from opengameagent_core.stores.files.latches import FileLatch, Latches
from opengameagent_core.stores.files.lease_table import LeaseTable
from opengameagent_core.stores.files.leases import FileLeases
from opengameagent_core.stores.files.logged_journal import LoggedJournal
from opengameagent_core.stores.files.logs import FileLogs
from opengameagent_core.stores.files.names import TEMPORARY
from opengameagent_core.stores.files.processes import Processes
from opengameagent_core.stores.files.reserve import Reserve
from opengameagent_core.stores.files.signals import FileSignals
from opengameagent_core.stores.files.versions import check_version, stamp
from opengameagent_core.stores.files.volume import Volume
from opengameagent_core.stores.files.workers import Workers, unavailable
from opengameagent_core.stores.folders import APPROVALS, ATTACHMENTS
from opengameagent_core.stores.full_disk import using_reserve
from opengameagent_core.stores.protocols import Batch, Stores

__all__ = ["FileStores"]

T = TypeVar("T")


class FileStores(Stores):
    """`actions`, `attachments` and `approvals` default to folders of those names in `directory`.

    Processes that share one of the folders must share them all. `disk` is for injecting faults.
    """

    def __init__(
        self,
        directory: str | PathLike[str],
        *,
        actions: str | PathLike[str] | None = None,
        attachments: str | PathLike[str] | None = None,
        approvals: str | PathLike[str] | None = None,
        disk: Disk | None = None,
    ) -> None:
        root = _absolute(directory)
        actions_root = _absolute(actions or f"{root}/actions")
        apart = {
            ATTACHMENTS: _absolute(attachments or f"{root}/attachments"),
            APPROVALS: _absolute(approvals or f"{root}/approvals"),
        }
        self._roots = list(dict.fromkeys([root, actions_root, *apart.values()]))
        self._volume = volume = Volume(disk or Disk())
        self._workers = workers = Workers()
        self._opening = asyncio.Lock()

        # Latches are taken in this order: session or lease, conflict, processes.
        logs, live, latches = f"{root}/logs", f"{root}/live", f"{root}/live/latches"
        self._folders_latch = FileLatch(f"{latches}/folders")
        self._reserve = Reserve(f"{live}/reserve")
        self._processes = Processes(volume, live, FileLatch(f"{latches}/processes"))
        lease_files = LeaseTable(volume, f"{live}/leases", self._processes)
        for_leases, for_sessions, for_conflicts, for_documents = all_latches = [
            Latches(latches, kind) for kind in ("lease", "session", "conflict", "document")
        ]
        self.leases = self._leases = FileLeases(lease_files, workers, for_leases)
        self.signals = self._signals = FileSignals(volume.disk, self._processes)
        self.heads = heads = FileHeads(volume, workers, logs, for_sessions)
        self.logs = self._logs = FileLogs(volume, workers, heads, self._leases)
        journal = FileJournal(volume, workers, actions_root, heads, for_conflicts)
        log = JournalLog(volume, actions_root, journal)
        heads.on_new_epoch = log.outdate
        self.journal = LoggedJournal(workers, heads, journal, log)
        self._exclusive_use = ExclusiveUse(
            volume, live, logs, self._processes, lease_files, all_latches, self._reserve, log
        )
        self.documents = documents = FileDocuments(volume, workers, root, apart, for_documents)
        self._live_folders = [live, latches, f"{live}/leases", *self._processes.folders]
        self._top_folders = [heads.root, *journal.top_folders, *documents.top_folders]

    async def open(self) -> None:
        async with self._opening:  # A second caller must not go on before the folder may be used.
            if self._workers.started:
                return
            self._workers.start()
            try:
                await using_reserve(self, lambda: self._workers.run(self._set_up))
            except BaseException:
                await self.aclose()
                raise
            self._signals.start()

    async def check(self) -> None:
        await self._workers.run(self._try_writing)

    async def describe_tips(
        self, session_id: str, describe: Callable[[str, Batch], T]
    ) -> dict[str, T]:
        return await self._logs.describe_tips(session_id, describe)

    async def give_up_reserve(self) -> bool:
        return await self._workers.run(self._reserve.give_up_part)

    async def refill_reserve(self) -> None:
        await self._workers.run(self._reserve.refill)

    async def aclose(self) -> None:
        """Ends every lease that is still held."""
        await self._workers.stop(self._leave)
        self._leases.close()

    def _set_up(self) -> None:
        try:
            for root in self._roots:
                check_version(root)
            for root in self._roots:
                self._volume.make_root(root)
            for folder in [*self._live_folders, *self._top_folders]:
                self._volume.make_folder(folder)
            with self._folders_latch:
                for root in self._roots:
                    stamp(self._volume, root)
            self._processes.join()
            self._exclusive_use.begin()
            self._reserve.refill()
        except OSError as error:
            where = error.filename or self._roots[0]
            raise unavailable(
                f"Data cannot be kept in {where}: {error.strerror}.", error
            ) from error

    def _try_writing(self) -> None:
        with self._folders_latch:
            for root in self._roots:
                probe = f"{root}/probe{TEMPORARY}"
                try:
                    self._volume.write_synced({probe: bytes(4096)})
                finally:
                    self._volume.discard(probe)

    def _leave(self) -> None:
        self._signals.stop()
        self._exclusive_use.end()
        self._processes.leave()


def _absolute(path: str | PathLike[str]) -> str:
    return os.path.abspath(os.path.expanduser(path))
