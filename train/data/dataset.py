"""What a classifier learns from: an endless, seeded stream of augmented films."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from covid_eval.cases import LABELS, Case
from covid_models.imaging.geometry import resize
from covid_models.imaging.preparation import Preparation
from covid_models.networks.base import Network
from covid_models.runtime.device import best_device

from ..engine.precision import low_precision
from ..recipes import Recipe
from . import augment
from .cache import ChestCache, mask_over
from .marks import draw_marks

SHARES = {"normal": 0.34, "pneumonia": 0.29, "covid": 0.25, "other": 0.12, "non-covid": 0.3}
# A look can flatten the lungs, and the huge values that follow would ruin batch statistics.
MOST_SPREADS = 12
STRIDE = 32  # film pixels to one place of the features


def balanced_odds(cases: Sequence[Case], shares: dict[str, float]) -> np.ndarray:
    """Each case's chance to be drawn: classes by `shares`, their sources by root of size."""
    sizes = Counter((case.label, case.source) for case in cases)
    odds = np.array([sizes[case.label, case.source] ** -0.5 for case in cases])
    labels = np.array([case.label for case in cases])
    for label in set(labels):
        odds[labels == label] *= shares[label] / odds[labels == label].sum()
    return odds / odds.sum()


def two_sided_sources(cases: Sequence[Case]) -> set[str]:
    """Sources with both healthy and sick films: only there is the look no clue to the label."""
    sizes = Counter(case.source for case in cases)
    healthy = Counter(case.source for case in cases if case.label == "normal")
    mixed = {name for name, size in sizes.items() if 0.1 <= healthy[name] / size <= 0.9}
    return mixed or set(sizes)


class FilmDataset(Dataset[dict[str, Any]]):
    def __init__(
        self, chests: ChestCache, recipe: Recipe, preparation: Preparation, seed: int
    ) -> None:
        self.chests, self.recipe, self.preparation, self.seed = chests, recipe, preparation, seed
        shares = SHARES | {"other": 0.22} if recipe.other_weight else SHARES
        odds = (
            balanced_odds(chests.cases, shares) if recipe.balanced else np.ones(len(chests.cases))
        )
        self.odds = odds.cumsum()
        self.two_sided = two_sided_sources(chests.cases)
        self.donors = [case for case in chests.cases if case.source not in self.two_sided]

    def __getitem__(self, index: int) -> dict[str, Any]:
        rng = np.random.default_rng([self.seed, index])
        case = self.chests.cases[int(self.odds.searchsorted(rng.random() * self.odds[-1]))]
        chest, prepare = self.chests[case], self.preparation
        progress = (index - index % self.recipe.batch) / self.recipe.films
        if progress < self.recipe.small_share:
            prepare = replace(prepare, size=STRIDE * round(prepare.size * 5 / 7 / STRIDE))
        pixels = (
            self._in_odd_look(rng, case, chest.pixels) if self.recipe.odd_looks else chest.pixels
        )
        if self.recipe.restyle:
            pixels = augment.restyle(rng, pixels)
            pixels = augment.scribble(rng, pixels, int(rng.choice([0, 0, 0, 2])))
        elif self.recipe.exposure:
            pixels = augment.vary_exposure(rng, pixels)
        unmarked = pixels
        if self.recipe.marks and rng.random() < self.recipe.marks:
            pixels = draw_marks(rng, pixels)
        jitter = augment.jitter(rng, prepare.size, degrees=10, zoom=(0.88, 1.12), shift=0.04)
        to_source = prepare.to_source(chest) @ jitter

        def by_place(mask: np.ndarray) -> np.ndarray:
            side = 2 * prepare.size // STRIDE  # fine enough for every network's features
            return resize(prepare.sample(mask, to_source), side, side) / np.float32(255)

        lungs = by_place(chest.lungs.astype(np.uint8) * 255)
        film = twin = prepare(chest, pixels, to_source).clip(-MOST_SPREADS, MOST_SPREADS)
        if paired := index % self.recipe.batch < self.recipe.twins * self.recipe.batch:
            nudged = to_source + np.pad(rng.uniform(-1.5, 1.5, (2, 1)), ((0, 0), (2, 0)))
            twin = prepare(chest, _disturbed(rng, unmarked), nudged)
        return {
            "film": film,
            "twin": twin.clip(-MOST_SPREADS, MOST_SPREADS),
            "paired": paired,
            "unlike_pneumonia": case.unlike_pneumonia,
            "early": progress < self.recipe.early_share,
            "label": LABELS.index(case.label),
            "two_sided": case.source in self.two_sided,
            "lungs": lungs,
            "lesions": by_place(mask_over(chest, case.lesions)) if case.lesions else 0 * lungs,
            "marked": case.lesions is not None or case.label == "normal",
        }

    def _in_odd_look(self, rng: np.random.Generator, case: Case, pixels: np.ndarray) -> np.ndarray:
        """Sick films come from more places than healthy ones, so an odd look suggests disease.

        To cancel that, healthy films wear the sick sources' looks, and harsh ones more often.
        """
        if self.donors and case.source in self.two_sided and rng.random() < 0.4:
            donor = self.donors[rng.integers(len(self.donors))]
            pixels = augment.borrow_look(pixels, self.chests[donor].pixels)
        if rng.random() < (0.45 if case.label == "normal" else 0.2):
            pixels = augment.harshen(rng, pixels)
        return pixels


def _disturbed(rng: np.random.Generator, pixels: np.ndarray) -> np.ndarray:
    """The same film after someone has marked it, processed it or saved it again."""
    if rng.random() < 0.3:
        pixels = (augment.harshen if rng.random() < 0.5 else augment.restyle)(rng, pixels)
    if rng.random() < 0.7:
        pixels = draw_marks(rng, pixels)
    return augment.resave(rng, pixels)


class FeatureDataset(Dataset[dict[str, Any]]):
    """Films that have been through a frozen trunk once, and are then met again and again."""

    def __init__(self, dataset: FilmDataset, network: Network) -> None:
        self.dataset, self.network = dataset, network
        self.kept: dict[int, dict[str, Any]] = {}

    def __getitems__(self, indices: list[int]) -> list[dict[str, Any]]:
        """DataLoader asks for a whole batch here, so new films pass the trunk together."""
        indices = [*map(self._distinct, indices)]
        new = {index: self.dataset[index] for index in indices if index not in self.kept}
        views = [(s, view) for s in new.values() for view in ["film", *["twin"] * s["paired"]]]
        if views:
            films = torch.from_numpy(np.stack([s[view] for s, view in views])).to(best_device())
            with torch.no_grad(), low_precision(films.device):
                features = self.network.trunk[: self.network.frozen_layers](films).half().cpu()
            for (sample, view), computed in zip(views, features, strict=True):
                sample[view] = sample["twin"] = computed
        self.kept |= new
        return [self.kept[index] for index in indices]

    def _distinct(self, index: int) -> int:
        count = self.dataset.recipe.distinct
        rng = np.random.default_rng([self.dataset.seed, index])
        return index if index < count else int(rng.integers(count))
