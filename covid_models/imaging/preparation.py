"""From a chest to a network's input. Training and prediction both come through here."""

from dataclasses import dataclass

import cv2
import numpy as np

from covid_models.imaging.chest import Chest
from covid_models.imaging.geometry import Box, bounds, standardise, warp

VIEWS = ("crop", "masked", "blackout", "whole", "whole-clahe")


@dataclass(frozen=True)
class Preparation:
    size: int = 224
    margin: float = 0.08
    # "masked" hides all but the lungs. "blackout" hides the lungs: the control for shortcuts.
    # "whole" and "whole-clahe" are the papers' own.
    view: str = "crop"
    blur: float = 0.0  # in working pixels; hides the grain that compression and scanners leave

    def __post_init__(self) -> None:
        if self.view not in VIEWS:
            raise ValueError(f"the view {self.view!r} is none of {', '.join(VIEWS)}")
        if not 0 <= self.blur <= 4:
            raise ValueError("the blur must be 0 to 4")
        if not (isinstance(self.size, int) and 32 <= self.size <= 1024 and 0 <= self.margin <= 1):
            raise ValueError("the size must be 32 to 1024, and the margin 0 to 1")

    def box(self, chest: Chest) -> Box:
        """The part of `chest.pixels` that the network sees."""
        crops = self.view in ("crop", "masked")
        return bounds(chest.lungs).grown(self.margin).clipped() if crops else Box()

    def to_source(self, chest: Chest) -> np.ndarray:
        return self.box(chest).to_pixels((self.size, self.size), chest.pixels.shape)

    def sample(self, pixels: np.ndarray, to_source: np.ndarray) -> np.ndarray:
        return warp(pixels, to_source, self.size, cv2.BORDER_REPLICATE)

    def __call__(
        self, chest: Chest, pixels: np.ndarray | None = None, to_source: np.ndarray | None = None
    ) -> np.ndarray:
        """(1, size, size). Training passes in restyled pixels and a jittered map."""
        to_source = self.to_source(chest) if to_source is None else to_source
        pixels = chest.pixels if pixels is None else pixels
        if self.blur:
            pixels = cv2.GaussianBlur(pixels.astype(np.float32), (0, 0), self.blur)
        film = self.sample(pixels, to_source)
        if self.view == "whole-clahe":
            film = cv2.createCLAHE(2.0).apply(film.astype(np.uint8))
        if self.view.startswith("whole"):
            return standardise(film)[None]
        lungs = self.sample(chest.lungs.astype(np.uint8), to_source)
        if self.view == "crop":
            return standardise(film, lungs)[None]
        reach = self.size // 16 | 1
        around = cv2.dilate(lungs, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (reach, reach)))
        if self.view == "blackout":
            return standardise(film * (1 - around), 1 - around)[None]
        fade = cv2.blur(around.astype(np.float32), (reach, reach))
        return (standardise(film, lungs) * fade)[None]
