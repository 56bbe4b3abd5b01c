"""Values and steps that the contract's tests share."""

from hashlib import sha256

from msgspec.structs import replace

from opengameagent_core.domain.inputs import ActorKey
from opengameagent_core.domain.operations import Action, Operation, Receipt
from opengameagent_core.stores.protocols import Batch, Stores

SMITH = ActorKey("save", "smith")
GUARD = ActorKey("save", "guard")
GATE = sha256(b"gate").hexdigest()
AWKWARD_IDS = ("a", "A", "../a", "a/b\\c", "CON", "a ", "'; --%_", "é", "e\u0301", "守" * 300)


def batch(revision: int, *, epoch: int = 0, snapshot: bool = False, size: int = 0) -> Batch:
    # The spacing and the escape would not survive a store that parsed it.
    data = f'{{"n":  {revision}, "said": "é\\u0000\u2028{"x" * size}"}}'.encode()
    return Batch(revision=revision, epoch=epoch, has_snapshot=snapshot, data=data)


async def append(stores: Stores, key: ActorKey, *batches: Batch) -> None:
    writer = await stores.logs.acquire(key)
    try:
        for each in batches:
            await writer.append(
                each, expected_revision=writer.tip.revision, session_epoch=each.epoch
            )
    finally:
        await writer.release()


async def restore(stores: Stores, session_id: str = "save") -> None:
    await stores.heads.update(session_id, lambda head: replace(head, epoch=head.epoch + 1))


def operation(
    operation_id: str, key: ActorKey = SMITH, *, epoch: int = 0, lock: str | None = None
) -> Operation:
    action = Action(
        operation_id=operation_id,
        session_id=key.session_id,
        actor_id=key.actor_id,
        input_id="input",
        action="open_gate",
        arguments={"gate": "nörth\0", "seed": 2**64 - 1, "angle": 0.1},
        timeline_id="default",
        tick=2**63 - 1,
    )
    return Operation(action=action, epoch=epoch, lock=lock)


def receipt(operation_id: str, result: str = "opened") -> Receipt:
    return Receipt(
        operation_id=operation_id, status="committed", timeline_id="default", result=result
    )


async def start(stores: Stores, prepared: Operation) -> bool:
    """Prepares it, and says whether it could be dispatched."""
    await stores.journal.prepare(prepared)
    action = prepared.action
    return (await stores.journal.dispatch(action.session_id, action.operation_id))[1]


async def open_ids(
    stores: Stores, session_id: str = "save", actor_id: str | None = None
) -> list[str]:
    operations = await stores.journal.dispatched(session_id, actor_id)
    return [each.action.operation_id for each in operations]
