"""Ways to spoil a good film, to measure whether the scout notices."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from covid_models.imaging.geometry import Box

from ..data.augment import as_bytes


def cut_off(rng: Generator, pixels: np.ndarray, lungs: Box) -> np.ndarray:
    """A quarter to a half of the lungs' height, or a fifth of their width, is lost."""
    down, across = lungs.height * rng.uniform(0.25, 0.5), lungs.width * rng.uniform(0.15, 0.25)
    kept = [
        Box(bottom=lungs.bottom - down),
        Box(bottom=lungs.bottom - down),
        Box(top=lungs.top + down),
        Box(left=lungs.left + across),
    ]
    return kept[rng.integers(len(kept))].cut(pixels).copy()


def wash_out(rng: Generator, pixels: np.ndarray, lungs: Box) -> np.ndarray:
    return as_bytes(pixels * (255 / max(1, np.percentile(lungs.cut(pixels), rng.uniform(30, 55)))))


def add_glare(rng: Generator, pixels: np.ndarray, lungs: Box) -> np.ndarray:
    rows, columns = np.indices(pixels.shape) / np.reshape(pixels.shape, (2, 1, 1))
    across = lungs.left + lungs.width * rng.choice([0.2, 0.8])
    down = lungs.top + lungs.height * rng.uniform(0.3, 0.7)
    glow = np.exp(-((columns - across) ** 2 + (rows - down) ** 2) / rng.uniform(0.1, 0.2) ** 2)
    return as_bytes(pixels + rng.uniform(150, 255) * glow)


def add_moire(rng: Generator, pixels: np.ndarray, _: Box) -> np.ndarray:
    rows, columns = np.indices(pixels.shape) / min(pixels.shape)
    angle, waves = rng.uniform(0, np.pi), rng.uniform(20, 80)
    along = rows * np.sin(angle) + columns * np.cos(angle) + rng.uniform(0, 0.05) * rows**2
    return as_bytes(pixels * (1 + rng.uniform(0.08, 0.2) * np.sin(2 * np.pi * waves * along)))


SPOILERS: dict[str, Callable[[Generator, np.ndarray, Box], np.ndarray]] = {
    "lungs cut off": cut_off,
    "washed out": wash_out,
    "glare": add_glare,
    "moire": add_moire,
    "two films": lambda _, pixels, __: np.hstack([pixels, pixels[:, ::-1]]),
}
