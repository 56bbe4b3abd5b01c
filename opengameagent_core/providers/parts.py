"""Parts of a prompt that are the same for every API."""

import orjson

from opengameagent_core.domain.data import Json
from opengameagent_core.domain.messages import Image, JsonPart, Part, Resource, Text
from opengameagent_core.domain.provider import ToolSpec


def object_schema(tool: ToolSpec) -> Json:
    """Servers refuse a schema that lacks either of these, as one without arguments may."""
    return {"type": "object", "properties": {}, **tool.parameters}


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
