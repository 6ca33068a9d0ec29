"""Stands before Gradio's routes, and lets through only what the page and the API need.

Left open, they would serve uploads back, relay URLs, fetch a URL given as a file, and write a
session's state to disk. A list of what is allowed also holds for routes that Gradio adds later.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from covid_app.errors import UnusableRequest, explained
from covid_app.server.login import Login
from covid_app.server.state import AppState
from covid_app.server.uploads import limited

PLAIN = re.compile(
    r"/(|config/?|login/?|theme\.css|favicon\.ico|robots\.txt|(assets|static|svelte|cxr)/.*"
    r"|api/(predict|compare)|gradio_api/(info/?|upload|startup-events|queue/data|heartbeat/[\w-]+"
    r"|call/(v2/)?(predict|compare)/\w+))"
)
EVENTS = re.compile(r"/gradio_api/(run/predict|queue/join|call/(v2/)?(predict|compare)/?)")
SMALL_BODY = 10**6
HEADERS = {
    # The browser itself then refuses any request that leaves this server.
    "content-security-policy": "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp, state: AppState, password: str | None) -> None:
        self.app, self.state, self.login = app, state, password and Login(password)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
        elif scope["type"] == "http":
            scope["app_state"] = self.state
            await self._answer(scope, receive, send)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, started = scope["path"], False

        async def send_guarded(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started = True
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                if path.startswith(("/cxr/", "/api/", "/gradio_api/run/")):
                    headers["cache-control"] = "no-store"
            await send(message)

        try:
            if path == "/":
                # Gradio then gives the page a relative address, which holds behind any proxy.
                headers = MutableHeaders(scope=scope)
                del headers["x-forwarded-host"]
                headers["x-gradio-server"] = "."
            request = Request(scope, receive)
            if self.login and (answer := await self.login.answer(request)):
                await answer(scope, receive, send_guarded)
            else:
                await self.app(scope, await self._checked(request), send_guarded)
        except ClientDisconnect:
            pass
        except Exception as error:
            refusal = _refusal(error)
            if not started:
                await refusal(scope, receive, send_guarded)

    async def _checked(self, request: Request) -> Receive:
        path = request.scope["path"]
        if "deep_link" in request.query_params or not any(
            route.fullmatch(path) for route in (PLAIN, EVENTS)
        ):
            raise UnusableRequest("Not found.", 404)
        if PLAIN.fullmatch(path):
            return request.receive
        body = b"".join([chunk async for chunk in limited(request, SMALL_BODY)])
        try:
            asked = json.loads(body)
            # What a click on the page's gallery reports is no input, and Gradio fetches none of it.
            inputs = asked | {"event_data": None} if isinstance(asked, dict) else asked
            paths = list(_file_paths(inputs))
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
    reason, status = explained(error)
    wait = {"retry-after": "2"} if status == 503 else None
    return JSONResponse({"status": "error", "reason": reason}, status, wait)
