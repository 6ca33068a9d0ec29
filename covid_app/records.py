"""One film's readings as plain data, the same from the command and the HTTP API."""

from collections.abc import Mapping
from typing import Any

from covid_models import RefusedFilm, UnreadableFilm
from covid_models.model import Model
from covid_models.panel import consensus
from covid_models.result import Prediction


def success(readings: Mapping[Model, Prediction]) -> dict[str, Any]:
    record: dict[str, Any] = {"status": "ok"}
    record["models"] = {model.name: reading.to_dict() for model, reading in readings.items()}
    if agreed := consensus(readings):
        record["consensus"] = agreed.to_dict()
    if corrections := next(iter(readings.values())).corrections:
        record["corrections"] = corrections
    return record


def failure(error: RefusedFilm | UnreadableFilm) -> dict[str, str]:
    return {"status": error.status, "reason": str(error)}
