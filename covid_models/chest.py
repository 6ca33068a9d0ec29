"""From a film to a chest: refuse what is not one, put it upright, and find its lungs."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import IO, NamedTuple

import cv2
import numpy as np

from covid_models import runtime, store
from covid_models.errors import RefusedFilm
from covid_models.film import Film, Source, read_film
from covid_models.pixels import Box, bounds, posed, resize, shrink, standardise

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


@dataclass(frozen=True, eq=False)
class Chest:
    """An upright chest with its lungs. It is found once a film, however many models read it."""

    pixels: np.ndarray  # the working copy of `region`
    masks: np.ndarray  # (2, rows, columns) logits of lung and opacity over `region`
    region: Box  # where `pixels` lies in the upright film
    turns: int  # quarter turns anticlockwise that put the film upright
    inverted: bool
    film: Film

    @cached_property
    def upright(self) -> np.ndarray:
        """The whole film at its own resolution, put right."""
        return posed(self.film.pixels, self.turns, self.inverted)

    @cached_property
    def lungs(self) -> np.ndarray:
        """True inside the lungs, over `pixels`."""
        return lung_mask(self.masks[0], self.pixels.shape)

    @property
    def corrections(self) -> list[str]:
        turned = ["", "90 degrees anticlockwise", "180 degrees", "90 degrees clockwise"][self.turns]
        notes = [f"The film was turned {turned} to stand upright."] if turned else []
        if self.inverted:
            notes.append("The film was inverted, so that bones are white.")
        return notes

    def save(self, file: IO[bytes]) -> None:
        """All that a model needs. The film at its own resolution, and its header, are left out."""
        pose = [self.turns, self.inverted]
        np.savez(file, pixels=self.pixels, masks=self.masks, region=self.region, pose=pose)

    @classmethod
    def load(cls, file: IO[bytes] | Path) -> "Chest":
        with np.load(file) as kept:
            pixels, (turns, inverted) = kept["pixels"], kept["pose"].tolist()
            region = Box(*kept["region"].tolist())
            return cls(pixels, kept["masks"], region, turns, bool(inverted), Film(pixels))


def lung_mask(logits: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The two largest patches, so that a speck elsewhere cannot stretch the crop."""
    found = (resize(logits, shape[1], shape[0]) > 0).astype(np.uint8)
    count, patches, stats, _ = cv2.connectedComponentsWithStats(found)
    keep = np.zeros(count, bool)
    keep[1 + np.argsort(stats[1:, cv2.CC_STAT_AREA])[-2:]] = True
    return keep.take(np.asarray(patches, np.intp))


class Glance(NamedTuple):
    kinds: np.ndarray  # probabilities of KINDS
    pose: int
    masks: np.ndarray
    strangeness: float


class ChestFinder:
    def __init__(self, folder: Path) -> None:
        self.config = store.read_config(folder)
        self.limits = self.config["limits"]
        self._scout = runtime.runner(folder)

    def find(self, film: Film) -> Chest:
        if film.modality in OTHER_MODALITIES:
            name = OTHER_MODALITIES[film.modality]
            raise RefusedFilm(f"{NOT_A_CHEST}: its DICOM header says it is {name}.")
        if max(film.pixels.shape) > MAX_ASPECT * min(film.pixels.shape):
            raise RefusedFilm(f"{NOT_A_CHEST}: it is a long, narrow strip.")
        chest, seen = self.best_view(film)
        if not self._is_frontal(seen):
            nearest = KINDS[1 + int(seen.kinds[1:].argmax())]
            if nearest == "several":
                raise RefusedFilm(SEVERAL_FILMS)
            raise RefusedFilm(f"{NOT_A_CHEST}. It is most like {RESEMBLES[nearest]}.")
        if not LUNG_AREA[0] < chest.lungs.mean() < LUNG_AREA[1]:
            raise RefusedFilm(f"{NOT_A_CHEST}: no lungs were found in it.")
        if seen.strangeness > self.limits["strangeness"]:
            raise RefusedFilm(f"{NOT_A_CHEST}, or it is too unlike any that the models have seen.")
        return chest

    def best_view(self, film: Film) -> tuple[Chest, Glance]:
        """An ordinary film takes one glance; a border, a turn or small lungs add one each."""
        region = _without_border(film.pixels)
        pixels = shrink(region.cut(film.pixels))
        seen = self._glance(pixels)
        turns, inverted = -seen.pose % 4, seen.pose >= 4
        if seen.pose and self._is_frontal(seen):
            # Shrunk anew, since rounding would differ from that of the upright film.
            pixels = shrink(posed(region.cut(film.pixels), turns, inverted))
            region = region.turned(turns)
            seen = self._glance(pixels)
        chest = Chest(pixels, seen.masks, region, turns, inverted, film)
        lungs = bounds(chest.lungs)
        small = min(lungs.width, lungs.height) > 0.1 and lungs.width * lungs.height < SMALL_LUNGS**2
        # Only a chest earns a closer look: a small piece of a knee can pass for one.
        if small and self._is_frontal(seen):
            region = lungs.grown(0.25).clipped().within(region)
            pixels = shrink(region.cut(chest.upright))
            seen = self._glance(pixels)
            chest = Chest(pixels, seen.masks, region, turns, inverted, film)
        return chest, seen

    def _is_frontal(self, seen: Glance) -> bool:
        return bool(seen.kinds[0] >= self.limits["frontal"])

    def _glance(self, pixels: np.ndarray) -> Glance:
        kinds, poses, masks, strangeness = self._scout(scout_input(pixels))
        return Glance(kinds, int(poses.argmax()), masks, float(strangeness))


def scout_input(pixels: np.ndarray) -> np.ndarray:
    return standardise(resize(pixels, SCOUT_SIDE, SCOUT_SIDE))[None]


def _without_border(pixels: np.ndarray) -> Box:
    """Leave out a wide frame of one shade, as screenshots and slides have."""
    step = max(1, min(pixels.shape) // 512)
    sample = pixels[::step, ::step]
    inner = bounds(np.abs(sample.astype(np.int16) - sample[0, 0]) > 6)
    # A thin frame does no harm, and a speck on a plain ground is no film to zoom in on.
    return (
        inner if inner.width * inner.height < 0.85 and min(inner.cut(pixels).shape) > 32 else Box()
    )


@cache
def shipped_finder() -> ChestFinder:
    return ChestFinder(store.SHIPPED / "scout")


def find_chest(source: Source | Chest) -> Chest:
    """Read and check a film. Give the result to several models to do this work once."""
    if isinstance(source, Chest):
        return source
    film = read_film(source)
    return shipped_finder().find(film)
