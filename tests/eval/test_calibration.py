import numpy as np

from covid_eval.calibration import firm_thresholds, fit_ensemble
from covid_models.outputs import CLASSES, softmax


def simulated(skill, seed, boast=1.0):
    """A model whose probabilities are true, unless it boasts."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(3, size=4000)
    return softmax(boast * skill * (skill * np.eye(3)[truth] + rng.normal(size=(4000, 3)))), truth


def firm_calls(skill, boast=1.0):
    firm = firm_thresholds(*simulated(skill, 0, boast), CLASSES)
    probabilities, truth = simulated(skill, 1, boast)
    called = probabilities.argmax(1)
    kept = probabilities.max(1) >= np.array([firm[name] for name in CLASSES])[called]
    return kept.mean(), (called == truth)[kept].mean()


def test_firm_calls_are_right_and_a_weak_model_makes_fewer():
    (many, strong), (few, weak), (_, boastful) = firm_calls(3), firm_calls(2), firm_calls(2, 1.3)
    assert min(strong, weak, boastful) > 0.975 and many > 0.85 and 0.15 < few < 0.6


def test_an_ensemble_trusts_the_model_that_knows():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=400)
    logs = {"knows": 2 * np.eye(3)[truth] + rng.normal(size=(400, 3))}
    weights = fit_ensemble(logs | {"guesses": rng.normal(size=(400, 3))}, truth, 1)["weights"]
    assert weights["knows"] > 4 * weights["guesses"]
