"""How well the scout finds lungs and opacities, rights a film, and refuses what is no chest."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from covid_eval import metrics
from covid_eval.cases import Case, in_split, read_mask
from covid_models.errors import RefusedFilm
from covid_models.explain.opacity import opacity_mask
from covid_models.explain.severity import severity
from covid_models.imaging.chest import Chest
from covid_models.imaging.detector import ChestDetector
from covid_models.imaging.film import Film
from covid_models.imaging.geometry import bounds, place, posed
from covid_models.imaging.reader import read_film
from covid_models.imaging.tones import to_8_bits
from covid_models.networks.scout import POSES
from covid_models.scout import load_detector

from ..data import augment
from ..data.importers import read_cases
from . import decoys
from .dataset import read_non_chests
from .probes import read_scores
from .spoil import SPOILERS

# Real pictures, from the packages named, of kinds that no training picture resembles.
PHOTOGRAPHS = [
    "astronaut",
    "brick",
    "camera",
    "cat",
    "clock",
    "coffee",
    "coins",
    "grass",
    "gravel",
    "horse",
    "moon",
    "rocket",
]
SCIENCE = [
    "cell",
    "hubble_deep_field",
    "immunohistochemistry",
    "microaneurysms",
    "retina",
    "page",
    "text",
]
DICOM_FILES = {
    "ultrasound": (
        "US1_UNCR.dcm",
        "OBXXXX1A.dcm",
        "gdcm-US-ALOKA-16.dcm",
        "examples_rgb_color.dcm",
    ),
    "extremity": ("RG3_UNCR.dcm",),
    "other DICOM scans": ("MR2_UNCR.dcm", "693_UNCR.dcm", "CT_small.dcm", "JPEG2000_UNC.dcm"),
}
STRESSED_FILMS = 200


class Tally:
    def __init__(self) -> None:
        self.values: dict[str, list[tuple[float, str]]] = {}

    def add(self, name: str, value: float, group: object) -> None:
        self.values.setdefault(name, []).append((float(value), str(group)))

    def figures(self) -> dict[str, Any]:
        def figure(values: Sequence[float], groups: Sequence[str]) -> metrics.Figure | None:
            counted = set(values) <= {0, 1}
            return (metrics.proportion if counted else metrics.mean)(np.array(values), groups)

        return {name: figure(*zip(*pairs, strict=True)) for name, pairs in self.values.items()}


def measure_scout(folder: Path, data: Sequence[Path], splits: Sequence[str]) -> dict[str, Any]:
    detector, tally = load_detector(folder), Tally()
    cases = in_split(read_cases(*data), *splits)
    scores, graded = read_scores(data), []
    stressed = set(cases[:: max(1, len(cases) // STRESSED_FILMS)])
    rng = np.random.default_rng(0)
    for case in tqdm(cases, desc="scout", unit="film", mininterval=5):
        pixels = read_film(case.image).pixels
        chest = chest_or_none(detector, pixels)
        tally.add(f"Chests refused, {case.split}", chest is None, case.group)
        flagged = chest is None or bool(chest.warnings)
        tally.add(f"Chests refused or flagged, {case.split}", flagged, case.group)
        if chest is not None:
            tally.add(
                "Upright chests wrongly turned or inverted", bool(chest.corrections), case.group
            )
            _compare_masks(tally, case, chest)
            if case.image in scores and "severity" in chest.probes:
                graded.append((case.group, severity(chest).total, *scores[case.image].sum(1)))
            if case in stressed:
                _stress(tally, detector, case, chest, rng)
    for kind, number, pixels in _non_chests(data, "test" if "test" in splits else "train"):
        refused = chest_or_none(detector, pixels) is None
        tally.add(f"Refused: {kind}", refused, number)
        tally.add("Refused: all of these", refused, (kind, number))
    return dict(sorted((tally.figures() | _brixia_agreement(graded)).items()))


def _brixia_agreement(graded: Sequence[tuple[Any, ...]]) -> dict[str, Any]:
    """For each film: its group, and its total by the scout, the senior and the junior reader."""
    if len(graded) < 3:
        return {}
    groups, ours, senior, junior = map(np.array, zip(*graded, strict=True))

    def correlation(totals: np.ndarray, weights: np.ndarray) -> np.ndarray:
        spreads = (np.cov(totals, senior, aweights=row, ddof=0) for row in weights)
        return np.array([c[0, 1] / np.sqrt(c[0, 0] * c[1, 1]) for c in spreads])

    figures = {}
    for who, totals in (("scout", ours), ("junior reader", junior)):
        name = f"Brixia total, {who} against senior reader"
        figures[f"{name}: correlation"] = metrics.bootstrap(partial(correlation, totals), groups)
        figures[f"{name}: mean error"] = metrics.mean(np.abs(totals - senior), groups)
    return figures


def chest_or_none(detector: ChestDetector, pixels: np.ndarray) -> Chest | None:
    try:
        return detector.find(Film(pixels))
    except RefusedFilm:
        return None


def _compare_masks(tally: Tally, case: Case, chest: Chest) -> None:
    lungs, opaque = (
        place(mask, chest.region, chest.upright.shape) > 0.5
        for mask in (chest.lungs, opacity_mask(chest))
    )
    extent = opaque.sum() / lungs.sum()
    if case.label == "normal":
        tally.add(f"Extent on normal films, {case.split}", extent, case.group)
    if chest.turns:
        return
    true_lungs = read_mask(case.lungs) > 0 if case.lungs else lungs
    if case.lungs:
        tally.add(f"Lung Dice, {case.split}", metrics.dice(lungs, true_lungs), case.group)
    if case.lesions:
        kind = "boxes" if case.lesion_kind == "boxes" else "outlines"
        marked = (read_mask(case.lesions) > 0) & true_lungs
        tally.add(f"Opacity Dice, {kind}", metrics.dice(opaque, marked), case.group)
        tally.add(
            f"Extent error, {kind}", abs(extent - marked.sum() / true_lungs.sum()), case.group
        )


def _stress(
    tally: Tally, detector: ChestDetector, case: Case, chest: Chest, rng: np.random.Generator
) -> None:
    pixels = chest.upright
    pose = int(rng.integers(1, POSES))
    righted = chest_or_none(detector, posed(pixels, pose % 4, pose >= 4))
    put_right = righted is not None and np.array_equal(righted.upright, pixels)
    tally.add("Turned or inverted chests put right", put_right, case.group)
    framed = np.pad(pixels, rng.integers(40, 200, (2, 2)), constant_values=rng.choice([0, 255]))
    framed = augment.scribble(rng, framed, 4)
    tally.add(
        "Chests refused, heavy lettered border",
        chest_or_none(detector, framed) is None,
        case.group,
    )
    for name, spoil in SPOILERS.items():
        box = bounds(chest.lungs).within(chest.region)
        spoilt = chest_or_none(detector, spoil(rng, pixels, box))
        tally.add(
            f"Refused or flagged: {name}", spoilt is None or bool(spoilt.warnings), case.group
        )
    lungs = (place(chest.lungs, chest.region, pixels.shape) * 255).astype(np.uint8)
    white = augment.white_out(rng, pixels, lungs)
    tally.add(
        "Chests refused, simulated white-out",
        chest_or_none(detector, white) is None,
        case.group,
    )


def _non_chests(data: Sequence[Path], split: str) -> Iterator[tuple[str, int, np.ndarray]]:
    import pydicom
    import skimage.color
    import skimage.data
    from pydicom.data import get_testdata_file

    def grey(picture: np.ndarray) -> np.ndarray:
        return to_8_bits(skimage.color.rgb2gray(picture) if picture.ndim == 3 else picture)

    rng = np.random.default_rng(1)
    kinds = {
        kind: [read_film(path).pixels for path in paths]
        for kind, paths in read_non_chests(data, split).items()
    }
    kinds["made-up noise, shapes, text and charts"] = [make(rng) for make in decoys.PICTURES * 8]
    for kind, names in [("photographs", PHOTOGRAPHS), ("microscopy, sky and print", SCIENCE)]:
        kinds[f"{kind} (never trained on)"] = [grey(getattr(skimage.data, n)()) for n in names]
    for kind, files in DICOM_FILES.items():  # as bare pixels: the header would give them away
        found = (get_testdata_file(name, download=False) for name in files)
        kinds[f"{kind} (never trained on)"] = [
            grey(pydicom.pixels.pixel_array(str(f))) for f in found
        ]
    for kind, pictures in kinds.items():
        for number, picture in enumerate(pictures):
            yield kind, number, picture
