"""What an actor has spent in its whole life. Unlike its mind, this never rewinds."""

from msgspec import Struct, field

from opengameagent_core.domain.usage import Cause, Usage, UsageRecord

RECENT_RECORDS = 256


class Ledger(Struct, rename="camel", omit_defaults=True):
    record_count: int = 0
    by_cause: dict[Cause, Usage] = field(default_factory=dict)
    recent: list[UsageRecord] = field(default_factory=list)

    @property
    def total(self) -> Usage:
        return sum(self.by_cause.values(), Usage())

    def has(self, record: UsageRecord) -> bool:
        return any(known.record_id == record.record_id for known in self.recent)

    def add(self, record: UsageRecord) -> None:
        self.record_count += 1
        self.by_cause[record.cause] = self.by_cause.get(record.cause, Usage()) + record.usage
        self.recent.append(record)
        del self.recent[:-RECENT_RECORDS]
