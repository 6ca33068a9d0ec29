"""What spoils a chest film, measured on its working copy. The limits come from validation films."""

from typing import NamedTuple

import cv2
import numpy as np

from covid_models.imaging.geometry import bounds, resize

SIDE = 128


class Quality(NamedTuple):
    cut_off: float  # how much of the lungs' width or height runs into an edge of the film
    washed_out: float  # the share of the chest that is as white as the film gets
    burnt_out: float  # the share of the lungs that is as black as the film gets
    glare: float  # the scout's log odds of glare at the likeliest place, above zero if there is any
    moire: float  # the strongest regular ripple, as a share of the lungs' own contrast


LIMITS = Quality(cut_off=0.55, washed_out=0.2, burnt_out=0.3, glare=0.0, moire=0.05)
WARNINGS = {
    "cut_off": "Part of the lungs is cut off or missing.",
    "washed_out": "The film is washed out: much of the chest is plain white.",
    "burnt_out": "The film is too dark: much of the lungs is plain black.",
    "glare": "Glare or a dense object covers part of the lungs.",
    "moire": "A moire pattern covers the film, as in a photo of a screen.",
}


def quality_warnings(pixels: np.ndarray, lungs: np.ndarray, glare: float) -> list[str]:
    measured = zip(Quality._fields, measure_quality(pixels, lungs, glare), LIMITS, strict=True)
    return [WARNINGS[name] for name, value, limit in measured if value > limit]


def measure_quality(pixels: np.ndarray, lungs: np.ndarray, glare: float) -> Quality:
    small = resize(pixels, SIDE, SIDE)
    inside = resize(lungs.astype(np.uint8), SIDE, SIDE)
    if not inside.any():
        return Quality(1, 0, 0, 0, 0)
    # The hull of both lungs also holds the heart and spine, and whatever hides a part of a lung.
    hull = cv2.fillConvexPoly(np.zeros_like(inside), cv2.convexHull(cv2.findNonZero(inside)), 1) > 0
    # Opening removes arrows, letters and wires, which are white too.
    solid = cv2.morphologyEx(small, cv2.MORPH_OPEN, np.ones((5, 5)))
    darkest, brightest = int(small.min()), int(solid.max())
    near = max(2, (brightest - darkest) // 50)
    return Quality(
        _cut_off(small, inside),
        float(np.mean(solid[hull] >= brightest - near)),
        float(np.mean(small[inside > 0] <= darkest + near // 2)),
        glare,
        moire(bounds(lungs).cut(pixels)),
    )


def _cut_off(pixels: np.ndarray, lungs: np.ndarray) -> float:
    """An edge is the picture's own, or where a band of one shade begins, as in a damaged JPEG."""
    touching = []
    for turns in range(4):
        film, mask = np.rot90(pixels, turns), np.rot90(lungs, turns)
        edge = int(np.argmax(np.ptp(film, axis=1) > 2))
        touching.append(mask[: edge + (4 if edge > 2 else 1)].any(0).sum() / mask.any(0).sum())
    touching[2] *= 1.5  # a whole film's apices and sides often touch its edge, but its bases do not
    return float(max(touching))


def moire(chest: np.ndarray) -> float:
    """Anatomy spreads over the spectrum. A ripple stands out from the frequencies around it."""
    if min(chest.shape) < 32:
        return 0.0
    rows, columns = (min(side, 192) // 32 * 32 for side in chest.shape)
    top, left = (chest.shape[0] - rows) // 2, (chest.shape[1] - columns) // 2
    part = chest[top : top + rows, left : left + columns].astype(np.float32)
    window = cv2.createHanningWindow((columns, rows), cv2.CV_32F)
    spectrum = cv2.dft((part - part.mean()) * window, flags=cv2.DFT_COMPLEX_OUTPUT)
    amplitude = np.fft.fftshift(np.hypot(spectrum[..., 0], spectrum[..., 1])) * 2 / window.sum()
    down, across = (np.fft.fftshift(np.fft.fftfreq(side)) for side in (rows, columns))
    # Ribs repeat too, but more slowly than this.
    fine = np.hypot(down[:, None], across) > 0.09
    excess = amplitude - 3 * cv2.blur(amplitude, (9, 9))
    return float(excess[fine].max() / max(float(part.std()), 1))
