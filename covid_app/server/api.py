"""The HTTP API for programs: predict and compare, for gradio_client and for plain POSTs."""

from collections.abc import Callable
from typing import Any

import gradio as gr
from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse

from covid_app import records
from covid_app.errors import UnusableRequest
from covid_app.server.queue import MAX_WAITING
from covid_app.server.routes import State
from covid_app.server.state import AppState
from covid_app.server.uploads import receive
from covid_models import MODELS, RefusedFilm, UnreadableFilm, UnusableWeights, find_chest
from covid_models.imaging.film import MAX_BYTES

router = APIRouter()


def _read(state: AppState, data: Callable[[], bytes], name: str | None) -> dict[str, Any]:
    """With no name, every model that loads."""
    models, missing = state.models.all_that_load() if name is None else ([state.models[name]], {})
    try:
        chest = find_chest(data())
    except (RefusedFilm, UnreadableFilm) as error:
        return records.failure(error)
    record = records.success({model: model.predict(chest) for model in models})
    return record | {"missing": missing} if missing else record


async def _read_body(state: AppState, request: Request, name: str | None) -> JSONResponse:
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise UnusableRequest("Send the film itself as the body: curl --data-binary @FILE.", 415)
    with state.queue.place(), await receive(request, MAX_BYTES, state.folder) as file:
        record = await state.queue.run(lambda: _read(state, file.read, name))
    return JSONResponse(record, 200 if record["status"] == "ok" else 422)


@router.post("/api/predict")
async def predict_body(state: State, request: Request, model: str = MODELS[0]) -> JSONResponse:
    return await _read_body(state, request, model)


@router.post("/api/compare")
async def compare_body(state: State, request: Request) -> JSONResponse:
    return await _read_body(state, request, None)


@router.post("/gradio_api/upload")
async def upload(state: State, request: Request) -> list[str]:
    """Takes the place of Gradio's route, which keeps each file, under its own name."""
    with state.queue.place():
        return [await state.uploads.accept(request)]


def add_gradio_endpoints(state: AppState) -> None:
    async def read(film: Any, name: str | None) -> dict[str, Any]:
        path = str(film.get("path")) if isinstance(film, dict) else ""
        try:
            return await state.queue.submit(
                lambda: _read(state, lambda: state.uploads.take(path), name)
            )
        except (UnusableRequest, UnusableWeights) as error:
            raise gr.Error(str(error), print_exception=False) from None
        finally:
            state.uploads.discard(path)

    async def predict(film: gr.FileData, model: str = MODELS[0]) -> dict:
        """Read one film with one model."""
        return await read(film, str(model))

    async def compare(film: gr.FileData) -> dict:
        """Read one film with every model, and give their consensus."""
        return await read(film, None)

    for endpoint in (predict, compare):
        # One more than our queue takes, so that it is our queue that tells a caller to wait.
        gr.api(endpoint, api_name=endpoint.__name__, concurrency_limit=MAX_WAITING + 1)
