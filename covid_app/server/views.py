"""Films and readings as the data that the page draws."""

import base64
from collections.abc import Mapping
from typing import Any

import numpy as np

from covid_app import phrases
from covid_app.server.archive import MAX_FILES, MAX_ZIP_BYTES
from covid_app.server.state import AppState
from covid_models import ensemble
from covid_models.explain.opacity import extent, opacity_mask, outlines
from covid_models.explain.overlay import COLOURS, FAINT, heat_bytes
from covid_models.imaging.chest import Chest
from covid_models.imaging.film import MAX_BYTES
from covid_models.imaging.geometry import Box
from covid_models.model import Model
from covid_models.outputs import CLASSES
from covid_models.prediction import GRAD_CAM, GUIDED, Explanation, Prediction


def setup_view(state: AppState) -> dict[str, Any]:
    return {
        "models": [{"name": name} | state.models.describe(name) for name in state.models.folders],
        "classNames": phrases.CLASS_NAMES,
        "notes": {GRAD_CAM: phrases.GRAD_CAM_NOTE, GUIDED: phrases.GUIDED_NOTE},
        "colours": COLOURS.ravel().tolist(),
        "examples": [name for name, _ in state.examples],
        "samples": [
            {"label": s.label, "credit": f"{s.credit} ({s.licence})"} for s in state.samples
        ],
        "limits": {"bytes": MAX_BYTES, "zipBytes": MAX_ZIP_BYTES, "files": MAX_FILES},
    }


def film_view(chest: Chest) -> dict[str, Any]:
    film = chest.film
    return {
        "status": "ok",
        "height": chest.upright.shape[0],
        "width": chest.upright.shape[1],
        "corrections": chest.corrections,
        "lungs": outlines(chest, chest.lungs),
        "opacities": outlines(chest, opacity_mask(chest)),
        "extent": extent(chest)._asdict(),
        "taken": film.taken and film.taken.isoformat(),
        "projection": film.projection,
        "patient": film.patient,
    }


def verdict_view(prediction: Prediction) -> dict[str, Any]:
    return prediction.to_dict() | {
        "headline": phrases.headline(prediction),
        "statements": phrases.statements(prediction),
        "percents": {name: phrases.percent(p) for name, p in prediction.probabilities.items()},
        "abnormalPercent": phrases.percent(prediction.abnormal),
    }


def _heat_view(heat: np.ndarray, box: Box) -> dict[str, Any]:
    return {
        "heat": base64.b64encode(heat_bytes(heat).tobytes()).decode(),
        "side": len(heat),
        "box": box,
        "evidence": bool(heat.max() >= FAINT),
    }


def map_view(seen: Explanation, name: str) -> dict[str, Any]:
    return _heat_view(seen.smooth(name), seen.box) | {"inLungs": seen.share_in_lungs(name)}


def reading_view(seen: Explanation) -> dict[str, Any]:
    return verdict_view(seen) | {"maps": {name: map_view(seen, name) for name in seen.grids}}


def consensus_view(readings: Mapping[Model, Explanation]) -> dict[str, Any]:
    flag = phrases.disagreement({model.title: seen.label for model, seen in readings.items()})
    view: dict[str, Any] = {"disagreement": flag}
    if agreed := ensemble.consensus(readings):
        voters = ensemble.voters(readings)
        seen = [readings[model] for model in voters]
        view["consensus"] = verdict_view(agreed) | {
            "voters": [model.title for model in voters],
            "calibrated": ensemble.fitted_ensemble(voters) is not None,
            "maps": {name: _heat_view(ensemble.agreement(seen, name), Box()) for name in CLASSES},
        }
    return view
