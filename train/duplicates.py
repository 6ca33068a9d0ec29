"""Copies of one film, even if resized, cropped, brightened or saved again."""

import cv2
import numpy as np

from covid_models.chest import Chest
from covid_models.pixels import resize
from covid_models.prepare import Preparation

SIDE = 24
ALIKE = 0.9  # correlation of two signatures
TABLES = 48
NEIGHBOURS = 6


def signature(chest: Chest) -> np.ndarray:
    """The lung crop's ribs and markings, without the outline that all chests share."""
    film = resize(Preparation(8 * SIDE, margin=0.0)(chest)[0], SIDE, SIDE)
    detail = (film - cv2.GaussianBlur(film, (0, 0), 1.5)).ravel()
    return (detail / max(float(np.linalg.norm(detail)), 1e-6)).astype(np.float16)


def alike_pairs(signatures: np.ndarray) -> list[tuple[int, int]]:
    """Sorting by random hyperplanes puts copies side by side, so not all pairs need comparing."""
    rng, pairs = np.random.default_rng(0), set()
    vectors = signatures.astype(np.float32)
    for _ in range(TABLES):
        sides = vectors @ rng.standard_normal((vectors.shape[1], 32), np.float32)
        order = np.lexsort((sides > np.median(sides, axis=0)).T)
        ranked = vectors[order]
        for gap in range(1, NEIGHBOURS + 1):
            (near,) = np.nonzero(np.einsum("ij,ij->i", ranked[:-gap], ranked[gap:]) >= ALIKE)
            found = zip(order[near].tolist(), order[near + gap].tolist(), strict=True)
            pairs |= {(min(pair), max(pair)) for pair in found}
    return sorted(pairs)
