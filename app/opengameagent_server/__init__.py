"""The HTTP service. `create_app` puts a runtime behind it."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opengameagent_server.access.audience import AudiencePolicy
    from opengameagent_server.access.principal import Access, Principal
    from opengameagent_server.access.tokens import PlayerTokens
    from opengameagent_server.app import create_app
    from opengameagent_server.assembly import build_app, runtime_builder
    from opengameagent_server.console.inspector import Inspector
    from opengameagent_server.settings import Settings, load_settings

__all__ = [
    "Access",
    "AudiencePolicy",
    "Inspector",
    "PlayerTokens",
    "Principal",
    "Settings",
    "build_app",
    "create_app",
    "load_settings",
    "runtime_builder",
]

_MODULES = {
    "Access": "access.principal",
    "AudiencePolicy": "access.audience",
    "Inspector": "console.inspector",
    "PlayerTokens": "access.tokens",
    "Principal": "access.principal",
    "Settings": "settings",
    "build_app": "assembly",
    "create_app": "app",
    "load_settings": "settings",
    "runtime_builder": "assembly",
}


def __getattr__(name: str) -> object:
    # Imported on first use, so that a command that serves nothing does not wait for FastAPI.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
