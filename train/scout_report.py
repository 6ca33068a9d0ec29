"""How well the scout finds lungs and opacities, rights a film, and refuses what is no chest."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from covid_models.chest import Chest, ChestFinder
from covid_models.errors import RefusedFilm
from covid_models.film import Film, read_film, to_8_bits
from covid_models.networks.scout import POSES
from covid_models.opacity import opacity_mask
from covid_models.pixels import place, posed
from train import augment, decoys, metrics
from train.data import Case, in_split, read_mask
from train.importers import read_cases
from train.scout_draws import read_strangers

# Real pictures, from the packages named, of kinds that no training draw resembles.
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
        return {
            name: metrics.mean([value for value, _ in pairs], [group for _, group in pairs])
            for name, pairs in self.values.items()
        }


def measure_scout(folder: Path, data: Path, splits: Sequence[str]) -> dict[str, Any]:
    finder, tally = ChestFinder(folder), Tally()
    cases = in_split(read_cases(data), *splits)
    stressed = set(cases[:: max(1, len(cases) // STRESSED_FILMS)])
    rng = np.random.default_rng(0)
    for case in tqdm(cases, desc="scout", unit="film", mininterval=5):
        pixels = read_film(case.image).pixels
        chest = chest_or_none(finder, pixels)
        tally.add(f"Chests refused, {case.split}", chest is None, case.group)
        if case.source == "guangzhou":
            tally.add("Chests refused, children", chest is None, case.group)
        if chest is not None:
            tally.add(
                "Upright chests wrongly turned or inverted", bool(chest.corrections), case.group
            )
            _compare_masks(tally, case, chest)
            if case in stressed:
                _stress(tally, finder, case, chest, rng)
    for kind, number, pixels in _strangers(data, "test" if "test" in splits else "train"):
        refused = chest_or_none(finder, pixels) is None
        tally.add(f"Refused: {kind}", refused, number)
        tally.add("Refused: all of these", refused, (kind, number))
    return dict(sorted(tally.figures().items()))


def chest_or_none(finder: ChestFinder, pixels: np.ndarray) -> Chest | None:
    try:
        return finder.find(Film(pixels))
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
        kind = "RSNA boxes" if case.lesion_kind == "boxes" else "COVID-19 outlines"
        marked = (read_mask(case.lesions) > 0) & true_lungs
        tally.add(f"Opacity Dice, {kind}", metrics.dice(opaque, marked), case.group)
        tally.add(
            f"Extent error, {kind}", abs(extent - marked.sum() / true_lungs.sum()), case.group
        )


def _stress(
    tally: Tally, finder: ChestFinder, case: Case, chest: Chest, rng: np.random.Generator
) -> None:
    pixels = chest.upright
    pose = int(rng.integers(1, POSES))
    righted = chest_or_none(finder, posed(pixels, pose % 4, pose >= 4))
    put_right = righted is not None and np.array_equal(righted.upright, pixels)
    tally.add("Turned or inverted chests put right", put_right, case.group)
    framed = np.pad(pixels, rng.integers(40, 200, (2, 2)), constant_values=rng.choice([0, 255]))
    framed = augment.scribble(rng, framed, 4)
    tally.add(
        "Chests refused, heavy lettered border", chest_or_none(finder, framed) is None, case.group
    )
    lungs = (place(chest.lungs, chest.region, pixels.shape) * 255).astype(np.uint8)
    white = augment.white_out(rng, pixels, lungs)
    tally.add(
        "Chests refused, simulated white-out", chest_or_none(finder, white) is None, case.group
    )


def _strangers(data: Path, split: str) -> Iterator[tuple[str, int, np.ndarray]]:
    import pydicom
    import skimage.color
    import skimage.data
    from pydicom.data import get_testdata_file

    def grey(picture: np.ndarray) -> np.ndarray:
        return to_8_bits(skimage.color.rgb2gray(picture) if picture.ndim == 3 else picture)

    rng = np.random.default_rng(1)
    kinds = {
        kind: [read_film(path).pixels for path in paths]
        for kind, paths in read_strangers([data], split).items()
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
