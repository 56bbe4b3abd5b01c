"""An MCP result as a model reads it."""

from mcp_types import (
    CallToolResult,
    ContentBlock,
    EmbeddedResource,
    ResourceLink,
    TextContent,
    TextResourceContents,
)

from opengameagent_core import JsonPart, Text, ToolResult


def tool_result(result: CallToolResult) -> ToolResult:
    parts = [_part(block) for block in result.content]
    # A server that sends both repeats the structure as text, which would be paid for twice.
    has_text = any(isinstance(block, TextContent) for block in result.content)
    if result.structured_content is not None and not has_text:
        parts.append(JsonPart(result.structured_content))
    return ToolResult(
        content=tuple(parts) or (Text("The tool returned nothing."),),
        failure="Unspecified" if result.is_error else None,
    )


def _part(block: ContentBlock) -> Text | JsonPart:
    match block:
        case TextContent():
            return Text(block.text)
        case EmbeddedResource(resource=TextResourceContents() as resource):
            return JsonPart({"uri": str(resource.uri), "text": resource.text})
        case ResourceLink():
            return JsonPart({"uri": str(block.uri), "name": block.name})
        case _:
            return Text(f"[Binary content of the type {block.type} was left out.]")
