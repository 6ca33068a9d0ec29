"""One record a film: what a model said of it, beside the truth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from covid_eval.cases import Case
from covid_models import ensemble
from covid_models.imaging.geometry import place
from covid_models.model import Model
from covid_models.prediction import Explanation, Prediction


@dataclass(frozen=True)
class Scored:
    case: Case
    prediction: Prediction | None
    status: str = "ok"  # or "refused", or "error"
    reason: str = ""
    pointing: dict[str, float] = field(default_factory=dict)  # on films with lesion marks

    @property
    def called(self) -> str:
        return self.prediction.label if self.prediction else self.status


def pointing(seen: Explanation, truth: str, lesions: np.ndarray) -> dict[str, float]:
    """Does the hottest point lie in a marked lesion, and would a blind guess have?"""
    chest = seen.chest

    def hits(name: str) -> bool:
        heat = place(seen.smooth(name), seen.box.inside(chest.region), lesions.shape)
        return bool(heat.max() > 0 and lesions.flat[heat.argmax()])

    centres = cv2.connectedComponentsWithStats(chest.lungs.astype(np.uint8))[3][1:].astype(int)
    return {
        "true_class": hits(truth),
        "as_shown": seen.label in ("pneumonia", "covid") and hits(seen.label),
        "lung_centre": float(lesions[centres[:, 1], centres[:, 0]].mean()),
        "random_lung_point": float(lesions[chest.lungs].mean()),
        "heat_in_lungs": seen.share_in_lungs(truth) or 0.0,
    }


def consensus_records(scored: Mapping[Model, Sequence[Scored]]) -> list[Scored]:
    """The consensus on each film. Every model's records are of the same films, in one order."""
    records = []
    for film in zip(*scored.values(), strict=True):
        readings = {
            model: r.prediction for model, r in zip(scored, film, strict=True) if r.prediction
        }
        records.append(replace(film[0], prediction=ensemble.consensus(readings), pointing={}))
    return records
