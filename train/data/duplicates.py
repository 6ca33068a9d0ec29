"""Copies of one film, even if resized, cropped, brightened or saved again."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from covid_models.imaging.chest import Chest
from covid_models.imaging.geometry import resize
from covid_models.imaging.preparation import Preparation

SIDE = 24
ALIKE = 0.9  # correlation of two signatures
TABLES = 48
NEIGHBOURS = 6
BLOCK = 4096  # signatures held at full precision at once


def signature(chest: Chest) -> np.ndarray:
    """The lung crop's ribs and markings, without the outline that all chests share."""
    film = resize(Preparation(8 * SIDE, margin=0.0)(chest)[0], SIDE, SIDE)
    detail = (film - cv2.GaussianBlur(film, (0, 0), 1.5)).ravel()
    return (detail / max(float(np.linalg.norm(detail)), 1e-6)).astype(np.float16)


def signatures(chests: Iterable[Chest], count: int) -> np.ndarray:
    return np.fromiter(map(signature, chests), np.dtype((np.float16, SIDE**2)), count)


def alike_pairs(vectors: np.ndarray) -> list[tuple[int, int]]:
    """Sorting by random hyperplanes puts copies side by side, so not all pairs need comparing."""
    rng = np.random.default_rng(0)
    pairs: set[tuple[int, int]] = set()
    starts = range(0, len(vectors), BLOCK)
    for _ in range(TABLES):
        planes = rng.standard_normal((vectors.shape[1], 32), np.float32)
        sides = np.concatenate([vectors[at : at + BLOCK] @ planes for at in starts])
        order = np.lexsort((sides > np.median(sides, axis=0)).T)
        for at in starts:
            pairs.update(_alike_neighbours(vectors, order[at : at + BLOCK + NEIGHBOURS]))
    return sorted(pairs)


def _alike_neighbours(vectors: np.ndarray, order: np.ndarray) -> Iterator[tuple[int, int]]:
    ranked = vectors[order].astype(np.float32)
    for gap in range(1, NEIGHBOURS + 1):
        (near,) = np.nonzero(np.einsum("ij,ij->i", ranked[:-gap], ranked[gap:]) >= ALIKE)
        found = zip(order[near].tolist(), order[near + gap].tolist(), strict=True)
        yield from ((min(pair), max(pair)) for pair in found)
