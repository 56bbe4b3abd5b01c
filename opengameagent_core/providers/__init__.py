"""Models over HTTP, and routes between them."""

from opengameagent_core.providers.openai.provider import OpenAICompatible
from opengameagent_core.providers.pricing import Pricing
from opengameagent_core.providers.router import Router

__all__ = ["OpenAICompatible", "Pricing", "Router"]
