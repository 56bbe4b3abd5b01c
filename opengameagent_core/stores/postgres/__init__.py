"""Stores in one PostgreSQL database, for any number of hosts."""

from opengameagent_core.domain.errors import ConfigurationError

try:
    from opengameagent_core.stores.postgres.stores import PostgresStores
except ModuleNotFoundError as error:
    if error.name != "asyncpg":
        raise
    raise ConfigurationError(
        "PostgreSQL stores need asyncpg. Install OpenGameAgent with its extra [postgres]."
    ) from error

__all__ = ["PostgresStores"]
