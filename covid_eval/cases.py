"""A labelled film, and what is asked of a list of them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from covid_models.errors import DataError

# "other" is abnormal, and none of the three classes. "non-covid" may be healthy or sick.
LABELS = ("normal", "pneumonia", "covid", "other", "non-covid")
LIKE_PNEUMONIA = re.compile("pneumonia|infiltrat|consolidat|edema|tubercul|opacit", re.IGNORECASE)
NO_SOURCE = "unknown"


@dataclass(frozen=True)
class Case:
    image: Path
    label: str
    split: str  # empty if the data gives none
    group: str  # films that may show one patient
    source: str = NO_SOURCE  # hospital or site
    lungs: Path | None = None
    lesions: Path | None = None
    lesion_kind: str = ""  # "boxes" marks a lesion roughly; any other kind outlines it
    finding: str = ""  # free text, with | between several findings
    content: str = field(default="", compare=False)  # a hash of the pixels, once they are read

    @property
    def unlike_pneumonia(self) -> bool:
        """Other disease whose stated findings include none that can look like a pneumonia."""
        named = self.label == "other" and bool(self.finding)
        return named and not LIKE_PNEUMONIA.search(self.finding)


def in_split(cases: Sequence[Case], *splits: str) -> list[Case]:
    chosen = [case for case in cases if case.split in splits]
    if not chosen:
        raise DataError(f"The data has no films in the split {' or '.join(splits)}.")
    return chosen


def read_mask(path: Path) -> np.ndarray:
    """0 or 255, so that it can be resampled like a film."""
    with Image.open(path) as image:
        return (np.asarray(image.convert("L")) > 0).astype(np.uint8) * 255


def class_of(case: Case, classes: Sequence[str]) -> str | None:
    """The right answer among a model's classes; None if it has none for this film."""
    if case.label in classes:
        return case.label
    return "non-covid" if "non-covid" in classes else None
