"""Calibrate every set of shipped models together, on validation films."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from covid_models import MODELS, load, panel, store
from covid_models.model import Model
from covid_models.outputs import CLASSES
from train.calibrate import class_loss, confident_from, minimise
from train.chests import Chests
from train.data import in_split
from train.importers import read_cases
from train.recipes import DEFAULT, RECIPES
from train.scoring import Scored, score


def fit_consensus(data: Path) -> None:
    chests = Chests([case for case in in_split(read_cases(data), "val") if case.label in CLASSES])
    truth = np.array([CLASSES.index(case.label) for case in chests.cases])
    logs = {
        model: panel.log_probabilities(r.prediction for r in score(model, chests) if r.prediction)
        for model in map(load, MODELS)
    }
    panels = {
        panel.panel_key(models): fit_panel({model.version: logs[model] for model in models}, truth)
        for count in range(2, len(logs) + 1)
        for models in combinations(logs, count)
    }
    store.write_config(panel.FOLDER, {"panels": panels})


def fit_panel(logs: Mapping[str, np.ndarray], truth: np.ndarray) -> dict[str, Any]:
    """`logs` holds each model's log probabilities, (films, classes), by its version."""
    stacked = torch.from_numpy(np.stack(list(logs.values()), 2)).float()
    log_weights = torch.zeros(len(logs), requires_grad=True)
    shift = torch.zeros(len(CLASSES), requires_grad=True)

    def logits() -> Tensor:
        return stacked @ (log_weights.exp() / len(logs)) + shift

    def loss() -> Tensor:
        # The pull towards a plain mean keeps every model's vote, and guards against overfitting.
        pull = 2 * log_weights.square().sum() + 2 * shift.square().sum()
        return class_loss(logits(), torch.from_numpy(truth), RECIPES[DEFAULT].covid_weight) + pull

    minimise(loss, [log_weights, shift])
    confidence, called = logits().detach().softmax(1).max(1)
    weights = (log_weights.exp() / len(logs)).tolist()
    return {
        "weights": {version: round(w, 4) for version, w in zip(logs, weights, strict=True)},
        "shift": [round(number, 4) for number in shift.tolist()],
        "confident": confident_from(confidence.numpy(), called.numpy() == truth),
    }


def combined(scored: Mapping[Model, Sequence[Scored]]) -> list[Scored]:
    """The consensus on each film that all of the models were given."""
    by_case = {model: {r.case: r for r in records} for model, records in scored.items()}
    records = []
    for first in next(iter(scored.values())):
        if all(first.case in cases for cases in by_case.values()):
            readings = {
                model: seen
                for model, cases in by_case.items()
                if (seen := cases[first.case].prediction)
            }
            records.append(replace(first, prediction=panel.consensus(readings), pointing={}))
    return records
