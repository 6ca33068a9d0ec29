"""The part of config.json that a classifier needs in order to run, checked as it is read."""

import math
from dataclasses import dataclass
from typing import Any

from covid_models.networks import NETWORKS
from covid_models.networks.base import POOLINGS, Network
from covid_models.outputs import CLASS_SETS, CLASSES, OUTPUTS, output_count
from covid_models.prepare import Preparation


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
        )

    def build(self) -> Network:
        return NETWORKS[self.architecture](output_count(self.output, self.classes), self.pooling)
