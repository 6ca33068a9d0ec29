"""What Gradio's events cannot carry: uploads, pictures and downloads, none of which may pass
through its shared file route, and word of a change that the visitor did not cause."""

import asyncio
import re
import time
from typing import Annotated, Any, Literal
from urllib.parse import quote, unquote

from fastapi import APIRouter, Depends, Header, Request, Response

from covid_app.errors import UnusableRequest
from covid_app.server.archive import MAX_ZIP_BYTES, Archive, is_zip
from covid_app.server.reader import is_sheet
from covid_app.server.sessions import CLOSED_SECONDS, Session
from covid_app.server.state import AppState
from covid_app.server.uploads import receive
from covid_models.imaging.film import MAX_BYTES
from covid_models.runtime.lanes import MANY

POLL_SECONDS = 20
MAX_NAME = 500

Json = dict[str, Any]


async def _state(request: Request) -> AppState:
    state: AppState = request.scope["app_state"]
    return state


State = Annotated[AppState, Depends(_state)]
Secret = Annotated[str, Header(alias="x-visit")]


async def _own_session(state: State, secret: Secret) -> Session:
    return state.sessions[secret]


OwnSession = Annotated[Session, Depends(_own_session)]

router = APIRouter(prefix="/cxr")


def _news(session: Session) -> Json:
    return {
        "epoch": session.epoch,
        "version": session.version,
        "tab": session.tab,
        "notice": session.notice,
        "paused": session.paused,
        "download": session.download is not None,
        "kept": [
            name
            for name, films in [("worklist", session.worklist), ("timeline", session.timeline)]
            if films.entries or session.waiting
        ],
    }


@router.get("/session")
async def wait_for_news(state: State, secret: Secret, since: int = -1, unsent: int = 0) -> Json:
    """Begins the session or goes on with it, and answers once it differs from version `since`."""
    session = state.sessions.begin(secret)
    if since < 0:  # a reload ends the uploads
        session.unsent = unsent
    if since >= 0 and session.waiting > 1:
        # Drawing a long list after every film would take a core from the reading.
        await asyncio.sleep(
            min(session.waiting / MANY, 1) * (0.5 + len(session.worklist.entries) / 2000)
        )
    await session.change_since(since, POLL_SECONDS)
    return _news(session)


@router.delete("/session")
async def leave(session: OwnSession) -> Json:
    session.expires = time.monotonic() + CLOSED_SECONDS
    return {}


@router.post("/drop")
async def begin_drop(session: OwnSession, files: int, unsent: int, tab: str = "") -> Json:
    """Says which tab the files are for. A page that sends them again after a restart knows that."""
    tab = tab or session.tab
    if tab not in ("timeline", "validate") and (files > 1 or tab != "compare"):
        tab = "read" if files == 1 else "worklist"
    session.tab, session.unsent, session.paused, session.notice = tab, unsent, False, ""
    return {"tab": tab}


@router.post("/sent")
async def end_drop(session: OwnSession) -> Json:
    """The page may have turned some files down itself."""
    if session.unsent:
        session.unsent = 0
        session.changed()
    return {}


@router.post("/files")
async def add_file(
    state: State,
    session: OwnSession,
    request: Request,
    name: Annotated[str, Header(alias="x-name")],  # not in the address, which proxies log
    tab: str = "read",
    zipped: bool = False,
) -> Json:
    if session.paused:
        raise UnusableRequest("The list is paused.", 409)
    name, limit = unquote(name)[-MAX_NAME:], MAX_ZIP_BYTES if zipped else MAX_BYTES
    to = session.timeline if tab == "timeline" else session.worklist
    alone = tab in ("read", "compare")
    state.sessions.check_space(min(int(request.headers.get("content-length", 0)), limit))

    def work() -> str | None:
        if is_zip(file) and not is_sheet(name):
            state.reader.add_zip(session, to, name, Archive(file))
            session.tab = "worklist" if alone else session.tab
            return None
        with file:
            data = file.read()
        if is_sheet(name) and "/" not in name:
            session.tab = "validate"
        if not alone or is_sheet(name):
            state.reader.take(session, to, name, data)
            return None
        entry = session.current = state.reader.add(session, to, name, data, alone=True)
        return entry.id if entry.status == "ok" else None

    with state.queue.place():
        file = await receive(request, limit, state.folder)
        try:
            film = await state.queue.run(work, many=session.waiting >= MANY)
        finally:
            session.unsent = max(0, session.unsent - 1)
            state.reader.go_on(session)
    return _news(session) | {"film": film}


@router.get("/films/{film}/{size}")
def picture(
    state: State, session: OwnSession, film: str, size: Literal["preview", "full"]
) -> Response:
    if case := re.fullmatch(r"case-(\d{1,6})", film):
        return Response(state.classroom.opened(int(case[1])).picture, media_type="image/jpeg")
    return Response(session.store.part(film, size), media_type="image/jpeg")


@router.get("/download")
async def download(session: OwnSession) -> Response:
    if not session.download:
        raise UnusableRequest("Not found.", 404)
    (name, data), session.download = session.download, None
    return Response(data, media_type="application/octet-stream", headers={"x-name": quote(name)})


@router.get("/examples/{number}")
def thumbnail(state: State, number: int) -> Response:
    return Response(state.examples.thumbnail(number), media_type="image/jpeg")
