"""Marks and generations: how a session's head bears on its actors."""

import msgspec
from msgspec.structs import replace

from opengameagent_core.domain.data import decode
from opengameagent_core.domain.errors import Conflict, NotFound, StoreDamaged
from opengameagent_core.domain.inputs import new_id
from opengameagent_core.domain.sessions import Checkpoint, Mark, SessionHead
from opengameagent_core.stores.folders import MARKS
from opengameagent_core.stores.protocols import Folder, Stores

# These keep the head small. A forgotten generation is still guarded by the journal.
KEPT_GENERATIONS = 1024


def session_topic(session_id: str) -> str:
    """Signalled with the new epoch after a restore, an import or a deletion."""
    return f"session:{session_id}"


async def announce(stores: Stores, session_id: str, head: SessionHead) -> None:
    await stores.signals.publish(session_topic(session_id), str(head.epoch))


def find_checkpoint(head: SessionHead, checkpoint_id: str) -> Checkpoint:
    if checkpoint_id not in head.checkpoints:
        raise NotFound("The session has no such checkpoint.", code="checkpoint_not_found")
    return head.checkpoints[checkpoint_id]


async def read_mark(stores: Stores, session_id: str, mark_id: str | None) -> Mark:
    if mark_id is None:
        return {}
    stored = await stores.documents.get(Folder(MARKS, session_id), mark_id)
    if stored is None:
        raise StoreDamaged(f"The checkpoint mark {mark_id} is missing.")
    return decode(stored, Mark, f"The checkpoint mark {mark_id}")


async def write_mark(stores: Stores, session_id: str, mark: Mark) -> str:
    mark_id = new_id()
    await stores.documents.put(Folder(MARKS, session_id), mark_id, msgspec.json.encode(mark))
    return mark_id


async def present_mark(stores: Stores, session_id: str, head: SessionHead) -> Mark:
    """Where each actor stands: at its tip, or at the restored mark if it has not written since."""
    restored = await read_mark(stores, session_id, head.restored_mark_id)
    tips = await stores.logs.tips(session_id)
    written = {
        a: tip.revision for a, tip in tips.items() if tip.revision and tip.epoch == head.epoch
    }
    return restored | written


def check_generation(head: SessionHead, generation_id: str) -> None:
    if generation_id in head.retired_generations:
        raise stale_generation()


def stale_generation() -> Conflict:
    return Conflict(
        "That generationId belongs to a timeline that this session has left or is leaving. "
        "Use the one that the latest restore answered, or a new one for a new restore.",
        code="stale_generation",
    )


def with_generation_used(head: SessionHead, generation_id: str) -> SessionHead:
    check_generation(head, generation_id)
    if generation_id in head.used_generations:
        return head
    return replace(
        head, used_generations=(*head.used_generations, generation_id)[-KEPT_GENERATIONS:]
    )


def restored(
    head: SessionHead, mark_id: str | None, generation_id: str, checkpoint_id: str | None = None
) -> SessionHead:
    """The head at `mark_id` in a new generation, with all that it has used retired."""
    used = (*head.retired_generations, *head.used_generations, head.generation_id)
    if generation_id in used:
        raise stale_generation()
    return SessionHead(
        epoch=head.epoch + 1,
        generation_id=generation_id,
        retired_generations=tuple(dict.fromkeys(filter(None, used)))[-KEPT_GENERATIONS:],
        restored_mark_id=mark_id,
        restored_checkpoint_id=checkpoint_id,
        checkpoints=head.checkpoints,
    )
