"""A file that is replaced whole: a checksummed line that labels it, then its value."""

import os
from collections.abc import Mapping
from types import UnionType
from typing import BinaryIO, Generic, TypeVar
from zlib import crc32

import msgspec

from opengameagent_core.domain.errors import StoreDamaged
from opengameagent_core.stores.files.known_files import KnownFiles
from opengameagent_core.stores.files.volume import Volume
from opengameagent_core.stores.files.workers import Workers

Label = TypeVar("Label")

_REMEMBERED = 4096
_LARGEST_KNOWN_BYTES = 2048


class Records(Generic[Label]):
    """Reads and writes checksummed files. A write needs the file's latch, and a read does not."""

    def __init__(
        self, volume: Volume, workers: Workers, label: type[Label] | UnionType, noun: str
    ) -> None:
        self._volume = volume
        self._workers = workers
        self._labels: msgspec.json.Decoder[Label] = msgspec.json.Decoder(label)
        self._noun = noun
        self._durable: dict[str, bytes] = {}
        self._known = KnownFiles(volume, if_absent=b"")

    def write(self, path: str, label: Label, value: bytes = b"") -> None:
        line = _line(label, value)
        self._volume.make_folder(os.path.dirname(path))
        self._known.forget(path)
        self._volume.replace(path, content := line + value)
        self._remember(path, line)
        if len(content) <= _LARGEST_KNOWN_BYTES:
            self._known.remember(path, content)

    def write_all(self, labels: Mapping[str, msgspec.Raw]) -> None:
        """Writes files that have no value, by their paths."""
        for path in labels:
            self._volume.make_folder(os.path.dirname(path))
            self._known.forget(path)
        self._volume.replace_all({path: _line(label) for path, label in labels.items()})

    def add_shared(self, labels: Mapping[tuple[str, ...], list[msgspec.Raw]]) -> set[str]:
        """Adds files that have several paths in one folder, as `Volume.add_linked` does."""
        for paths in labels:
            self._volume.make_folder(os.path.dirname(paths[0]))
        return self._volume.add_linked({paths: _line(label) for paths, label in labels.items()})

    async def fetch(self, path: str) -> tuple[Label, bytes] | None:
        """Reads from the event loop. That takes a thread only if the content is not known."""
        content = self._known.recall(path) if self._workers.started else None
        if content is None:
            return await self._workers.run(self.read, path)
        line, _, value = content.partition(b"\n")
        return (self._labels.decode(line[18:]), value) if line else None

    def read(self, path: str) -> tuple[Label, bytes] | None:
        if (file := _open(path)) is None:
            return None
        with file:
            line, value = file.readline(), file.read()
        label = self._decode(path, line)
        if line[9:17] != b"%08x" % crc32(value):
            raise self._damaged(path)
        self._make_durable(path, line)
        return label, value

    def label(self, path: str, *, durable: bool = True) -> Label | None:
        if (content := self._known.recall(path)) is not None:
            return self._labels.decode(content.partition(b"\n")[0][18:]) if content else None
        if (file := _open(path)) is None:
            return None
        with file:
            line = file.readline()
        label = self._decode(path, line)
        if durable:
            self._make_durable(path, line)
        return label

    def _decode(self, path: str, line: bytes) -> Label:
        if line[:9] != b"%08x " % crc32(line[9:]) or not line.endswith(b"\n"):
            raise self._damaged(path)
        return self._labels.decode(line[18:])

    def _make_durable(self, path: str, line: bytes) -> None:
        # Its writer may be between the rename and the folder's sync, or may have died there.
        if self._durable.get(path) != line[:17]:
            self._volume.sync_folder(os.path.dirname(path))
            self._remember(path, line)

    def _remember(self, path: str, line: bytes) -> None:
        if len(self._durable) >= _REMEMBERED:
            self._durable.clear()
        self._durable[path] = line[:17]

    def _damaged(self, path: str) -> StoreDamaged:
        return StoreDamaged(f"The {self._noun} in {os.path.basename(path)} fails its checksum.")


def _line(label: object, value: bytes = b"") -> bytes:
    rest = b"%08x %b\n" % (crc32(value), msgspec.json.encode(label))
    return b"%08x %b" % (crc32(rest), rest)


def _open(path: str) -> BinaryIO | None:
    try:
        return open(path, "rb", buffering=4096)
    except FileNotFoundError:
        return None
