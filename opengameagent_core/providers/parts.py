"""The words that stand for a message's parts in any model's prompt."""

import orjson

from opengameagent_core.domain.messages import Image, JsonPart, Part, Resource, Text


def as_text(part: Part) -> str:
    """Empty for reasoning and tool calls, which each API carries in its own way."""
    match part:
        case Text():
            return part.text
        case JsonPart():
            return orjson.dumps(part.data).decode()
        case Resource():
            name = f" {part.name}" if part.name else ""
            return f"[Resource{name} ({part.media_type}): {part.uri}]"
        case Image(attachment=image):
            name = f" {image.name}" if image.name else ""
            return f"[Image{name} ({image.width}x{image.height}), not shown]"
    return ""
