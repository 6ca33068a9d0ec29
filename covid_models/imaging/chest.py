"""An upright chest with its lungs: what every model is given."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import cv2
import numpy as np

from covid_models.imaging.film import Film
from covid_models.imaging.geometry import Box, posed, resize
from covid_models.imaging.quality import quality_warnings


@dataclass(frozen=True, eq=False)
class Chest:
    """An upright chest with its lungs. It is found once a film, however many models read it."""

    pixels: np.ndarray  # the working copy of `region`
    masks: np.ndarray  # (2, rows, columns) logits of lung and opacity over `region`
    region: Box  # where `pixels` lies in the upright film
    turns: int  # quarter turns anticlockwise that put the film upright
    inverted: bool
    film: Film
    # Coarse maps over `region`, "glare" and "severity", from a scout that has them.
    probes: dict[str, np.ndarray] = field(default_factory=dict)

    @cached_property
    def upright(self) -> np.ndarray:
        """The whole film at its own resolution, put right."""
        return posed(self.film.pixels, self.turns, self.inverted)

    @cached_property
    def lungs(self) -> np.ndarray:
        """True inside the lungs, over `pixels`."""
        return lung_mask(self.masks[0], self.pixels.shape)

    @cached_property
    def warnings(self) -> list[str]:
        """Sentences on what spoils the film. With any, no reading of it is firm."""
        glare = float(self.probes["glare"].max()) if "glare" in self.probes else -1.0
        return quality_warnings(self.pixels, self.lungs, glare)

    @property
    def corrections(self) -> list[str]:
        turned = ["", "90 degrees anticlockwise", "180 degrees", "90 degrees clockwise"][self.turns]
        notes = list(self.film.corrections)
        if turned:
            notes.append(f"The film was turned {turned} to stand upright.")
        if self.inverted:
            notes.append("The film was inverted, so that bones are white.")
        return notes

    def without_film(self) -> "Chest":
        """All that a model needs, in a fraction of the memory."""
        return replace(self, film=replace(self.film, pixels=self.pixels))

    def save(self, file: IO[bytes], **extra: Any) -> None:
        """All that a model needs. The film at its own resolution, and its header, are left out."""
        facts: dict[str, Any] = extra | {
            "pose": [self.turns, self.inverted],
            "notes": self.film.corrections,
        }
        facts |= {f"probe {name}": grid for name, grid in self.probes.items()}
        np.savez(file, pixels=self.pixels, masks=self.masks, region=self.region, **facts)

    @classmethod
    def load(cls, file: IO[bytes] | Path) -> "Chest":
        with np.load(file) as kept:
            pixels, (turns, inverted) = kept["pixels"], kept["pose"].tolist()
            film = Film(pixels, corrections=tuple(kept["notes"].tolist()))
            region = Box(*kept["region"].tolist())
            probes = {name[6:]: kept[name] for name in kept if name.startswith("probe ")}
            return cls(pixels, kept["masks"], region, turns, bool(inverted), film, probes)


def lung_mask(logits: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The two largest patches, so that a speck elsewhere cannot stretch the crop."""
    found = (resize(logits, shape[1], shape[0]) > 0).astype(np.uint8)
    count, patches, stats, _ = cv2.connectedComponentsWithStats(found)
    keep = np.zeros(count, bool)
    keep[1 + np.argsort(stats[1:, cv2.CC_STAT_AREA])[-2:]] = True
    return keep.take(np.asarray(patches, np.intp))
