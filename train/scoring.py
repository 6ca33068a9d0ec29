"""Run a model over labelled films and keep one record a film."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np
from tqdm import tqdm

from covid_models.chest import Chest
from covid_models.model import Model
from covid_models.pixels import place
from covid_models.result import Explanation, Prediction
from train import team
from train.augment import as_bytes
from train.chests import Chests, mask_over
from train.data import Case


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


def score(model: Model, chests: Chests, noise: float = 0.0) -> list[Scored]:
    """`noise` is the spread of added Gaussian noise, as a share of each film's own."""
    records = [
        Scored(case, None, error.status, str(error)) for case, error in chests.failures.items()
    ]
    own = tqdm(team.own_share(chests.cases), model.title, unit="film", delay=3, mininterval=5)
    read = [
        scored(case, model.explain(_noisy(chests[case], noise) if noise else chests[case]))
        for case in own
    ]
    return records + team.gathered(read)


def scored(case: Case, seen: Explanation) -> Scored:
    return Scored(case, seen.prediction(), pointing=_pointing(case, seen))


def _noisy(chest: Chest, noise: float) -> Chest:
    pixels = chest.pixels
    grain = np.random.default_rng(int(pixels.sum())).normal(0, noise * pixels.std(), pixels.shape)
    return replace(chest, pixels=as_bytes(pixels + grain))


def _pointing(case: Case, seen: Explanation) -> dict[str, float]:
    """Does the hottest point lie in a marked lesion, and would a blind guess have?"""
    if case.lesions is None or case.label not in seen.probabilities:
        return {}
    chest = seen.chest
    lesions = mask_over(chest, case.lesions) > 127

    def hits(name: str) -> bool:
        heat = place(seen.smooth(name), seen.box.inside(chest.region), lesions.shape)
        return bool(heat.max() > 0 and lesions.flat[heat.argmax()])

    centres = cv2.connectedComponentsWithStats(chest.lungs.astype(np.uint8))[3][1:].astype(int)
    return {
        "true_class": hits(case.label),
        "as_shown": seen.label in ("pneumonia", "covid") and hits(seen.label),
        "lung_centre": float(lesions[centres[:, 1], centres[:, 0]].mean()),
        "random_lung_point": float(lesions[chest.lungs].mean()),
        "heat_in_lungs": seen.share_in_lungs(case.label) or 0.0,
    }
