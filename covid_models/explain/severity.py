"""A Brixia-style score (Borghesi and Maroldi, 2020): 0 to 3 in each of six zones of the lungs."""

from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from covid_models.explain.opacity import lung_sides
from covid_models.imaging.chest import Chest
from covid_models.imaging.geometry import resize
from covid_models.outputs import log_sigmoid
from covid_models.storage import store


class Severity(NamedTuple):
    zones: tuple[float, ...]  # the right lung from the top down, then the left
    total: float  # from 0 to 18


def zone_means(chest: Chest, maps: np.ndarray) -> np.ndarray:
    """(maps, rows, columns) over the chest -> (6, maps). A zone is a third of its lung's height."""
    rows, weights = np.arange(len(chest.lungs))[:, None], []
    for lung in lung_sides(chest):
        (heights,) = np.nonzero(lung.any(1))
        edges = np.linspace(heights[0], heights[-1] + 1, 4) if len(heights) else np.zeros(4)
        for top, bottom in pairwise(edges):
            zone = (lung & (top <= rows) & (rows < bottom)).astype(np.float32)
            weights.append(resize(zone, *maps.shape[:0:-1]).ravel())
    shares = np.array(weights) / np.sum(weights, 1, keepdims=True).clip(1e-6)
    return shares @ maps.reshape(len(maps), -1).T


def opacity_features(chest: Chest) -> np.ndarray:
    """(6, 4): how opaque each zone is, as a chance and as log odds, and the same for all six."""
    zones = zone_means(chest, np.stack([np.exp(log_sigmoid(chest.masks[1])), chest.masks[1]]))
    return np.hstack([zones, np.broadcast_to(zones.mean(0), zones.shape)])


@cache
def _opacity_weights() -> list[float]:
    return list(store.read_config(store.SCOUT)["probes"]["severity"]["opacity"])


def severity(chest: Chest) -> Severity:
    scores = zone_means(chest, chest.probes["severity"][None])[:, 0]
    zones = (scores + opacity_features(chest) @ _opacity_weights()).clip(0, 3).round(1)
    return Severity(tuple(zones.tolist()), round(float(zones.sum()), 1))
