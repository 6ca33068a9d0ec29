"""Several models' readings of one film as one: the consensus, and where their maps agree."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from covid_models import store
from covid_models.model import Model
from covid_models.outputs import CLASSES
from covid_models.pixels import place
from covid_models.result import Explanation, Prediction

FOLDER = store.SHIPPED / "consensus"
AGREEMENT_SIDE = 96


def panel_key(models: Iterable[Model]) -> str:
    return "+".join(sorted(model.version for model in models))


@cache
def _panels() -> dict[str, Any]:
    return dict(store.read_config(FOLDER)["panels"])


def fitted_panel(models: Iterable[Model]) -> dict[str, Any] | None:
    """The calibration of just these weights together. Each set of shipped models has one."""
    return _panels().get(panel_key(models))


def voters(models: Iterable[Model]) -> list[Model]:
    return [model for model in models if model.classes == CLASSES]


def consensus(readings: Mapping[Model, Prediction]) -> Prediction | None:
    """None unless at least two of the models have three classes."""
    models = voters(readings)
    if len(models) < 2:
        return None
    return combine({model: readings[model] for model in models}, fitted_panel(models))


def combine(readings: Mapping[Model, Prediction], panel: dict[str, Any] | None) -> Prediction:
    """A weighted sum of log probabilities. With no fitted panel, their plain mean."""
    count = len(readings)
    if panel is None:
        weights, shift = np.full(count, 1 / count), np.zeros(len(CLASSES))
        confident = max(model.config.calibration.confident for model in readings)
    else:
        weights = np.array([panel["weights"][model.version] for model in readings])
        shift, confident = np.array(panel["shift"]), panel["confident"]
    odds = np.exp(weights @ log_probabilities(readings.values()) + shift)
    return Prediction.decide(
        dict(zip(CLASSES, (odds / odds.sum()).tolist(), strict=True)),
        float(np.average([reading.abnormal for reading in readings.values()], weights=weights)),
        confident,
        next(iter(readings.values())).corrections,
    )


def log_probabilities(readings: Iterable[Prediction]) -> np.ndarray:
    """Floored, so that one overconfident model cannot veto the rest."""
    return np.log([[max(r.probabilities[name], 1e-4) for name in CLASSES] for r in readings])


def agreement(explanations: Sequence[Explanation], name: str) -> np.ndarray:
    """Over the whole film: the heat for a class that more than half of the models reach."""
    shape = (AGREEMENT_SIDE, AGREEMENT_SIDE)
    maps = [place(seen.smooth(name), seen.box, shape) for seen in explanations]
    return np.sort(maps, axis=0)[(len(maps) - 1) // 2]
