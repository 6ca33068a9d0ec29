"""The part of config.json that a classifier needs in order to run, checked as it is read."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from covid_models import store
from covid_models.errors import UnusableWeights
from covid_models.networks import NETWORKS, Listing
from covid_models.outputs import CLASS_SETS, CLASSES, OUTPUTS, POOLINGS, output_count
from covid_models.prepare import Preparation

if TYPE_CHECKING:
    from covid_models.networks.base import Network


@dataclass(frozen=True)
class Calibration:
    scale: list[float]  # each output becomes scale * output + shift
    shift: list[float]
    confident: float = 0.0  # a top probability under this is "uncertain"
    strong_heat: float = 1.0  # the Grad-CAM value that is drawn at full heat

    def __post_init__(self) -> None:
        numbers = [*self.scale, *self.shift, self.confident, self.strong_heat]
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

    def __post_init__(self) -> None:
        for what, value, known in [
            ("architecture", self.architecture, tuple(NETWORKS)),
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
        )

    @property
    def listing(self) -> Listing:
        return NETWORKS[self.architecture]

    def build(self) -> "Network":
        network = self.listing.build(output_count(self.output, self.classes), self.pooling)
        if self.last_block:
            network.unfreeze_last_block()
        return network


def read_classifier(folder: Path) -> tuple[Config, dict[str, Any]]:
    """The checked part of a folder's config.json, and all of it."""
    stored = store.read_config(folder)
    try:
        if not isinstance(stored["sha256"], str):
            raise TypeError("sha256 must be text")
        return Config.parse(stored), stored
    except KeyError as error:
        raise UnusableWeights(f"{folder / store.CONFIG} lacks the entry {error}.") from None
    except (TypeError, ValueError) as error:
        raise UnusableWeights(f"{folder / store.CONFIG} is wrong: {error}.") from None
