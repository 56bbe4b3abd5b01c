"""A session's minds as one ZIP file. What is read from one is untrusted."""

import hashlib
import io
import zipfile
import zlib
from dataclasses import dataclass, field

import msgspec
import orjson
from msgspec.structs import replace

from opengameagent_core.domain import records
from opengameagent_core.domain.data import Data
from opengameagent_core.domain.errors import InvalidInput, StoreDamaged, TooLarge
from opengameagent_core.domain.json_values import MAX_DEPTH, is_too_deep
from opengameagent_core.domain.mind import Mind
from opengameagent_core.domain.usage import Usage
from opengameagent_core.runtime.admission import check_name

KIND = "opengameagent-session"
VERSION = 1
MAX_UNPACKED_BYTES = 128 * 2**20
MAX_RECORD_BYTES = 16 * 2**20
MAX_ACTORS = 10_000

Portable = (
    records.RunStarted
    | records.MessageAdded
    | records.ReceiptHeard
    | records.StateChanged
    | records.BlobKept
    | records.Summarized
    | records.RunFinished
)
"""What a mind is made of. Usage, and all that points at an open action, stay behind."""


@dataclass
class Contents:
    minds: dict[str, list[Portable]] = field(default_factory=dict)
    attachments: dict[str, bytes] = field(default_factory=dict)
    blobs: dict[str, bytes] = field(default_factory=dict)


class _Version(Data, frozen=True):
    kind: str
    version: int


class _Manifest(_Version, frozen=True):
    actors: list[str]
    """The n-th one's records are in `actors/<n>.jsonl`."""


def without_usage(record: Portable) -> Portable:
    if isinstance(record, records.MessageAdded) and record.message.usage:
        return records.MessageAdded(replace(record.message, usage=None))
    return replace(record, usage=Usage()) if isinstance(record, records.RunFinished) else record


def pack(contents: Contents) -> bytes:
    files = {"manifest.json": msgspec.json.encode(_Manifest(KIND, VERSION, list(contents.minds)))}
    for number, mind in enumerate(contents.minds.values()):
        files[f"actors/{number}.jsonl"] = msgspec.json.Encoder().encode_lines(mind)
    files |= {_attachment_file(name): data for name, data in contents.attachments.items()}
    files |= {f"blobs/{name}": data for name, data in contents.blobs.items()}
    _check_size(sum(map(len, files.values())), len(contents.minds))
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return packed.getvalue()


def unpack(packed: bytes) -> Contents:
    """Checks everything before it returns, so that nothing is imported by halves."""
    try:
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            return _contents(archive)
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        ValueError,
        OverflowError,
        RuntimeError,
        msgspec.MsgspecError,
        StoreDamaged,
    ) as error:
        raise damaged(str(error).rstrip(".")[:300]) from None


def damaged(cause: str) -> InvalidInput:
    return InvalidInput(f"The archive is damaged: {cause}.", code="archive_damaged")


def _contents(archive: zipfile.ZipFile) -> Contents:
    _check_size(sum(entry.file_size for entry in archive.infolist()), 0)
    actors = _manifest(_read(archive, "manifest.json")).actors
    _check_size(0, len(actors))
    contents = Contents()
    for number, actor_id in enumerate(actors):
        check_name(actor_id, "An actor's ID in the archive")
        mind, kept = Mind(), []
        for line in io.BytesIO(_read(archive, f"actors/{number}.jsonl")):
            kept.append(_record(line))
            mind.apply(kept[-1], 1)
        contents.minds[actor_id] = kept
        for name in mind.attachments.keys() - contents.attachments.keys():
            contents.attachments[name] = _read_by_digest(archive, _attachment_file(name))
        for name in mind.blobs - contents.blobs.keys():
            contents.blobs[name] = _read_by_digest(archive, f"blobs/{name}")
    return contents


def _manifest(data: bytes) -> _Manifest:
    stated = msgspec.json.decode(data, type=_Version)
    if stated.kind != KIND:
        raise damaged("it is not an archive of a session")
    if stated.version > VERSION:
        raise InvalidInput(
            f"The archive has format {stated.version}, and this release reads up to {VERSION}. "
            "Upgrade OpenGameAgent.",
            code="archive_too_new",
        )
    return msgspec.json.decode(data, type=_Manifest)


def _record(line: bytes) -> Portable:
    if len(line) > MAX_RECORD_BYTES:
        raise TooLarge(f"A record in the archive is over {MAX_RECORD_BYTES:,} bytes.")
    # Through orjson, so that it holds only numbers and text that every reply can carry.
    value = orjson.loads(line)
    if is_too_deep(value, MAX_DEPTH + 8):
        raise damaged("a record is nested too deeply")
    record: Portable = msgspec.convert(value, Portable)
    if isinstance(record, records.MessageAdded):
        message = record.message
        if message.tool_calls and message.role != "Assistant":
            raise damaged(f"a {message.role} message holds a tool call")
    return without_usage(record)


def _read(archive: zipfile.ZipFile, name: str) -> bytes:
    if name not in archive.NameToInfo:
        raise damaged(f"it lacks {name[:100]}")
    entry = archive.getinfo(name)
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise damaged(f"{name} is not compressed with Deflate")
    with archive.open(entry) as file:
        # Asking for the stated size bounds the work, whatever the data would unpack to.
        return file.read(entry.file_size + 1)


def _read_by_digest(archive: zipfile.ZipFile, name: str) -> bytes:
    data = _read(archive, name)
    if hashlib.sha256(data).hexdigest() != name.partition("/")[2]:
        raise damaged(f"{name[:100]} does not match its digest")
    return data


def _attachment_file(attachment_id: str) -> str:
    return f"attachments/{attachment_id.removeprefix('sha256:')}"


def _check_size(unpacked_bytes: int, actors: int) -> None:
    if unpacked_bytes > MAX_UNPACKED_BYTES or actors > MAX_ACTORS:
        raise TooLarge(
            f"An archive may hold {MAX_ACTORS:,} actors and {MAX_UNPACKED_BYTES:,} unpacked bytes."
        )
