"""Minds that travel: into another session, or out to an archive and back."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import AsyncExitStack

from msgspec.structs import replace

from opengameagent_core.domain.errors import Conflict, Fenced, NotFound, TooLarge
from opengameagent_core.domain.inputs import ActorKey, InlineImage, new_id
from opengameagent_core.domain.messages import Attachment
from opengameagent_core.domain.mind import SPAN_MESSAGES, Mind
from opengameagent_core.domain.records import MessageAdded, StateChanged
from opengameagent_core.domain.sessions import Mark, SessionHead
from opengameagent_core.runtime import archive_format, sessions
from opengameagent_core.runtime.actor import Actor
from opengameagent_core.runtime.actors import Actors
from opengameagent_core.runtime.admission import check_name
from opengameagent_core.runtime.archive_format import Contents, Portable
from opengameagent_core.runtime.attachments import Attachments
from opengameagent_core.runtime.commands import Command, Commands
from opengameagent_core.runtime.endings import finish_at_mark
from opengameagent_core.stores.folders import BLOBS
from opengameagent_core.stores.protocols import Folder, Stores, Tip


class Archives:
    def __init__(
        self, stores: Stores, actors: Actors, attachments: Attachments, commands: Commands
    ) -> None:
        self._stores = stores
        self._actors = actors
        self._attachments = attachments
        self._commands = commands
        # An archive is unpacked in memory, so they go through one at a time.
        self._one_at_a_time = asyncio.Semaphore(1)

    async def fork(self, session_id: str, checkpoint_id: str, new_session_id: str) -> str:
        """A new session that starts at the checkpoint, with no usage. Returns its generation."""
        check_name(new_session_id, "newSessionId")
        mark = await self._mark(session_id, checkpoint_id)

        async def copy(actor_id: str) -> list[Portable]:
            contents = Contents()
            await self._gather(ActorKey(session_id, actor_id), mark[actor_id], contents)
            await self._keep_files(new_session_id, contents)
            return list(map(archive_format.without_usage, contents.minds[actor_id]))

        return await self._install(new_session_id, mark, copy, must_be_new=True)

    async def export(self, session_id: str, checkpoint_id: str | None = None) -> bytes:
        """Every mind as it is now, or at a checkpoint, with its images and blobs."""
        mark, contents = await self._mark(session_id, checkpoint_id), Contents()
        if not mark and checkpoint_id is None:
            raise NotFound("Nothing is stored for this session.", code="session_not_found")
        async with self._one_at_a_time:
            for actor_id, revision in mark.items():
                await self._gather(ActorKey(session_id, actor_id), revision, contents)
                files = [*contents.attachments.values(), *contents.blobs.values()]
                if sum(map(len, files)) > archive_format.MAX_UNPACKED_BYTES:
                    raise TooLarge("The session's images and blobs do not fit in an archive.")
            return await asyncio.to_thread(archive_format.pack, contents)

    async def import_(self, session_id: str, archive: bytes) -> str:
        """Like a restore, to the archive's minds: the session's usage and checkpoints stay.

        Returns the new generation.
        """
        check_name(session_id, "sessionId")
        async with self._one_at_a_time:
            contents = await asyncio.to_thread(archive_format.unpack, archive)
            await self._check_images(contents)
            await self._keep_files(session_id, contents)

            async def take(actor_id: str) -> list[Portable]:
                return contents.minds.pop(actor_id)

            return await self._install(session_id, list(contents.minds), take, must_be_new=False)

    async def _mark(self, session_id: str, checkpoint_id: str | None) -> Mark:
        head = await self._stores.heads.read(session_id)
        if checkpoint_id is None:
            return await sessions.present_mark(self._stores, session_id, head)
        mark_id = sessions.find_checkpoint(head, checkpoint_id).mark_id
        return await sessions.read_mark(self._stores, session_id, mark_id)

    async def _gather(self, key: ActorKey, revision: int, contents: Contents) -> None:
        actor = await Actor.load(self._stores, key, Tip(revision), SessionHead())
        kept = contents.minds[key.actor_id] = []
        async for span in actor.timeline():
            kept += (r for r in span if isinstance(r, Portable) and not isinstance(r, StateChanged))
        # Only the present values, so that what was removed does not travel.
        for name, values in actor.mind.state.items():
            kept += (StateChanged(name, key, value) for key, value in values.items())
        for attachment_id in actor.mind.attachments.keys() - contents.attachments.keys():
            contents.attachments[attachment_id] = await self._attachments.data_of(attachment_id)
        for blob_id in actor.mind.blobs - contents.blobs.keys():
            contents.blobs[blob_id] = await actor.read_blob(blob_id) or b""

    async def _check_images(self, contents: Contents) -> None:
        added = (r for mind in contents.minds.values() for r in mind if isinstance(r, MessageAdded))
        stated: set[Attachment] = {
            replace(image, name=None) for record in added for image in record.message.attachments
        }
        for image in stated:
            upload = InlineImage(contents.attachments[image.attachment_id], image.media_type)
            if await self._attachments.describe(upload) != image:
                raise archive_format.damaged("an image is not what its message says")

    async def _keep_files(self, session_id: str, contents: Contents) -> None:
        for attachment_id, data in contents.attachments.items():
            await self._attachments.keep(session_id, attachment_id, data)
        for blob_id, data in contents.blobs.items():
            await self._stores.documents.put(Folder(BLOBS, session_id), blob_id, data)

    async def _install(
        self,
        session_id: str,
        actor_ids: Iterable[str],
        records_of: Callable[[str], Awaitable[list[Portable]]],
        *,
        must_be_new: bool,
    ) -> str:
        """Stages each mind in its actor's log, where it counts for nothing until one write to
        the head makes all of them the present."""
        stores = self._stores
        async with AsyncExitStack() as held:
            held.push_async_callback((await stores.leases.acquire(f"install:{session_id}")).release)
            seen = await stores.heads.read(session_id)
            present = await sessions.present_mark(stores, session_id, seen)
            if must_be_new and (present or seen.checkpoints):
                raise Conflict("A session with that ID already exists.", code="session_exists")
            keys = [ActorKey(session_id, actor_id) for actor_id in actor_ids]
            for key in keys:
                await self._commands.send(key, Command(kind="abort"))
            actors = [await held.enter_async_context(self._actors.edit(key)) for key in keys]
            await self._pin(session_id, seen, actors)
            for actor in actors:
                await _stage(actor, await records_of(actor.key.actor_id))
            mark = {actor.key.actor_id: actor.tip.revision for actor in actors}
            mark_id, generation = await sessions.write_mark(stores, session_id, mark), new_id()
            head = await stores.heads.update(
                session_id, lambda head: sessions.restored(_same(head, seen), mark_id, generation)
            )
        await sessions.announce(stores, session_id, head)
        return generation

    async def _pin(self, session_id: str, seen: SessionHead, actors: list[Actor]) -> None:
        """Staging hides an actor's tip, so the head must first know where the actor stands."""
        if standing := {a.key.actor_id: a.tip.revision for a in actors if a.tip.revision}:
            mark = await sessions.read_mark(self._stores, session_id, seen.restored_mark_id)
            mark_id = await sessions.write_mark(self._stores, session_id, mark | standing)
            await self._stores.heads.update(
                session_id, lambda head: replace(_same(head, seen), restored_mark_id=mark_id)
            )


async def _stage(actor: Actor, records: list[Portable]) -> None:
    try:
        actor.rewind_to(Mind())
        for record in records:
            actor.record(record)
            if len(actor.pending) >= 2 * SPAN_MESSAGES:
                await actor.commit(staged=True)
        finish_at_mark(actor)
        await actor.commit(staged=True)
    finally:
        actor.mind = Mind()  # All the actors stay held until the end; their minds need not.


def _same(head: SessionHead, seen: SessionHead) -> SessionHead:
    if head.epoch != seen.epoch:
        raise Fenced("The session was restored or deleted in the meantime.")
    return head
