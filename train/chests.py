"""Each case's chest, found by the same code as in prediction and kept on disk between runs."""

import hashlib
import inspect
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from tqdm import tqdm

from covid_models import chest, dicom, film, pixels
from covid_models.chest import Chest, find_chest, shipped_finder
from covid_models.errors import RefusedFilm, UnreadableFilm
from covid_models.files import replacing
from covid_models.pixels import posed, resize
from train import team
from train.data import Case, read_mask


def cache_folder() -> Path:
    return Path(os.environ.get("COVID_CXR_TRAIN_CACHE", "runs/cache"))


@cache
def _finder_version() -> str:
    """Changes with the scout and with the code around it, so a stale chest is never used."""
    config = shipped_finder().config
    parts = [
        config["sha256"],
        config["limits"],
        *map(inspect.getsource, (chest, dicom, film, pixels)),
    ]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


class Chests:
    """The usable cases with their chests, and the reason for each of the others."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self.cases: list[Case] = []
        self.failures: dict[Case, RefusedFilm | UnreadableFilm] = {}
        self._paths: dict[Path, Path] = {}
        if team.size() > 1:  # each process finds its share, and then meets the rest in the cache
            self._add(team.own_share(cases))
            team.gathered([])
            self.cases.clear()
            self.failures.clear()
        self._add(cases)

    def _add(self, cases: Sequence[Case]) -> None:
        for case in tqdm(cases, desc="finding lungs", unit="film", delay=3, mininterval=5):
            try:
                self._paths[case.image] = _cached(case.image)
                self.cases.append(case)
            except (RefusedFilm, UnreadableFilm) as error:
                self.failures[case] = error.with_traceback(None)

    def among(self, cases: Sequence[Case]) -> "Chests":
        """Some of the usable films, which may have been given other splits or groups since."""
        part = Chests([])
        part.cases, part._paths = list(cases), self._paths
        return part

    def __getitem__(self, case: Case) -> Chest:
        return Chest.load(self._paths[case.image])


def _cached(image: Path) -> Path:
    try:
        facts = image.resolve(), image.stat().st_size, image.stat().st_mtime_ns
    except OSError as error:
        raise UnreadableFilm(f"The file cannot be opened: {error.strerror}.") from None
    name = hashlib.sha256(repr(facts).encode()).hexdigest()
    path = cache_folder() / _finder_version() / f"{name}.npz"
    if not path.exists():
        found = find_chest(image)
        with replacing(path) as draft, draft.open("wb") as file:
            found.save(file)
    return path


def mask_over(chest: Chest, path: Path) -> np.ndarray:
    """A mask drawn on the published film, laid over the chest's working copy: 0 to 255."""
    mask = chest.region.cut(posed(read_mask(path), chest.turns, inverted=False))
    return resize(mask, *chest.pixels.shape[::-1])
