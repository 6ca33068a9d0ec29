"""What the scout learns from: chests with masks, chests turned or inverted, and all else."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from torch.utils.data import Dataset

from covid_eval.cases import Case, read_mask
from covid_eval.csv_io import read_table
from covid_models.imaging.detector import KINDS, scout_input
from covid_models.imaging.geometry import Box, posed, resize, warp
from covid_models.imaging.reader import read_film
from covid_models.networks.scout import POSES, Scout

from ..data import augment
from ..data.dataset import balanced_odds
from ..data.marks import draw_marks
from . import decoys

SIDE = decoys.SIDE
IGNORED = -100
KIND_OF = {"lateral-chest": "lateral", "chest-ct": "scan", "head": "scan", "abdomen": "scan"}
SHARES = {"normal": 0.33, "pneumonia": 0.15, "covid": 0.42, "other": 0.1, "non-covid": 0.3}


def read_non_chests(data: Sequence[Path], split: str) -> dict[str, list[Path]]:
    """The corpus's pictures that are not frontal chests, by kind."""
    kinds: dict[str, list[Path]] = {}
    tables = [folder / "not-frontal-chest.csv" for folder in data]
    for table in [table for table in tables if table.is_file()] or tables:
        for row in read_table(table, ["image"], ["kind"], ["split"]):
            if row["split"] == split:
                kinds.setdefault(row["kind"], []).append(table.parent / row["image"])
    return kinds


@cache
def _film(path: Path) -> np.ndarray:
    return resize(read_film(path).pixels, SIDE, SIDE)


@cache
def _mask(path: Path) -> np.ndarray:
    return resize(read_mask(path), SIDE, SIDE)


class ScoutDataset(Dataset[dict[str, Any]]):
    def __init__(self, cases: Sequence[Case], non_chests: dict[str, list[Path]], seed: int) -> None:
        self.non_chests, self.seed = non_chests, seed
        self.pools = [
            (pool, balanced_odds(pool, SHARES).cumsum())
            for pool in (cases, [case for case in cases if case.lungs])
        ]

    def __getitem__(self, index: int) -> dict[str, Any]:
        rng = np.random.default_rng([self.seed, index])
        masks = np.zeros((SIDE, SIDE, 2), np.uint8)  # lungs, opacity
        known = [False, False]
        kind, pose, share = "frontal", 0, rng.random()
        if share < 0.07:
            film, kind = decoys.montage(rng, self._panels(rng)), "several"
            pose = int(rng.integers(POSES)) * (rng.random() < 0.2)
        elif share < 0.27:
            film, kind = self._non_chest(rng)
            pose, known[0] = int(rng.integers(POSES)) * (rng.random() < 0.6), True
        elif share < 0.36:
            film, pose = _film(self._case(rng, masked=False).image), int(rng.integers(1, POSES))
        else:
            case = self._case(rng, masked=share > 0.5)
            film = _film(case.image)
            outlined = case.lesions is not None and case.lesion_kind != "boxes"
            known = [case.lungs is not None, outlined or case.label == "normal"]
            if case.lesions and outlined:
                masks[..., 1] = _mask(case.lesions)
            if case.lungs:
                masks[..., 0] = _mask(case.lungs)
                if rng.random() < 0.12:
                    film, known[1] = augment.white_out(rng, film, masks[..., 0].copy()), False
                if rng.random() < 0.1:
                    film, masks = _cut_off(rng, film, masks)
            if rng.random() < (0.4 if case.label == "normal" else 0.15):
                film = augment.harshen(rng, film)
        if rng.random() < 0.25:
            film = draw_marks(rng, film)
        film, masks = _reframe(rng, augment.restyle(rng, film), masks, pose >= 4)
        return {
            "film": scout_input(posed(film, pose % 4, False)),
            "masks": resize(masks, Scout.size // 2, Scout.size // 2).transpose(2, 0, 1) / 255,
            "known": np.array(known, np.float32),
            "kind": KINDS.index(kind),
            "pose": pose if kind == "frontal" else IGNORED,
        }

    def _case(self, rng: Generator, masked: bool) -> Case:
        cases, odds = self.pools[masked]
        return cases[int(odds.searchsorted(rng.random() * odds[-1]))]

    def _panels(self, rng: Generator) -> Iterator[np.ndarray]:
        """A frontal chest, then more of them, or what a figure shows beside one."""
        yield _film(self._case(rng, masked=False).image)
        beside = [*self.non_chests.get("lateral-chest", []), *self.non_chests.get("chest-ct", [])]
        while True:
            other = beside and rng.random() < 0.3
            yield _film(
                beside[rng.integers(len(beside))] if other else self._case(rng, False).image
            )

    def _non_chest(self, rng: Generator) -> tuple[np.ndarray, str]:
        share = rng.random()
        if share < 0.25:
            return decoys.PICTURES[rng.integers(len(decoys.PICTURES))](rng), "picture"
        if share < 0.42:
            return decoys.fragment(rng, _film(self._case(rng, masked=False).image)), "other-part"
        # Lateral chests are the nearest miss, so they are drawn three times as often.
        names = [n for n in self.non_chests for _ in range(3 if n == "lateral-chest" else 1)]
        name = names[rng.integers(len(names))]
        paths = self.non_chests[name]
        return _film(paths[rng.integers(len(paths))]), KIND_OF.get(name, "other-part")


def _cut_off(rng: Generator, film: np.ndarray, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lose one edge of the film, so that the scout follows a lung right up to where it ends."""
    edge = rng.choice(4, p=[0.2, 0.2, 0.2, 0.4])
    lost = rng.uniform(0.25, 0.55) if edge == 3 else rng.uniform(0.15, 0.33)
    kept = Box(*(abs(n // 2 - lost * (n == edge)) for n in range(4)))
    return resize(kept.cut(film), SIDE, SIDE), resize(kept.cut(masks), SIDE, SIDE)


def _reframe(
    rng: Generator, film: np.ndarray, masks: np.ndarray, inverted: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Move the film, at times deep inside a border of any shade, and write on it."""
    if rng.random() < 0.2:
        matrix = augment.jitter(rng, SIDE, 3, (1.15, 2.0), 0.18)
        matrix[:2] = (matrix @ _letterbox(rng))[:2]
    else:
        matrix = augment.jitter(rng, SIDE, rng.choice([6, 18]), (0.82, 1.15), 0.06)
    inside = warp(np.full_like(film, 255), matrix[:2], SIDE, cv2.BORDER_CONSTANT) > 127
    film = warp(posed(film, 0, inverted), matrix[:2], SIDE, cv2.BORDER_REPLICATE)
    if rng.random() < 0.85:
        film[~inside] = rng.choice([0, 0, 255, int(rng.integers(256))])
    if rng.random() < 0.4:
        film = augment.scribble(rng, film, int(rng.integers(1, 6)))
    return film, warp(masks, matrix[:2], SIDE, cv2.BORDER_CONSTANT)


def _letterbox(rng: Generator) -> np.ndarray:
    """A wide or tall border squeezes the film one way once the picture is made square."""
    squeeze = np.exp(rng.uniform(-0.25, 0.25))
    scales = np.array([squeeze, 1 / squeeze])
    matrix = np.diag([*scales, 1.0])
    matrix[:2, 2] = (1 - scales) * (SIDE - 1) / 2
    return matrix
