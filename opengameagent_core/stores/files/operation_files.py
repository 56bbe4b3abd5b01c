"""The files in which the journal keeps its operations, one name for each.

Making and syncing a file costs far more than giving it one more name. So finished operations of
one session that are written together share a file, to which each has a hard link.
"""

from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

import msgspec

from opengameagent_core.domain.data import Data
from opengameagent_core.domain.errors import StoreDamaged
from opengameagent_core.domain.operations import Operation, OperationState
from opengameagent_core.stores.files.names import digest, shard
from opengameagent_core.stores.files.records import Records
from opengameagent_core.stores.files.volume import Volume
from opengameagent_core.stores.files.workers import Workers

FINISHED = ("completed", "cancelled")

# A little under one disk block, so a backup that copies each name takes no more room for it.
_SHARED_BYTES = 4000


class Entry(Data, frozen=True):
    operation: Operation
    written_ns: int


_decode = msgspec.json.Decoder(Entry).decode


class EncodedEntry(NamedTuple):
    """An entry as JSON, with the fields that are looked at too often to decode it each time."""

    data: bytes
    state: OperationState
    lock: str | None

    @classmethod
    def of(cls, data: bytes) -> "EncodedEntry":
        """Raises `msgspec.DecodeError` unless `data` can be read back."""
        operation = _decode(data).operation
        return cls(data, operation.state, operation.lock)

    def decoded(self) -> Entry:
        return _decode(self.data)


def name_for(session_id: str, operation_id: str) -> str:
    return f"{digest(session_id)}-{digest(operation_id)}"


def name_of(operation: Operation) -> str:
    return name_for(operation.action.session_id, operation.action.operation_id)


class OperationFiles:
    def __init__(self, volume: Volume, workers: Workers, root: str) -> None:
        self._root = root
        self._records = Records[Entry | list[Entry]](
            volume, workers, Entry | list[Entry], "operation"
        )

    async def fetch(self, name: str) -> Entry | None:
        record = await self._records.fetch(self._path(name))
        return _own_entry(name, record[0]) if record else None

    def read(self, name: str) -> Entry | None:
        label = self._records.label(self._path(name))
        return None if label is None else _own_entry(name, label)

    def write(self, entry: Entry) -> None:
        self._records.write(self._path(name_of(entry.operation)), entry)

    def write_all(self, entries: Mapping[str, EncodedEntry]) -> None:
        """An entry gets an unshared file if it is open, has one already, or cannot be linked."""
        labels = {self._path(name): msgspec.Raw(entry.data) for name, entry in entries.items()}
        groups = [tuple(map(self._path, names)) for names in _groups(entries) if len(names) > 1]
        linked = self._records.add_shared({paths: [labels[p] for p in paths] for paths in groups})
        self._records.write_all({path: labels[path] for path in labels if path not in linked})

    def _path(self, name: str) -> str:
        return f"{shard(self._root, name)}/{name}"


def _groups(entries: Mapping[str, EncodedEntry]) -> Iterator[list[str]]:
    """Groups the finished entries. Sessions are never mixed, so a deletion leaves no words."""
    finished = sorted(name for name, entry in entries.items() if entry.state in FINISHED)
    for _, names in groupby(finished, lambda name: name[:32]):
        group, size = list[str](), 0
        for name in names:
            if size + len(entries[name].data) > _SHARED_BYTES:
                yield group
                group, size = [], 0
            group.append(name)
            size += len(entries[name].data)
        yield group


def _own_entry(name: str, label: Entry | list[Entry]) -> Entry:
    for entry in label if isinstance(label, list) else [label]:
        if name_of(entry.operation) == name:
            return entry
    raise StoreDamaged(
        f"The file {name} holds other operations than its own. That happens when a backup is "
        "copied over existing files. Remove the files first, and then put the backup back."
    )
