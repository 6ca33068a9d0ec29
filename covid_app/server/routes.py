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
from covid_app.server.room import Room
from covid_app.server.uploads import limited, receive
from covid_app.server.visits import Visit
from covid_models import RefusedFilm, UnreadableFilm, UnusableWeights, find_chest, store
from covid_models.film import MAX_BYTES, Source
from covid_models.model import Model
from covid_models.result import GUIDED, Explanation

Json = dict[str, Any]
Item = TypeVar("Item")


async def _logged_in(request: Request) -> Room:
    if not await request.app.is_authenticated(request):
        raise UnusableRequest("Log in first.", 401)
    room: Room = request.scope["room"]
    return room


InRoom = Annotated[Room, Depends(_logged_in)]
Secret = Annotated[str, Header(alias="x-visit")]


async def _own_visit(room: InRoom, secret: Secret) -> Visit:
    return room.visits[secret]


OwnVisit = Annotated[Visit, Depends(_own_visit)]
ModelNames = Annotated[list[str], Query(alias="model")]

router = APIRouter(prefix="/cxr")


@router.get("/setup")
async def setup(room: InRoom) -> Json:
    return views.setup_view(room)


@router.get("/models/{number}/plots")
def plots(room: InRoom, number: int) -> Response:
    path = _numbered(list(room.shelf.folders.values()), number) / store.PLOTS
    if not path.is_file():
        raise UnusableRequest("Not found.", 404)
    return Response(path.read_bytes(), media_type="image/png")


@router.post("/visit")
async def begin_visit(room: InRoom) -> Json:
    return {"secret": room.visits.begin()}


@router.get("/visit")
async def stay(_: OwnVisit) -> Json:
    return {}


@router.delete("/visit")
async def end_visit(room: InRoom, secret: Secret) -> Json:
    room.visits.end(secret)
    return {}


async def _admit(
    room: Room, visit: Visit, source: Callable[[], Source], model: str | None = None
) -> Json:
    """A worklist names its model, and so gets the verdict without a second request."""

    def work() -> Json:
        try:
            chest = find_chest(source())
        except (RefusedFilm, UnreadableFilm) as error:
            return records.failure(error)
        view: Json = views.film_view(chest) | {"id": visit.keep(chest), "verdicts": {}}
        if model:
            with suppress(UnusableRequest, UnusableWeights):  # asking for it then gives the cause
                seen = visit.reading(view["id"], chest, room.shelf[model])
                view["verdicts"][model] = views.verdict_view(seen)
        return view

    room.visits.check_room(0)
    return await room.desk.run(work, many=bool(model))


def _numbered(items: Sequence[Item], number: int) -> Item:
    if not 0 <= number < len(items):
        raise UnusableRequest("Not found.", 404)
    return items[number]


@router.post("/films")
async def add_film(
    room: InRoom, visit: OwnVisit, request: Request, model: str | None = None
) -> Json:
    with room.desk.place(), await receive(request, MAX_BYTES, room.folder) as file:
        return await _admit(room, visit, file.read, model)


@router.post("/examples/{number}")
async def add_example(room: InRoom, visit: OwnVisit, number: int) -> Json:
    with room.desk.place():
        return await _admit(room, visit, lambda: _numbered(room.examples, number)[1])


@router.post("/samples/{number}")
async def add_sample(room: InRoom, visit: OwnVisit, number: int) -> Json:
    with room.desk.place():
        data = await asyncio.to_thread(examples.download, _numbered(room.samples, number))
        return await _admit(room, visit, lambda: data)


@router.post("/zip")
async def add_zip(room: InRoom, visit: OwnVisit, request: Request) -> Json:
    visit.hold(None)
    room.visits.check_room(min(int(request.headers.get("content-length", 0)), MAX_ZIP_BYTES))
    with room.desk.place():
        file = await receive(request, MAX_ZIP_BYTES, room.folder)
        archive = await room.desk.run(lambda: Archive(file))
    visit.hold(archive)
    return {"names": archive.names}


@router.post("/zip/{number}")
async def add_film_of_zip(
    room: InRoom, visit: OwnVisit, number: int, model: str | None = None
) -> Json:
    if not (archive := visit.archive):
        raise UnusableRequest("The zip is gone. Drop it again.", 404)
    with room.desk.place():
        return await _admit(room, visit, lambda: archive.take(number), model)


@router.delete("/zip")
async def forget_zip(visit: OwnVisit) -> Json:
    visit.hold(None)
    return {}


@router.delete("/films/{film}")
async def forget_film(visit: OwnVisit, film: str) -> Json:
    visit.forget(film)
    return {}


@router.get("/films/{film}/picture/{size}")
def picture(visit: OwnVisit, film: str, size: Literal["preview", "full"]) -> Response:
    return Response(visit.part(film, size), media_type="image/jpeg")


def _readings(
    room: Room, visit: Visit, film: str, names: Sequence[str], with_picture: bool = False
) -> dict[Model, Explanation]:
    chest = visit.chest(film, with_picture)
    models = dict.fromkeys(room.shelf[name] for name in names)
    return {model: visit.reading(film, chest, model) for model in models}


@router.get("/films/{film}/reading")
async def reading(room: InRoom, visit: OwnVisit, film: str, model: str, many: bool = False) -> Json:
    view = views.verdict_view if many else views.reading_view
    return await room.desk.queue(
        lambda: view(*_readings(room, visit, film, [model]).values()), many
    )


@router.get("/films/{film}/consensus")
async def consensus(room: InRoom, visit: OwnVisit, film: str, names: ModelNames) -> Json:
    return await room.desk.queue(lambda: views.consensus_view(_readings(room, visit, film, names)))


@router.get("/films/{film}/guided")
async def guided(room: InRoom, visit: OwnVisit, film: str, model: str, target: str) -> Json:
    def work() -> Json:
        ((chosen, seen),) = _readings(room, visit, film, [model]).items()
        if not chosen.config.listing.guided or target not in chosen.classes:
            raise UnusableRequest("This model has no guided Grad-CAM for that class.")
        return views.map_view(chosen.guide(replace(seen, target=target)), GUIDED)

    return await room.desk.queue(work)


@router.post("/films/{film}/report")
async def report(
    room: InRoom,
    visit: OwnVisit,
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
    pdf = await room.desk.queue(
        lambda: write_report(_readings(room, visit, film, names, True), impression, whole)
    )
    return Response(pdf, media_type="application/pdf")
