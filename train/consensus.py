"""Calibrate every set of shipped models together, on validation films."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

import numpy as np

from covid_eval.calibration import fit_ensemble
from covid_eval.cases import in_split
from covid_models import MODELS, ensemble, load
from covid_models.outputs import CLASSES
from covid_models.storage import store

from .data.cache import ChestCache
from .data.importers import read_cases
from .recipes import DEFAULT, RECIPES
from .scoring import score


def fit_consensus(data: Sequence[Path]) -> None:
    chests = ChestCache([c for c in in_split(read_cases(*data), "val") if c.label in CLASSES])
    truth = np.array([CLASSES.index(case.label) for case in chests.cases])
    logs = {
        model: ensemble.log_probabilities(
            r.prediction for r in score(model, chests) if r.prediction
        )
        for model in map(load, MODELS)
    }
    fitted = {
        ensemble.ensemble_key(models): fit_ensemble(
            {model.fingerprint: logs[model] for model in models},
            truth,
            RECIPES[DEFAULT].covid_weight,
        )
        for count in range(2, len(logs) + 1)
        for models in combinations(logs, count)
    }
    store.write_config(ensemble.FOLDER, {"ensembles": fitted})
