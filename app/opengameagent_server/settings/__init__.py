"""The service's settings, from `appsettings.json` and the environment."""

from opengameagent_server.settings.loading import Settings, load_settings

__all__ = ["Settings", "load_settings"]
