"""From a film to a chest: refuse what is not one, put it upright, and find its lungs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from covid_models.errors import LateralFilm, RefusedFilm
from covid_models.imaging.chest import Chest
from covid_models.imaging.film import Film
from covid_models.imaging.geometry import Box, bounds, posed, resize, shrink, standardise
from covid_models.imaging.quality import LIMITS, WARNINGS, moire
from covid_models.imaging.tones import thinned

SCOUT_SIDE = 128
# A scout tells these apart. One whose config.json lists no kinds knows the first five.
KINDS = ("frontal", "lateral", "scan", "other-part", "picture", "several")
SEVERAL_FILMS = "The picture holds two or more films. Crop it to one frontal film."
NOT_A_CHEST = "This is not a frontal chest X-ray"
RESEMBLES = {
    "lateral": "a lateral view",
    "scan": "a CT or MRI slice",
    "other-part": "an X-ray of another body part, or of a piece of the chest",
    "picture": "a photograph, a drawing, text or noise",
    "several": "two or more films side by side",
}
OTHER_MODALITIES = {
    "CT": "CT",
    "MR": "MRI",
    "US": "ultrasound",
    "MG": "mammography",
    "PT": "PET",
    "NM": "nuclear medicine",
}
MAX_ASPECT = 4
SMALL_LUNGS = 0.5  # lungs that span less of the film than this get a closer look
LUNG_AREA = (0.06, 0.65)


class DetectorOutput(NamedTuple):
    kinds: np.ndarray  # probabilities of KINDS
    pose: int
    masks: np.ndarray
    ood_distance: float  # how far out of the distribution of training chests the picture lies
    features: np.ndarray  # (channels, rows, columns)


class ChestDetector:
    """`scout` runs the network, and `config` is its config.json."""

    def __init__(
        self, scout: Callable[[np.ndarray], Sequence[np.ndarray]], config: Mapping[str, Any]
    ) -> None:
        self._scout, self.limits, self._probes = scout, config["limits"], config.get("probes", {})

    def find(self, film: Film) -> Chest:
        if film.study.modality in OTHER_MODALITIES:
            name = OTHER_MODALITIES[film.study.modality]
            raise RefusedFilm(f"{NOT_A_CHEST}: its DICOM header says it is {name}.")
        if max(film.pixels.shape) > MAX_ASPECT * min(film.pixels.shape):
            raise RefusedFilm(f"{NOT_A_CHEST}: it is a long, narrow strip.")
        chest, seen = self.best_view(film)
        if reason := self._refusal(chest, seen):
            # A ripple hides the chest from the scout, and is then the better explanation.
            rippled = moire(chest.pixels) > LIMITS.moire
            error = LateralFilm if KINDS[seen.kinds.argmax()] == "lateral" else RefusedFilm
            raise error(f"{reason} {WARNINGS['moire']}" if rippled else reason)
        return chest

    def _refusal(self, chest: Chest, seen: DetectorOutput) -> str:
        if not self._is_frontal(seen):
            nearest = KINDS[1 + int(seen.kinds[1:].argmax())]
            if nearest == "several" and seen.kinds.max() >= self.limits["frontal"]:
                return SEVERAL_FILMS
            return f"{NOT_A_CHEST}. It is most like {RESEMBLES[nearest]}."
        if not LUNG_AREA[0] < chest.lungs.mean() < LUNG_AREA[1]:
            return f"{NOT_A_CHEST}: no lungs were found in it."
        if seen.ood_distance > self.limits["ood_distance"]:
            unlike = f"{NOT_A_CHEST}, or it is too unlike any that the models have seen."
            return " ".join([unlike, *(w for w in chest.warnings if w != WARNINGS["moire"])])
        return ""

    def best_view(self, film: Film) -> tuple[Chest, DetectorOutput]:
        """An ordinary film takes one pass of the scout; a turn or small lungs add one each."""
        region = _without_border(film.pixels)
        pixels = shrink(region.cut(film.pixels))
        seen, turns, inverted = self._detect(pixels), 0, False
        if seen.pose and self._is_frontal(seen):
            turns, inverted = -seen.pose % 4, seen.pose >= 4
            # Shrunk anew, since rounding would differ from that of the upright film.
            pixels = shrink(posed(region.cut(film.pixels), turns, inverted))
            region = region.turned(turns)
            seen = self._detect(pixels)
        chest = Chest(pixels, seen.masks, region, turns, inverted, film)
        lungs = bounds(chest.lungs)
        small = min(lungs.width, lungs.height) > 0.1 and lungs.width * lungs.height < SMALL_LUNGS**2
        # Only a chest earns a closer look: a small piece of a knee can pass for one.
        if small and self._is_frontal(seen):
            region = lungs.grown(0.25).clipped().within(region)
            pixels = shrink(region.cut(chest.upright))
            seen = self._detect(pixels)
            chest = Chest(pixels, seen.masks, region, turns, inverted, film)
        probes = {
            name: np.tensordot(np.float32(probe["weights"]), seen.features, 1) + probe["bias"]
            for name, probe in self._probes.items()
        }
        return replace(chest, probes=probes), seen

    def _is_frontal(self, seen: DetectorOutput) -> bool:
        return bool(seen.kinds[0] >= self.limits["frontal"])

    def _detect(self, pixels: np.ndarray) -> DetectorOutput:
        kinds, poses, masks, ood_distance, features = self._scout(scout_input(pixels))
        return DetectorOutput(kinds, int(poses.argmax()), masks, float(ood_distance), features)


def scout_input(pixels: np.ndarray) -> np.ndarray:
    return standardise(resize(pixels, SCOUT_SIDE, SCOUT_SIDE))[None]


def _without_border(pixels: np.ndarray) -> Box:
    """Leave out a wide frame of one shade, as screenshots and slides have."""
    sample = thinned(pixels, 512)
    inner = bounds(np.abs(sample.astype(np.int16) - sample[0, 0]) > 6)
    # A thin frame does no harm, and a speck on a plain ground is no film to zoom in on.
    return (
        inner if inner.width * inner.height < 0.85 and min(inner.cut(pixels).shape) > 32 else Box()
    )
