"""The page's own requests. A film goes straight to its reading, past Gradio's shared file cache."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any, Literal, TypeVar

from fastapi import APIRouter, Depends, Header, Query, Request, Response

from covid_app import examples, records
from covid_app.errors import UnusableRequest
from covid_app.server import views
from covid_app.server.archive import MAX_ZIP_BYTES, Archive
from covid_app.server.sessions import Session
from covid_app.server.state import AppState
from covid_app.server.uploads import limited, receive
from covid_models import RefusedFilm, UnreadableFilm, UnusableWeights, find_chest
from covid_models.imaging.film import MAX_BYTES
from covid_models.imaging.reader import Source
from covid_models.model import Model
from covid_models.prediction import GUIDED, Explanation
from covid_models.storage import store

Json = dict[str, Any]
Item = TypeVar("Item")


async def _logged_in(request: Request) -> AppState:
    if not await request.app.is_authenticated(request):
        raise UnusableRequest("Log in first.", 401)
    state: AppState = request.scope["state"]
    return state


State = Annotated[AppState, Depends(_logged_in)]
Secret = Annotated[str, Header(alias="x-visit")]


async def _own_visit(state: State, secret: Secret) -> Session:
    return state.sessions[secret]


OwnSession = Annotated[Session, Depends(_own_visit)]
ModelNames = Annotated[list[str], Query(alias="model")]

router = APIRouter(prefix="/cxr")


@router.get("/setup")
async def setup(state: State) -> Json:
    return views.setup_view(state)


@router.get("/models/{number}/plots")
def plots(state: State, number: int) -> Response:
    path = _numbered(list(state.models.folders.values()), number) / store.PLOTS
    if not path.is_file():
        raise UnusableRequest("Not found.", 404)
    return Response(path.read_bytes(), media_type="image/png")


@router.post("/visit")
async def begin_visit(state: State) -> Json:
    return {"secret": state.sessions.begin()}


@router.get("/visit")
async def stay(_: OwnSession) -> Json:
    return {}


@router.delete("/visit")
async def end_visit(state: State, secret: Secret) -> Json:
    state.sessions.end(secret)
    return {}


async def _admit(
    state: AppState, session: Session, source: Callable[[], Source], model: str | None = None
) -> Json:
    """A worklist names its model, and so gets the verdict without a second request."""

    def work() -> Json:
        try:
            chest = find_chest(source())
        except (RefusedFilm, UnreadableFilm) as error:
            return records.failure(error)
        view: Json = views.film_view(chest) | {"id": session.keep(chest), "verdicts": {}}
        if model:
            with suppress(UnusableRequest, UnusableWeights):  # asking for it then gives the cause
                seen = session.reading(view["id"], chest, state.models[model])
                view["verdicts"][model] = views.verdict_view(seen)
        return view

    state.sessions.check_room(0)
    return await state.queue.run(work, many=bool(model))


def _numbered(items: Sequence[Item], number: int) -> Item:
    if not 0 <= number < len(items):
        raise UnusableRequest("Not found.", 404)
    return items[number]


@router.post("/films")
async def add_film(
    state: State, session: OwnSession, request: Request, model: str | None = None
) -> Json:
    with state.queue.place(), await receive(request, MAX_BYTES, state.folder) as file:
        return await _admit(state, session, file.read, model)


@router.post("/examples/{number}")
async def add_example(state: State, session: OwnSession, number: int) -> Json:
    with state.queue.place():
        return await _admit(state, session, lambda: _numbered(state.examples, number)[1])


@router.post("/samples/{number}")
async def add_sample(state: State, session: OwnSession, number: int) -> Json:
    with state.queue.place():
        data = await asyncio.to_thread(examples.download, _numbered(state.samples, number))
        return await _admit(state, session, lambda: data)


@router.post("/zip")
async def add_zip(state: State, session: OwnSession, request: Request) -> Json:
    session.hold(None)
    state.sessions.check_room(min(int(request.headers.get("content-length", 0)), MAX_ZIP_BYTES))
    with state.queue.place():
        file = await receive(request, MAX_ZIP_BYTES, state.folder)
        archive = await state.queue.run(lambda: Archive(file))
    session.hold(archive)
    return {"names": archive.names}


@router.post("/zip/{number}")
async def add_film_of_zip(
    state: State, session: OwnSession, number: int, model: str | None = None
) -> Json:
    if not (archive := session.archive):
        raise UnusableRequest("The zip is gone. Drop it again.", 404)
    with state.queue.place():
        return await _admit(state, session, lambda: archive.take(number), model)


@router.delete("/zip")
async def forget_zip(session: OwnSession) -> Json:
    session.hold(None)
    return {}


@router.delete("/films/{film}")
async def forget_film(session: OwnSession, film: str) -> Json:
    session.forget(film)
    return {}


@router.get("/films/{film}/picture/{size}")
def picture(session: OwnSession, film: str, size: Literal["preview", "full"]) -> Response:
    return Response(session.part(film, size), media_type="image/jpeg")


def _readings(
    state: AppState, session: Session, film: str, names: Sequence[str], with_picture: bool = False
) -> dict[Model, Explanation]:
    chest = session.chest(film, with_picture)
    models = dict.fromkeys(state.models[name] for name in names)
    return {model: session.reading(film, chest, model) for model in models}


@router.get("/films/{film}/reading")
async def reading(
    state: State, session: OwnSession, film: str, model: str, many: bool = False
) -> Json:
    view = views.verdict_view if many else views.reading_view
    return await state.queue.submit(
        lambda: view(*_readings(state, session, film, [model]).values()), many
    )


@router.get("/films/{film}/consensus")
async def consensus(state: State, session: OwnSession, film: str, names: ModelNames) -> Json:
    return await state.queue.submit(
        lambda: views.consensus_view(_readings(state, session, film, names))
    )


@router.get("/films/{film}/guided")
async def guided(state: State, session: OwnSession, film: str, model: str, target: str) -> Json:
    def work() -> Json:
        ((chosen, seen),) = _readings(state, session, film, [model]).items()
        if not chosen.config.listing.guided or target not in chosen.classes:
            raise UnusableRequest("This model has no guided Grad-CAM for that class.")
        return views.map_view(chosen.guide(replace(seen, target=target)), GUIDED)

    return await state.queue.submit(work)


@router.post("/films/{film}/report")
async def report(
    state: State,
    session: OwnSession,
    film: str,
    names: ModelNames,
    request: Request,
    whole: bool = False,
) -> Response:
    """The body is the reader's impression."""
    from covid_app.report import write_report

    impression = b"".join([chunk async for chunk in limited(request, 10**6)]).decode(
        errors="replace"
    )
    pdf = await state.queue.submit(
        lambda: write_report(_readings(state, session, film, names, True), impression, whole)
    )
    return Response(pdf, media_type="application/pdf")
