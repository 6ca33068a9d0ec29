"""What a reading returns."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from PIL import Image

from covid_models.explain.overlay import FAINT, draw_overlay
from covid_models.imaging.chest import Chest
from covid_models.imaging.geometry import Box, place
from covid_models.outputs import PATTERN

GRAD_CAM = "Grad-CAM"
GUIDED = "Guided Grad-CAM"
SMOOTH_SIDE = 56


class Doubt(StrEnum):
    """Why a reading is uncertain."""

    FILM_QUALITY = "film-quality"
    OTHER_DISEASE = "other-disease"  # abnormal, but with no pneumonia pattern
    KIND_OF_PNEUMONIA = "kind-of-pneumonia"  # the pattern is firm, and its kind is not
    LOW_CONFIDENCE = "low-confidence"
    DISAGREEMENT = "disagreement"  # of a consensus that most of its models do not share


@dataclass(frozen=True, eq=False)
class Prediction:
    probabilities: dict[str, float]
    abnormal: float | None  # None from a model that has never seen a healthy film labelled so
    doubt: Doubt | None
    corrections: list[str]  # sentences on how the film was put right, if it was
    warnings: list[str]  # sentences on what spoils the film, if anything does

    @classmethod
    def decide(
        cls,
        probabilities: dict[str, float],
        abnormal: float | None,
        thresholds: Mapping[str, float],
        corrections: Sequence[str] = (),
        warnings: Sequence[str] = (),
    ) -> "Prediction":
        """`thresholds` holds what a firm call needs: for each class, and for PATTERN."""
        label = max(probabilities, key=probabilities.__getitem__)
        pattern = probabilities["covid"] + probabilities.get("pneumonia", 0.0)
        # A film with pneumonia is abnormal, so the two figures must not contradict each other.
        abnormal = None if abnormal is None else min(max(abnormal, pattern), 1.0)
        doubt = None
        if warnings:
            doubt = Doubt.FILM_QUALITY
        elif label == "normal" and (abnormal or 0) >= 0.5:
            # It takes more than the pneumonias' own share to speak of another disease.
            other = (abnormal or 0) - pattern >= pattern
            doubt = Doubt.OTHER_DISEASE if other else Doubt.LOW_CONFIDENCE
        elif probabilities[label] < thresholds[label]:
            firm_pattern = "pneumonia" in probabilities and pattern >= thresholds[PATTERN]
            kind = firm_pattern and label != "normal"
            doubt = Doubt.KIND_OF_PNEUMONIA if kind else Doubt.LOW_CONFIDENCE
        return cls(probabilities, abnormal, doubt, list(corrections), list(warnings))

    @property
    def uncertain(self) -> bool:
        return self.doubt is not None

    @property
    def label(self) -> str:
        return max(self.probabilities, key=self.probabilities.__getitem__)

    @property
    def covid_given_pneumonia(self) -> float | None:
        """If there is a pneumonia pattern, how much it favours COVID-19. None with two classes."""
        if "pneumonia" not in self.probabilities:
            return None
        covid = self.probabilities["covid"]
        return covid / max(covid + self.probabilities["pneumonia"], 1e-30)

    def _repr_html_(self) -> str:
        """How a notebook shows it."""
        shares = ", ".join(f"{name} {p:.0%}" for name, p in self.probabilities.items())
        doubt = f" (uncertain: {self.doubt})" if self.doubt else ""
        return (
            f"<p><b>{self.label}</b>{doubt}: {shares}. "
            f"{' '.join(self.corrections + self.warnings)}</p>"
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "label": self.label,
            "uncertain": self.uncertain,
            "abnormal": None if self.abnormal is None else round(self.abnormal, 4),
            "probabilities": {name: round(p, 4) for name, p in self.probabilities.items()},
        } | ({"doubt": self.doubt.value} if self.doubt else {})


@dataclass(frozen=True, eq=False)
class Explanation(Prediction):
    """A prediction with every class's Grad-CAM and the network's own attention."""

    target: str  # the class that `heatmap` is for
    chest: Chest = field(repr=False)
    box: Box = field(repr=False)  # what the network saw, within the upright film
    grids: dict[str, np.ndarray] = field(repr=False)  # by class or attention name, over `box`

    def _repr_html_(self) -> str:
        (picture := self.overlay()).thumbnail((512, 512))
        picture.save(file := io.BytesIO(), "JPEG", quality=90)
        source = f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
        return f'{super()._repr_html_()}<img alt="Grad-CAM for {self.target}" src="{source}">'

    def prediction(self) -> Prediction:
        """The figures alone, which keep no film in memory."""
        return Prediction(
            self.probabilities, self.abnormal, self.doubt, self.corrections, self.warnings
        )

    @cached_property
    def heatmap(self) -> np.ndarray:
        """0 (no evidence) to 1 (strong), one float a pixel of the upright film."""
        return self.map(self.target)

    def map(self, name: str) -> np.ndarray:
        """The Grad-CAM of another class, or an attention map, laid out like `heatmap`."""
        return place(self.smooth(name), self.box, self.chest.upright.shape)

    def smooth(self, name: str) -> np.ndarray:
        """A map over `box`, fine enough to be stretched to any size without showing its cells."""
        if name not in self.grids:
            raise ValueError(f"No map is named {name!r}. Choose from: {', '.join(self.grids)}.")
        grid = self.grids[name]
        if len(grid) >= SMOOTH_SIDE:
            return grid
        fine = cv2.resize(grid, (SMOOTH_SIDE, SMOOTH_SIDE), interpolation=cv2.INTER_CUBIC).clip(0)
        return fine / max(1.0, float(fine.max()))

    def has_evidence(self, name: str | None = None) -> bool:
        return float(self.smooth(name or self.target).max()) >= FAINT

    def share_in_lungs(self, name: str | None = None) -> float | None:
        """The share of a map's heat that lies inside the lungs; None if there is no evidence."""
        if not self.has_evidence(name):
            return None
        lungs = self.chest.lungs
        heat = place(
            self.smooth(name or self.target), self.box.inside(self.chest.region), lungs.shape
        )
        return float(heat[lungs].sum() / heat.sum())

    def overlay(self, name: str | None = None, opacity: float = 0.6) -> Image.Image:
        """The upright film in colour, under `heatmap` or the map that is named."""
        name = name or self.target
        note = "" if self.has_evidence(name) else f"No evidence for {name}"
        return draw_overlay(self.chest.upright, self.smooth(name), self.box, opacity, note)
