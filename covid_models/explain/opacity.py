"""How much of each lung is opaque, and outlines to draw."""

from typing import NamedTuple

import cv2
import numpy as np

from covid_models.imaging.chest import Chest
from covid_models.imaging.geometry import bounds, resize

OPAQUE_FROM = -0.5  # log odds; here the extent runs neither high nor low on validation films

Outline = list[tuple[float, float]]  # a closed line, in shares of the upright film


class Extent(NamedTuple):
    """Opaque shares from 0 to 1. The patient's right lung is the one on the picture's left."""

    right: float
    left: float
    both: float


def opacity_mask(chest: Chest) -> np.ndarray:
    return (resize(chest.masks[1], *chest.pixels.shape[::-1]) > OPAQUE_FROM) & chest.lungs


def lung_sides(chest: Chest) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the patient's right lung and left lung."""
    lungs, box = chest.lungs, bounds(chest.lungs)
    # The lungs part where the fewest of their pixels lie, near the middle of their box.
    first, last = (round((box.left + share * box.width) * lungs.shape[1]) for share in (0.3, 0.7))
    right = np.arange(lungs.shape[1]) < first + lungs[:, first : last + 1].sum(0).argmin()
    return lungs & right, lungs & ~right


def extent(chest: Chest) -> Extent:
    opaque, parts = opacity_mask(chest), (*lung_sides(chest), chest.lungs)
    return Extent(*(float(opaque[part].sum() / max(1, part.sum())) for part in parts))


def outlines(chest: Chest, mask: np.ndarray) -> list[Outline]:
    """Trace a mask that lies over the chest's working copy."""
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    region = chest.region
    scale = np.array([region.width, region.height]) / mask.shape[::-1]
    lines = []
    for contour in contours:
        if len(contour) >= 12:
            smooth = np.mean([np.roll(contour[:, 0], step, 0) for step in range(-2, 3)], axis=0)
            points = (smooth[::3] + 0.5) * scale + (region.left, region.top)
            lines.append([(x, y) for x, y in points.round(4).tolist()])
    return lines
