"""One film's readings as plain data, the same from the command and the HTTP API."""

from collections.abc import Mapping
from typing import Any

from covid_models import RefusedFilm, UnreadableFilm
from covid_models.ensemble import consensus
from covid_models.model import Model
from covid_models.prediction import Prediction


def success(readings: Mapping[Model, Prediction]) -> dict[str, Any]:
    record: dict[str, Any] = {"status": "ok"}
    record["models"] = {model.name: reading.to_dict() for model, reading in readings.items()}
    if agreed := consensus(readings):
        record["consensus"] = agreed.to_dict()
    first = next(iter(readings.values()))
    notes = {"corrections": first.corrections, "warnings": first.warnings}
    return record | {name: sentences for name, sentences in notes.items() if sentences}


def failure(error: RefusedFilm | UnreadableFilm) -> dict[str, str]:
    return {"status": error.status, "reason": str(error)}
