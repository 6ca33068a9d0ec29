"""The part of config.json that a classifier needs in order to run, checked as it is read."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from covid_models.errors import UnusableWeights
from covid_models.imaging.preparation import Preparation
from covid_models.networks import NETWORKS, Listing, listing_of
from covid_models.outputs import (
    CLASS_SETS,
    CLASSES,
    OUTPUTS,
    PATTERN,
    POOLINGS,
    class_logits,
    log_sigmoid,
    output_count,
    softmax,
)
from covid_models.storage import store

if TYPE_CHECKING:
    from covid_models.networks.base import Network


@dataclass(frozen=True)
class Calibration:
    scale: list[float]  # each output becomes scale * output + shift
    shift: list[float]
    confident: float = 0.0  # the probability that a firm call needs, where `firm` names none
    strong_heat: float = 1.0  # the Grad-CAM value that is drawn at full heat
    firm: dict[str, float] = field(default_factory=dict)  # by class, and for PATTERN
    covid_shift: float = 0.0  # added to the log odds of COVID-19 by a local calibration

    def __post_init__(self) -> None:
        numbers = [
            *self.scale,
            *self.shift,
            self.confident,
            self.covid_shift,
            self.strong_heat,
            *dict(self.firm).values(),
        ]
        if not all(map(math.isfinite, numbers)) or min(*self.scale, self.strong_heat) <= 0:
            raise ValueError("the calibration must be finite, and its scales above zero")


@dataclass(frozen=True)
class Config:
    architecture: str
    classes: tuple[str, ...]
    output: str
    pooling: str
    preparation: Preparation
    calibration: Calibration
    last_block: bool = False  # of a network with frozen layers: whether its last block was trained
    knows_abnormal: bool = True  # false if its data did not tell healthy films from sick ones

    def __post_init__(self) -> None:
        for what, value, known in [
            (
                "architecture",
                self.architecture,
                (self.architecture,) if listing_of(self.architecture) else (*NETWORKS, "timm/NAME"),
            ),
            ("class list", self.classes, CLASS_SETS),
            ("output", self.output, OUTPUTS if self.classes == CLASSES else ("softmax",)),
            ("pooling", self.pooling, POOLINGS if self.output == "two-question" else ("mean",)),
        ]:
            if value not in known:
                raise ValueError(f"the {what} {value!r} is none of {known}")
        count = output_count(self.output, self.classes)
        if not len(self.calibration.scale) == len(self.calibration.shift) == count:
            raise ValueError(f"the calibration must have {count} scales and shifts")

    @classmethod
    def parse(cls, stored: dict[str, Any]) -> "Config":
        return cls(
            stored["architecture"],
            tuple(stored["classes"]),
            stored["output"],
            stored["pooling"],
            Preparation(**stored["preparation"]),
            Calibration(**stored["calibration"]),
            bool(stored.get("last_block")),
            bool(stored.get("knows_abnormal", _had_healthy_films(stored))),
        )

    @property
    def listing(self) -> Listing:
        return listing_of(self.architecture) or NETWORKS[self.architecture]

    @property
    def thresholds(self) -> dict[str, float]:
        calibration = self.calibration
        return dict.fromkeys([*self.classes, PATTERN], calibration.confident) | calibration.firm

    @property
    def class_shift(self) -> list[float]:
        return [self.calibration.covid_shift * (name == "covid") for name in self.classes]

    def probabilities(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From (films, outputs), the calibrated chances of each class and of "abnormal"."""
        outputs = outputs * np.array(self.calibration.scale) + self.calibration.shift
        logits = class_logits(outputs, self.output) + self.class_shift
        return softmax(logits), np.exp(log_sigmoid(outputs[:, -1]))

    def build(self) -> "Network":
        network = self.listing.build(
            output_count(self.output, self.classes), self.pooling, self.preparation.size
        )
        if self.last_block:
            network.unfreeze_last_block()
        return network


def _had_healthy_films(stored: dict[str, Any]) -> bool:
    """Format 1 does not say, but its figures show which labels its films had."""
    sets = stored.get("figures", {}).values()
    labels = {label for figures in sets for label in figures.get("confusion", ())}
    return "non-covid" not in stored["classes"] or not labels or "normal" in labels


def read_classifier(folder: Path) -> tuple[Config, dict[str, Any]]:
    """The checked part of a folder's config.json, and all of it."""
    stored = store.read_config(folder)
    try:
        if not isinstance(stored["sha256"], str):
            raise TypeError("sha256 must be text")
        return Config.parse(stored), stored
    except KeyError as error:
        raise UnusableWeights(f"{folder / store.CONFIG} lacks the entry {error}.") from None
    except (AttributeError, TypeError, ValueError) as error:
        raise UnusableWeights(f"{folder / store.CONFIG} is wrong: {error}.") from None
