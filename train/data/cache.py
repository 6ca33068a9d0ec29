"""Each case's chest, found by the same code as in prediction and kept on disk between runs."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from tqdm import tqdm

from covid_eval.cases import Case, read_mask
from covid_models import imaging
from covid_models.errors import RefusedFilm, UnreadableFilm
from covid_models.imaging.chest import Chest
from covid_models.imaging.film import Film
from covid_models.imaging.geometry import posed, resize
from covid_models.imaging.reader import read_film
from covid_models.scout import find_chest
from covid_models.storage import store
from covid_models.storage.files import replacing

from ..engine import distributed
from .augment import as_bytes

_NOT_IN_A_CHEST = ("quality.py", "preparation.py")


@cache
def _detector_version() -> str:
    """Changes with the scout and with the code around it, so a stale chest is never used."""
    config = store.read_config(store.SCOUT)
    sources = sorted(Path(imaging.__file__).parent.glob("*.py"))
    code = [path.read_bytes() for path in sources if path.name not in _NOT_IN_A_CHEST]
    return hashlib.sha256(
        repr([config["sha256"], config["limits"], config.get("probes"), code]).encode()
    ).hexdigest()[:12]


def content_of(film: Film) -> str:
    """The same for a film under any name or header."""
    return hashlib.sha256(np.ascontiguousarray(film.pixels).data).hexdigest()[:32]


class ChestCache:
    """The usable cases with their chests, and the reason for each of the others."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self.cases: list[Case] = []
        self.failures: dict[Case, RefusedFilm | UnreadableFilm] = {}
        self._paths: dict[Path, Path] = {}
        self._noise = 0.0
        # Each process finds its share, and then meets the rest in the cache.
        if distributed.world_size() > 1:
            self._add(distributed.shard(cases))
            distributed.all_gather([])
            self.cases.clear()
            self.failures.clear()
        self._add(cases)

    def _add(self, cases: Sequence[Case]) -> None:
        for case in tqdm(cases, desc="finding lungs", unit="film", delay=3, mininterval=5):
            try:
                path = self._paths[case.image] = _cached(case.image)
            except (RefusedFilm, UnreadableFilm) as error:
                self.failures[case] = error.with_traceback(None)
            else:
                with np.load(path) as kept:
                    self.cases.append(replace(case, content=str(kept["content"])))

    def among(self, cases: Sequence[Case]) -> "ChestCache":
        """Some of the usable films, which may have been given other splits or groups since."""
        part = ChestCache([])
        part.cases, part._paths, part._noise = list(cases), self._paths, self._noise
        return part

    def with_noise(self, spread: float) -> "ChestCache":
        """The same films under Gaussian noise, whose spread is a share of each film's own."""
        noisy = self.among(self.cases)
        noisy._noise = spread
        return noisy

    def __getitem__(self, case: Case) -> Chest:
        chest = Chest.load(self._paths[case.image])
        if not self._noise:
            return chest
        pixels, rng = chest.pixels, np.random.default_rng(int(chest.pixels.sum()))
        grain = rng.normal(0, self._noise * pixels.std(), pixels.shape)
        return replace(chest, pixels=as_bytes(pixels + grain))


def _cached(image: Path) -> Path:
    try:
        facts = image.resolve(), image.stat().st_size, image.stat().st_mtime_ns
    except OSError as error:
        raise UnreadableFilm(f"The file cannot be opened: {error.strerror}.") from None
    name = hashlib.sha256(repr(facts).encode()).hexdigest()
    # Apart from the cache of downloads, which promises to hold nothing of any film.
    path = Path(
        os.environ.get("COVID_CXR_TRAIN_CACHE", "runs/cache"), _detector_version(), f"{name}.npz"
    )
    if not path.exists():
        film = read_film(image)
        found = find_chest(film)
        with replacing(path) as draft, draft.open("wb") as file:
            found.save(file, content=content_of(film))
    return path


def mask_over(chest: Chest, path: Path) -> np.ndarray:
    """A mask drawn on the published film, laid over the chest's working copy: 0 to 255."""
    mask = chest.region.cut(posed(read_mask(path), chest.turns, inverted=False))
    return resize(mask, *chest.pixels.shape[::-1])
