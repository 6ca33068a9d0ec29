"""Stands before Gradio's routes, and lets through only what the page and the API need.

Left open, they would serve uploads back, relay URLs, fetch a URL given as a file, and write a
session's state to disk. A list of what is allowed also holds for routes that Gradio adds later.
"""

import errno
import json
import logging
import re
import traceback
from collections.abc import Iterator
from typing import Any

from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from covid_app.errors import UnusableRequest
from covid_app.server.state import AppState
from covid_app.server.uploads import limited
from covid_models import UnusableWeights
from covid_models.errors import is_out_of_memory

PLAIN = re.compile(
    r"/(|config/?|logout|theme\.css|favicon\.ico|robots\.txt|(assets|static|svelte|cxr)/.*"
    r"|api/(predict|compare)|gradio_api/(info/?|upload|startup-events|queue/data|heartbeat/[\w-]+"
    r"|call/(v2/)?(predict|compare)/\w+))"
)
LOGIN = re.compile(r"/login/?")
EVENTS = re.compile(r"/gradio_api/(queue/join|call/(v2/)?(predict|compare)/?)")
SMALL_BODY = 10**6
HEADERS = {
    # The browser itself then refuses any request that leaves this server.
    "content-security-policy": "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
}

log = logging.getLogger(__name__)


class Guard:
    def __init__(self, app: ASGIApp, state: AppState) -> None:
        self.app, self.state = app, state

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
        elif scope["type"] == "http":
            scope["state"] = self.state
            await self._answer(scope, receive, send)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, started = scope["path"], False

        async def send_guarded(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started = True
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                if path.startswith(("/cxr/", "/api/")):
                    headers["cache-control"] = "no-cache" if "/static/" in path else "no-store"
            await send(message)

        try:
            receive = await self._checked(Request(scope, receive))
            await self.app(scope, receive, send_guarded)
        except ClientDisconnect:
            pass
        except Exception as error:
            refusal = _refusal(error)
            if not started:
                await refusal(scope, receive, send_guarded)

    async def _checked(self, request: Request) -> Receive:
        path = request.scope["path"]
        if "deep_link" in request.query_params or not any(
            route.fullmatch(path) for route in (PLAIN, LOGIN, EVENTS)
        ):
            raise UnusableRequest("Not found.", 404)
        if PLAIN.fullmatch(path):
            return request.receive
        body = b"".join([chunk async for chunk in limited(request, SMALL_BODY)])
        if EVENTS.fullmatch(path):
            try:
                paths = list(_file_paths(json.loads(body)))
            except (ValueError, RecursionError):
                raise UnusableRequest("The request is not valid JSON.") from None
            if not all(path in self.state.uploads for path in paths):
                raise UnusableRequest("Upload the film itself: no URL or path is fetched.")
        unread = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await request.receive()

        return replay


def _file_paths(value: Any) -> Iterator[Any]:
    if isinstance(value, dict):
        yield from (value[key] for key in ("path", "url") if value.get(key) is not None)
        value = list(value.values())
    if isinstance(value, list):
        for member in value:
            yield from _file_paths(member)


def _refusal(error: Exception) -> JSONResponse:
    if isinstance(error, UnusableRequest):
        reason, status = str(error), error.status
    elif isinstance(error, UnusableWeights):
        reason, status = str(error), 424
    elif is_out_of_memory(error):
        reason, status = "The server has too little free memory for this.", 507
    elif isinstance(error, OSError) and error.errno == errno.ENOSPC:
        reason, status = "The server's disk is full.", 507
    else:
        # Where it failed, but not the message: that could quote what a visitor sent.
        log.error("%s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
        reason, status = "The server failed on this request.", 500
    wait = {"retry-after": "2"} if status == 503 else None
    return JSONResponse({"status": "error", "reason": reason}, status, wait)
