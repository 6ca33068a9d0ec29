"""Letting guests in by the password alone. Each gets a token of their own, in a cookie."""

import html
import secrets
from collections import OrderedDict
from urllib.parse import parse_qsl, urlencode

from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response

from covid_app import phrases
from covid_app.server.uploads import limited
from covid_app.sharing import KEY

MAX_GUESTS = 10_000
PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>:root {{ color-scheme: light dark; font: 18px system-ui, sans-serif }}
main {{ max-width: 22em; margin: 15vh auto; padding: 1em }}
input, button {{ font: inherit; width: 100%; box-sizing: border-box;
  padding: .6em; margin: .4em 0 }}
</style><main><h1>{title}</h1><p>{use}</p><form method="post">
<label>Password, from the presenter
<input name="password" type="password" required autofocus></label>
<p role="alert">{problem}</p><button>Open</button></form></main></html>"""
WRONG = "That is not the password. It changes each time the presenter starts the app."


class Login:
    def __init__(self, password: str) -> None:
        self._password = password
        self._cookie = (
            f"cxr-{secrets.token_hex(4)}"  # cookies ignore ports, and servers may share a host
        )
        self._tokens: OrderedDict[str, None] = OrderedDict()

    async def answer(self, request: Request) -> Response | None:
        """None lets the request through."""
        path, query = request.scope["path"].rstrip("/"), dict(request.query_params)
        token = request.cookies.get(self._cookie) or request.cookies.get(f"{self._cookie}-framed")
        if request.method == "POST" and path in ("", "/login"):
            body = b"".join([chunk async for chunk in limited(request, 10**4)])
            offered: str | None = dict(parse_qsl(body.decode(errors="replace"))).get("password", "")
        else:
            offered = query.pop(KEY) if path == "" and KEY in query else None
        # Relative, so that it also holds under a proxy's sub-path.
        page = RedirectResponse(f"./?{urlencode(query)}".rstrip("?"), 303)
        if offered is not None:
            if self._is_password(offered):
                return self._signed_in(JSONResponse({"success": True}) if path else page)
            return _refusal(WRONG, 400) if path else _form(WRONG)
        if path == "/logout":
            self._tokens.pop(token or "", None)
            return RedirectResponse("./", 303)
        if token in self._tokens or path == "/gradio_api/startup-events":
            return None
        return _refusal("Log in first.", 401) if path else _form("")

    def _is_password(self, offered: str) -> bool:
        """A phone's keyboard adds capitals and spaces, and people leave the hyphens out."""
        typed, own = (
            "".join(filter(str.isalnum, text.lower())) for text in (offered, self._password)
        )
        return secrets.compare_digest(typed.encode(), own.encode())

    def _signed_in(self, response: Response) -> Response:
        self._tokens[token := secrets.token_urlsafe(24)] = None
        if len(self._tokens) > MAX_GUESTS:
            self._tokens.popitem(last=False)
        response.set_cookie(self._cookie, token, httponly=True)
        # Inside another site's frame, browsers keep only a cookie like this one.
        framed = (
            f"{self._cookie}-framed={token}; HttpOnly; Path=/; Secure; SameSite=None; Partitioned"
        )
        response.headers.append("set-cookie", framed)
        return response


def _form(problem: str) -> Response:
    words = {"title": phrases.TITLE, "use": phrases.NOT_FOR_DIAGNOSIS, "problem": problem}
    return HTMLResponse(PAGE.format(**{name: html.escape(text) for name, text in words.items()}))


def _refusal(reason: str, status: int) -> Response:
    return JSONResponse({"status": "error", "reason": reason}, status)
