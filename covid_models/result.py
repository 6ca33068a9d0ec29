"""What a reading returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from PIL import Image

from covid_models.chest import Chest
from covid_models.overlay import FAINT, draw_overlay
from covid_models.pixels import Box, place

GRAD_CAM = "Grad-CAM"
GUIDED = "Guided Grad-CAM"
SMOOTH_SIDE = 56


@dataclass(frozen=True, eq=False)
class Prediction:
    probabilities: dict[str, float]
    abnormal: float
    uncertain: bool
    corrections: list[str]  # sentences on how the film was put right, if it was

    @classmethod
    def decide(
        cls,
        probabilities: dict[str, float],
        abnormal: float,
        confident: float,
        notes: Sequence[str],
    ) -> "Prediction":
        top = max(probabilities.values())
        # A film with pneumonia is abnormal, so the two figures must not contradict each other.
        abnormal = max(abnormal, probabilities["covid"] + probabilities.get("pneumonia", 0.0))
        # No pneumonia pattern in lungs that look abnormal, as in tuberculosis, is no all-clear.
        other_disease = probabilities.get("normal") == top and abnormal >= 0.5
        return cls(probabilities, min(abnormal, 1.0), top < confident or other_disease, list(notes))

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

    def to_dict(self) -> dict[str, Any]:
        return {
            "label": self.label,
            "uncertain": self.uncertain,
            "abnormal": round(self.abnormal, 4),
            "probabilities": {name: round(p, 4) for name, p in self.probabilities.items()},
        }


@dataclass(frozen=True, eq=False)
class Explanation(Prediction):
    """A prediction with every class's Grad-CAM and the network's own attention."""

    target: str  # the class that `heatmap` is for
    chest: Chest = field(repr=False)
    box: Box = field(repr=False)  # what the network saw, within the upright film
    grids: dict[str, np.ndarray] = field(repr=False)  # by class or attention name, over `box`

    def prediction(self) -> Prediction:
        """The figures alone, which keep no film in memory."""
        return Prediction(self.probabilities, self.abnormal, self.uncertain, self.corrections)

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
