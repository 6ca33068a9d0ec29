"""Several models' readings of one film as one: the consensus, and where their maps agree."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from covid_models.imaging.geometry import place
from covid_models.model import Model
from covid_models.outputs import CLASSES, softmax
from covid_models.prediction import Doubt, Explanation, Prediction
from covid_models.storage import store

FOLDER = store.SHIPPED / "consensus"
AGREEMENT_SIDE = 96


def ensemble_key(models: Iterable[Model]) -> str:
    return "+".join(sorted(model.fingerprint for model in models))


@cache
def _ensembles() -> dict[str, Any]:
    return dict(store.read_config(FOLDER).get("ensembles", {}))


def fitted_ensemble(models: Iterable[Model]) -> dict[str, Any] | None:
    """The calibration of just these models together. Each set of shipped models has one."""
    return _ensembles().get(ensemble_key(models))


def voters(models: Iterable[Model]) -> list[Model]:
    return [model for model in models if model.classes == CLASSES]


def consensus(readings: Mapping[Model, Prediction]) -> Prediction | None:
    """None unless at least two of the models have three classes."""
    models = voters(readings)
    if len(models) < 2:
        return None
    return combine({model: readings[model] for model in models}, fitted_ensemble(models))


def combine(readings: Mapping[Model, Prediction], fitted: dict[str, Any] | None) -> Prediction:
    """A weighted sum of log probabilities. If the ensemble is not fitted, their plain mean."""
    if fitted is None:
        weights, shift = np.full(len(readings), 1 / len(readings)), np.zeros(len(CLASSES))
        each = [model.config.thresholds for model in readings]
        thresholds = {name: max(own[name] for own in each) for name in each[0]}
    else:
        weights = np.array([fitted["weights"][model.fingerprint] for model in readings])
        shift, thresholds = np.array(fitted["shift"]), fitted["firm"]
    probabilities = softmax(weights @ log_probabilities(readings.values()) + shift)
    first, labels = next(iter(readings.values())), [r.label for r in readings.values()]
    agreed = Prediction.decide(
        dict(zip(CLASSES, probabilities.tolist(), strict=True)),
        float(np.average([r.abnormal or 0 for r in readings.values()], weights=weights)),
        thresholds,
        first.corrections,
        first.warnings,
    )
    # Weights can let one model outvote the rest, but nothing is said firmly without a majority.
    if agreed.doubt is None and 2 * labels.count(agreed.label) <= len(labels):
        doubt = Doubt.KIND_OF_PNEUMONIA if agreed.label != "normal" else Doubt.DISAGREEMENT
        agreed = replace(agreed, doubt=doubt)
    if agreed.doubt is Doubt.KIND_OF_PNEUMONIA and 2 * labels.count("normal") >= len(labels):
        agreed = replace(agreed, doubt=Doubt.DISAGREEMENT)
    return agreed


def log_probabilities(readings: Iterable[Prediction]) -> np.ndarray:
    """Floored, so that one overconfident model cannot veto the rest."""
    return np.log([[max(r.probabilities[name], 1e-4) for name in CLASSES] for r in readings])


def agreement(explanations: Sequence[Explanation], name: str) -> np.ndarray:
    """Over the whole film: the heat for a class that more than half of the models reach."""
    shape = (AGREEMENT_SIDE, AGREEMENT_SIDE)
    maps = [place(seen.smooth(name), seen.box, shape) for seen in explanations]
    return np.sort(maps, axis=0)[(len(maps) - 1) // 2]
