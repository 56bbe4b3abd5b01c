"""A session's head: the one small record that a restore rewrites."""

from datetime import datetime

import msgspec

from opengameagent_core.domain.data import Data

Mark = dict[str, int]
"""For each actor, the revision of its log that a checkpoint stands at."""


class Checkpoint(Data, frozen=True, kw_only=True):
    mark_id: str
    created_at: datetime


class SessionHead(Data, frozen=True, kw_only=True):
    """A session that has none stored has this default one."""

    epoch: int = 0
    """Rises with each restore, import and deletion. Writes from an earlier one are fenced."""
    generation_id: str | None = None
    """The generation of the inputs that name none."""
    used_generations: tuple[str, ...] = ()
    """Those that inputs have named in this epoch."""
    retired_generations: tuple[str, ...] = ()
    restored_mark_id: str | None = None
    """Where an actor stands until it writes in this epoch. None: at the very start."""
    restored_checkpoint_id: str | None = None
    checkpoints: dict[str, Checkpoint] = msgspec.field(default_factory=dict)
