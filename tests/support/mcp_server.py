"""An MCP server built with the SDK: `python mcp_server.py DIARY [PORT [json]]`.

It notes its process ID and each call in the file DIARY. With a port it serves HTTP.
"""

import asyncio
import os
import sys

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from pydantic import BaseModel
from starlette.responses import RedirectResponse

server = MCPServer("almanac", log_level="CRITICAL")


class Place(BaseModel):
    town: str


def note(line):
    with open(sys.argv[1], "a", encoding="utf-8") as diary:
        print(line, file=diary)


@server.tool()
def forecast(place: Place) -> str:
    """Tell tomorrow's weather."""
    note("forecast")
    return f"Rain in {place.town}."


@server.tool()
def ring_bell() -> str:
    """Ring the town bell."""
    note("ring_bell")
    return "Dong."


@server.tool()
def die() -> str:
    note("die")
    os._exit(1)


@server.tool()
async def dawdle() -> str:
    await asyncio.Event().wait()


@server.tool(structured_output=False)
def ramble(characters: int) -> str:
    return "x" * characters


@server.tool()
def fail() -> str:
    raise RuntimeError


@server.tool()
def variable(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool()
def header(name: str, context: Context) -> str:
    return context.request_context.request.headers.get(name, "unset")


@server.custom_route("/moved", methods=["POST"])
async def moved(request):
    return RedirectResponse("/mcp", 307)


if __name__ == "__main__":
    note(f"started {os.getpid()}")
    if len(sys.argv) == 2:
        server.run()
    else:
        app = server.streamable_http_app(json_response="json" in sys.argv)
        uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[2]), log_level="critical")
