"""Linear read-outs of the finished scout's features, place by place: glare, and severity."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler

from covid_eval.cases import Case, in_split
from covid_eval.csv_io import read_table
from covid_models.explain.severity import opacity_features, zone_means
from covid_models.imaging.chest import Chest
from covid_models.imaging.detector import ChestDetector
from covid_models.imaging.film import Film
from covid_models.imaging.geometry import bounds, resize
from covid_models.imaging.reader import read_film

from ..data import augment
from ..data.marks import draw_marks
from .spoil import add_glare

GLARE_FILMS = 1500
GLARE_FALSE_ALARMS = 0.003  # the share of validation chests
HEALTHY_FILMS, HEALTHY_WEIGHT = 150, 0.3  # scored films are all COVID-19, and healthy ones score 0
VIEWS = 4  # of each scored film
OPACITY_GAIN = 3  # four features of opacity would otherwise drown among 256 others
PENALTY = 400

Probe = dict[str, Any]
Look = Callable[[np.ndarray], tuple[Chest, np.ndarray]]


def read_scores(data: Sequence[Path]) -> dict[Path, np.ndarray]:
    """Each scored film's Brixia zones by the senior and the junior reader: (2, 6)."""
    readers = ("brixia_senior", "brixia_junior")
    return {
        folder / row["image"]: np.array([[*map(int, row[r] or row[readers[0]])] for r in readers])
        for folder in data
        if (folder / "severity.csv").is_file()
        for row in read_table(folder / "severity.csv", ["image"], *([r] for r in readers))
        if row[readers[0]]
    }


def fit_probes(
    detector: ChestDetector, data: Sequence[Path], cases: Sequence[Case], seed: int
) -> dict[str, Probe]:
    def look(pixels: np.ndarray) -> tuple[Chest, np.ndarray]:
        chest, seen = detector.best_view(Film(pixels))
        return chest, seen.features

    rng, train = np.random.default_rng(seed), in_split(cases, "train")
    probes = {"glare": _glare(rng, look, train, in_split(cases, "val"))}
    scores = read_scores(data)
    if scored := [(case, scores[case.image].mean(0)) for case in train if case.image in scores]:
        healthy = _some([case for case in train if case.label == "normal"], HEALTHY_FILMS)
        probes["severity"] = _severity(rng, look, scored + [(c, np.zeros(6)) for c in healthy])
    return probes


def _some(cases: Sequence[Case], count: int) -> Sequence[Case]:
    return cases[:: max(1, len(cases) // count)]


def _unscaled(scaler: StandardScaler, weights: np.ndarray, bias: float) -> tuple[np.ndarray, float]:
    weights = weights / scaler.scale_
    return weights, float(bias - weights @ scaler.mean_)


def _glare(
    rng: np.random.Generator, look: Look, train: Sequence[Case], val: Sequence[Case]
) -> Probe:
    clear, glaring = [], []
    for case in _some(train, GLARE_FILMS):
        pixels = read_film(case.image).pixels
        chest, features = look(draw_marks(rng, pixels) if rng.random() < 0.2 else pixels)
        places = features.reshape(len(features), -1).T
        clear.append(places[rng.choice(len(places), 24, replace=False)])
        spoilt = add_glare(rng, chest.pixels, bounds(chest.lungs))
        glow = resize(spoilt.astype(np.float32) - chest.pixels, *features.shape[:0:-1])
        glaring.append(look(spoilt)[1][:, glow >= 0.8 * glow.max()].T)
    places, positives = np.concatenate(glaring + clear), sum(map(len, glaring))
    scaler = StandardScaler().fit(places)
    model = LogisticRegression(C=0.1, max_iter=500)
    model.fit(scaler.transform(places), np.arange(len(places)) < positives)
    weights, _ = _unscaled(scaler, model.coef_[0], 0)
    peaks = [np.tensordot(weights, look(read_film(c.image).pixels)[1], 1).max() for c in val]
    # Glare is then wherever the read-out is above zero.
    bias = -float(np.quantile(peaks, 1 - GLARE_FALSE_ALARMS))
    return {"weights": weights.round(5).tolist(), "bias": round(bias, 5)}


def _severity(
    rng: np.random.Generator, look: Look, scored: Sequence[tuple[Case, np.ndarray]]
) -> Probe:
    def views(case: Case, zones: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        pixels = read_film(case.image).pixels
        for view in range(VIEWS):
            film = augment.restyle(rng, pixels) if view > 1 else pixels
            chest, features = look(film[:, ::-1].copy() if view % 2 else film)
            found = np.hstack([opacity_features(chest), zone_means(chest, features)])
            yield found, np.roll(zones, 3 * (view % 2))

    found, truth = map(
        np.concatenate, zip(*(v for film in scored for v in views(*film)), strict=True)
    )
    counts = [HEALTHY_WEIGHT if case.label == "normal" else 1 for case, _ in scored]
    scaler = StandardScaler().fit(found)
    scaler.scale_[:4] /= OPACITY_GAIN
    model = Ridge(PENALTY).fit(scaler.transform(found), truth, np.repeat(counts, 6 * VIEWS) / VIEWS)
    weights, bias = _unscaled(scaler, model.coef_, model.intercept_)
    opacity, features = weights[:4].round(5).tolist(), weights[4:].round(5).tolist()
    return {"weights": features, "bias": round(bias, 5), "opacity": opacity}
