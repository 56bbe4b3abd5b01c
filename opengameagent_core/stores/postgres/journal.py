"""The action journal. Each change of state is one statement, so the database settles races."""

from collections.abc import AsyncIterator

import asyncpg
import msgspec
from msgspec.structs import replace

from opengameagent_core.domain.errors import Fenced, NotFound
from opengameagent_core.domain.operations import Operation, Receipt
from opengameagent_core.stores.postgres.database import Database
from opengameagent_core.stores.postgres.encoding import decode, digest
from opengameagent_core.stores.postgres.leases import STILL_HELD, PostgresLeases

_SELECT = "SELECT position, state, data, receipt FROM"
_PREPARE = f"{_SELECT} prepare_operation($1, $2, $3, $4, $5, $6)"
_DISPATCH = "SELECT (stored).*, fenced, moved FROM dispatch_operation($1, $2)"
_COMPLETE = f"{_SELECT} settle_operation($1, 'dispatched', 'completed', $2)"
_CANCEL = f"{_SELECT} settle_operation($1, 'prepared', 'cancelled', NULL)"
_GET = f"{_SELECT} operations WHERE operation = $1"
# Sorted here, or the planner might walk the session's finished operations for their order.
_OPEN_IN_SESSION = f"{_SELECT} open_operations WHERE session = $1"
_OPEN_OF_ACTOR = f"{_OPEN_IN_SESSION} AND actor = $2"
_PAGE = f"{_SELECT} operations WHERE session = $3 AND position > $1 ORDER BY position LIMIT $2"
_PUT = """
    INSERT INTO operations (operation, session, actor, epoch, lock, data, state, receipt)
    VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
    ON CONFLICT (operation) DO UPDATE
        SET actor = $3, epoch = $4, lock = $5, data = $6, state = $7, receipt = $8
"""
_RETIRED = "The session was restored or deleted."


def _columns(operation: Operation) -> tuple[object, ...]:
    action = operation.action
    return (
        digest(action.session_id, action.operation_id),
        digest(action.session_id),
        digest(action.actor_id),
        operation.epoch,
        digest(operation.lock) if operation.lock else None,
        msgspec.json.encode(replace(operation, state="prepared", receipt=None)),
    )


def _operation(row: asyncpg.Record) -> Operation:
    receipt = None if row["receipt"] is None else decode(row["receipt"], Receipt)
    return replace(decode(row["data"], Operation), state=row["state"], receipt=receipt)


def _known(rows: list[asyncpg.Record], operation_id: str) -> Operation:
    if not rows:
        raise NotFound(f"The session has no operation {operation_id!r}.")
    return _operation(rows[0])


class PostgresJournal:
    def __init__(self, database: Database, leases: PostgresLeases) -> None:
        self._database = database
        self._leases = leases

    async def prepare(self, operation: Operation) -> Operation:
        rows = await self._database.rows(_PREPARE, *_columns(operation))
        if not rows:
            raise Fenced(_RETIRED)
        return _operation(rows[0])

    async def dispatch(self, session_id: str, operation_id: str) -> tuple[Operation, bool]:
        key = digest(session_id, operation_id)
        rows = await self._database.rows(_DISPATCH, key, digest(session_id))
        if rows and rows[0]["fenced"]:
            raise Fenced(_RETIRED)
        return _known(rows, operation_id), rows[0]["moved"]

    async def complete(self, session_id: str, receipt: Receipt) -> Operation:
        key = digest(session_id, receipt.operation_id)
        rows = await self._database.rows(_COMPLETE, key, msgspec.json.encode(receipt))
        return _known(rows, receipt.operation_id)

    async def cancel(self, session_id: str, operation_id: str) -> Operation | None:
        rows = await self._database.rows(_CANCEL, digest(session_id, operation_id))
        return _operation(rows[0]) if rows else None

    async def get(self, session_id: str, operation_id: str) -> Operation | None:
        rows = await self._database.rows(_GET, digest(session_id, operation_id))
        return _operation(rows[0]) if rows else None

    async def dispatched(self, session_id: str, actor_id: str | None = None) -> list[Operation]:
        if actor_id is None:
            rows = await self._database.rows(_OPEN_IN_SESSION, digest(session_id))
        else:
            rows = await self._database.rows(_OPEN_OF_ACTOR, digest(session_id), digest(actor_id))
        return [_operation(row) for row in sorted(rows, key=lambda row: row["position"])]

    async def count_dispatched(self) -> int:
        return int(await self._database.value("SELECT count(*) FROM open_operations"))

    async def operations(self, session_id: str) -> AsyncIterator[Operation]:
        async for row in self._database.pages(_PAGE, 0, digest(session_id)):
            yield _operation(row)

    async def put(self, operation: Operation) -> None:
        receipt = msgspec.json.encode(operation.receipt) if operation.receipt else None
        await self._database.rows(_PUT, *_columns(operation), operation.state, receipt)

    async def delete_session(self, session_id: str) -> None:
        sql = f"DELETE FROM operations WHERE {STILL_HELD} AND session = $3"
        await self._database.bulk(sql, *self._leases.fence(), digest(session_id))
