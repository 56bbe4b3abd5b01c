"""Observations as the world log stores them: a message, with its witnesses in the details."""

import hashlib
import math
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from opengameagent_core.domain.data import Data, Json
from opengameagent_core.domain.errors import InvalidInput, StoreDamaged, TooLarge
from opengameagent_core.domain.inputs import SUBTASK_PREFIX
from opengameagent_core.domain.json_values import checked_json
from opengameagent_core.domain.messages import (
    AUDIENCE_KEY,
    EVENT_ID_KEY,
    IMPORTANCE_KEY,
    OBSERVATION_ROLE,
    JsonPart,
    Message,
)
from opengameagent_core.domain.observations import DEFAULT_IMPORTANCE, Observation
from opengameagent_core.domain.plain.notes import spoken
from opengameagent_core.domain.records import MessageAdded, StateChanged, Summarized
from opengameagent_core.runtime.actors.actor import Actor
from opengameagent_core.runtime.runs.admission import MAX_NAME, check_name

T = TypeVar("T")

MAX_WITNESSES = 10_000
MAX_GROUPS = 64
MAX_EVENT_CHARACTERS = 16_384

# The world's window holds its newest events, so that those who keep up read nothing from disk.
_KEPT_IN_MEMORY = 32


class Reach(Data, frozen=True, kw_only=True):
    """Who witnessed an event. A witness's own copy of the event does not say."""

    actor_ids: Sequence[str] = ()
    groups: Sequence[str] = ()
    calendar: Json = None
    answered_by: tuple[str, str] | None = None
    """For a line of a scene: the actor who gets it as an input, and that input's ID."""
    is_correction: bool = False
    """Whether it takes the place of an earlier event with the same ID."""

    def includes(self, actor_id: str) -> bool:
        return actor_id in self.actor_ids or any(fnmatchcase(actor_id, g) for g in self.groups)


def checked_observation(event: Observation) -> Observation:
    """Returns a copy that the caller can no longer change, or raises if a limit is broken."""
    check_name(event.session_id, "sessionId")
    check_name(event.event_id, "eventId")
    check_name(event.type, "type")
    check_name(event.timeline_id, "timelineId")
    if event.generation_id:
        check_name(event.generation_id, "generationId")
    if not isinstance(event.tick, int) or not -(2**63) <= event.tick < 2**63:
        raise InvalidInput("tick must be a whole number within 64 bits.")
    if not (isinstance(event.importance, int | float) and 0 <= event.importance <= 1):
        raise InvalidInput("importance must be a number from 0 to 1.")
    if not (event.actor_ids or event.groups):
        raise InvalidInput("An observation needs a witness. Give actorIds, groups or both.")
    line = spoken(event.payload)
    if event.payload in (None, {}) or (line and not line[1].strip()):
        raise InvalidInput("payload must say what happened.")
    return replace(
        event,
        payload=checked_json(event.payload, "payload", MAX_EVENT_CHARACTERS),
        calendar=checked_json(event.calendar, "calendar", MAX_EVENT_CHARACTERS),
        actor_ids=checked_actor_ids(event.actor_ids, "actorIds", MAX_WITNESSES),
        groups=checked_actor_ids(event.groups, "groups", MAX_GROUPS),
    )


def checked_actor_ids(names: Sequence[str], field: str, most: int) -> list[str]:
    """Checks a list of IDs with no Python call for each, since it may hold thousands."""
    if isinstance(names, str) or set(map(type, names)) - {str}:
        raise InvalidInput(f"{field} must be a list of names.")
    if len(names) > most:
        raise TooLarge(f"{field} has {len(names):,} entries, and {most:,} is the most.")
    if not all(map(str.strip, names)) or max(map(len, names), default=0) > MAX_NAME:
        raise InvalidInput(f"{field} has an entry that is blank or over {MAX_NAME} characters.")
    lines = "\n" + "\n".join(names)
    if f"\n{SUBTASK_PREFIX}" in lines:
        raise InvalidInput(f"{field} has an entry that begins with the reserved {SUBTASK_PREFIX}")
    if not lines.isascii():
        checked_json(lines, field, len(lines) * 8)
    return list(names)


def add_event(world: Actor, event: Observation, answered_by: tuple[str, str] | None = None) -> int:
    """Records an event in the world log, and returns its position there."""
    metadata = {
        AUDIENCE_KEY: "internal",
        EVENT_ID_KEY: event.event_id,
        "game.input_type": event.type,
        "game.timeline_id": event.timeline_id,
        "game.tick": str(event.tick),
    }
    if event.importance != DEFAULT_IMPORTANCE:
        metadata[IMPORTANCE_KEY] = str(float(event.importance))
    reach = Reach(
        actor_ids=event.actor_ids,
        groups=event.groups,
        calendar=event.calendar,
        answered_by=answered_by,
    )
    message = Message(
        role="Custom",
        custom_role=OBSERVATION_ROLE,
        content=(JsonPart(event.payload),),
        metadata=metadata,
        details=msgspec.to_builtins(reach),
    )
    return _append(world, message)


def add_correction(world: Actor, event: Message, payload: Json) -> None:
    """Records a new payload for an event, which each witness puts in place of the old one."""
    reach = replace(stored_as(Reach, event.details), is_correction=True)
    _append(world, replace(event, content=(JsonPart(payload),), details=msgspec.to_builtins(reach)))


def _append(world: Actor, message: Message) -> int:
    mind = world.mind
    world.record(MessageAdded(message))
    if len(mind.window) >= 2 * _KEPT_IN_MEMORY:
        world.record(Summarized(mind.summarized + len(mind.window) - _KEPT_IN_MEMORY))
    return mind.message_count - 1


def importance_of(event: Message) -> float:
    try:
        importance = float(event.metadata.get(IMPORTANCE_KEY, DEFAULT_IMPORTANCE))
    except ValueError:  # Only an edited archive can hold this.
        return DEFAULT_IMPORTANCE
    return importance if math.isfinite(importance) else DEFAULT_IMPORTANCE


def stored_as(shape: type[T], value: Json) -> T:
    """Reads a stored value, which an imported archive may have given any shape."""
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise StoreDamaged(f"The session's world log cannot be read: {error}.") from None


@lru_cache(maxsize=64)  # A scene asks for the same few many times.
def short_key(name: str) -> str:
    """Returns a short digest of an ID, for tables that remember thousands of them."""
    return hashlib.sha256(name.encode()).hexdigest()[:24]


def remember(actor: Actor, table: str, key: str, value: Json, most: int) -> None:
    """Sets an entry in a table that keeps only its newest `most` entries."""
    actor.record(StateChanged(table, key, value))
    if len(entries := actor.mind.state[table]) > most:
        actor.record(StateChanged(table, next(iter(entries))))


def payload_of(event: Message) -> Json:
    return next((part.data for part in event.content if isinstance(part, JsonPart)), None)
