"""Keeps tracebacks and 500s out of an ordinary failed start and an ordinary stop."""

import asyncio
import sys
from collections.abc import Awaitable

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from opengameagent_core.domain.errors import Busy, GameAgentError

_STOPPING = {
    "error": Busy.code,
    "message": "The service is stopping. Send the same request again, and it will be resumed.",
}


class QuietExit:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        handle = {"lifespan": self._live, "http": self._answer}.get(scope["type"], self._app)
        await handle(scope, receive, send)

    async def _live(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_cause(message: Message) -> None:
            # Starlette reports the failure while it is handling the exception.
            error = sys.exception()
            if message["type"].endswith(".failed") and isinstance(error, GameAgentError):
                message["message"] = str(error)
            await send(message)

        await self._app(scope, receive, send_cause)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_begun = has_ended = False

        def send_noted(message: Message) -> Awaitable[None]:
            nonlocal has_begun, has_ended
            has_begun = True
            has_ended = message["type"] != "http.response.start" and not message.get("more_body")
            return send(message)

        try:
            await self._app(scope, receive, send_noted)
        except asyncio.CancelledError:
            # uvicorn cancels the requests that outlast the drain.
            if not has_begun:
                await JSONResponse(_STOPPING, 503, {"Retry-After": "1"})(scope, receive, send)
            elif not has_ended:
                await send({"type": "http.response.body"})
