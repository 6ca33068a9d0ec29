"""Fitting what turns a network's outputs into honest probabilities, and when a call is firm."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_expit, log_softmax

from covid_eval.cases import Case, class_of
from covid_models.config import Calibration, Config
from covid_models.outputs import CLASSES, PATTERN, class_logits, softmax

AIMED_ACCURACY = 0.982  # of all firm calls; above 98%, since new films do a little worse
LEAST_ACCURACY = 0.95  # of the firm calls of any one class
MOST_COVID_CLEARED = 0.02  # the share of COVID-19 films that may be firmly called healthy
THRESHOLD_RANGE = (0.85, 0.999)  # the floor keeps a small validation set from trusting its luck
FULL_HEAT_PERCENTILE = 80


def calibrate(
    config: Config,
    cases: Sequence[Case],
    outputs: np.ndarray,
    peaks: np.ndarray,
    covid_weight: float,
) -> Calibration:
    """`outputs` is (films, outputs). `peaks` is the highest Grad-CAM, (films, classes)."""
    names = [class_of(case, config.classes) for case in cases]
    known = np.array([name is not None for name in names])
    truth = np.array([config.classes.index(name) for name in names if name])
    # 1 for an abnormal film, -1 for a healthy one, and 0 where the label does not say.
    sign = np.array([{"normal": -1, "non-covid": 0}.get(case.label, 1) for case in cases])

    def loss(parameters: np.ndarray) -> float:
        log_scale, shift = parameters.reshape(2, -1)
        scaled = outputs * np.exp(log_scale) + shift
        total = class_loss(class_logits(scaled[known], config.output), truth, covid_weight)
        total -= log_expit(sign * scaled[:, -1]).sum()
        # A weak pull towards no change keeps a small validation set from running away.
        return float(total + 2 * log_scale @ log_scale + 0.5 * shift @ shift)

    log_scale, shift = minimize(loss, np.zeros(2 * outputs.shape[1])).x.reshape(2, -1)
    fitted = Calibration(np.exp(log_scale).round(4).tolist(), shift.round(4).tolist())
    probabilities, _ = replace(config, calibration=fitted).probabilities(outputs[known])
    sick_peaks = peaks[known][np.arange(len(truth)), truth][truth > 0]
    return replace(
        fitted,
        firm=firm_thresholds(probabilities, truth, config.classes),
        strong_heat=max(round(float(np.percentile(sick_peaks, FULL_HEAT_PERCENTILE)), 3), 1e-3),
    )


def class_loss(logits: np.ndarray, truth: np.ndarray, covid_weight: float) -> float:
    """The weight only moves calls between the diseases, so no healthy film pays for it."""
    covid = truth == logits.shape[1] - 1
    among_diseases = log_softmax(logits[covid, 1:], 1)[:, -1].sum()
    plain = log_softmax(logits, 1)[np.arange(len(truth)), truth].sum()
    return float(-plain - (covid_weight - 1) * among_diseases)


def firm_thresholds(
    probabilities: np.ndarray, truth: np.ndarray, classes: Sequence[str]
) -> dict[str, float]:
    """The probability that each firm call needs. There is no quota: a weak model is seldom firm."""
    called, confidence = probabilities.argmax(1), probabilities.max(1)
    right = called == truth
    common = _threshold(confidence, right, AIMED_ACCURACY)
    firm = {
        name: max(common, _threshold(confidence[called == n], right[called == n], LEAST_ACCURACY))
        for n, name in enumerate(classes)
    }
    cleared = np.sort(probabilities[truth == len(classes) - 1, 0])[::-1]
    if len(cleared):
        firm[classes[0]] = max(
            firm[classes[0]], cleared[int(MOST_COVID_CLEARED * len(cleared))] + 1e-3
        )
    firm[PATTERN] = _threshold(
        1 - probabilities[called > 0, 0], truth[called > 0] > 0, AIMED_ACCURACY
    )
    return {name: round(float(np.clip(value, *THRESHOLD_RANGE)), 3) for name, value in firm.items()}


def _threshold(confidence: np.ndarray, right: np.ndarray, aim: float) -> float:
    """The lowest at which the calls above it reach the aimed accuracy."""
    order = np.argsort(-confidence)
    (enough,) = np.nonzero(right[order].cumsum() >= aim * np.arange(1, len(order) + 1))
    return float(confidence[order][enough[-1]]) if len(enough) else 1.0


def fit_ensemble(
    logs: Mapping[str, np.ndarray], truth: np.ndarray, covid_weight: float
) -> dict[str, Any]:
    """`logs` holds each model's log probabilities, (films, classes), by its fingerprint."""
    stacked, count = np.stack(list(logs.values()), 2), len(logs)

    def logits(parameters: np.ndarray) -> np.ndarray:
        return stacked @ (np.exp(parameters[:count]) / count) + parameters[count:]

    def loss(parameters: np.ndarray) -> float:
        # The pull towards a plain mean keeps every model's vote, and guards against overfitting.
        return class_loss(logits(parameters), truth, covid_weight) + float(
            2 * parameters @ parameters
        )

    best = minimize(loss, np.zeros(count + len(CLASSES))).x
    weights = (np.exp(best[:count]) / count).round(4).tolist()
    return {
        "weights": dict(zip(logs, weights, strict=True)),
        "shift": best[count:].round(4).tolist(),
        "firm": firm_thresholds(softmax(logits(best)), truth, CLASSES),
    }
