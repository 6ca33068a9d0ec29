"""Fit a model's calibration on validation films."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from covid_models.config import Calibration, Config
from covid_models.logits import class_logits
from covid_models.passes import Raw
from train.data import Case, class_of

AIMED_ACCURACY = 0.98  # among the films that are not called uncertain
LEAST_COVERAGE = 0.8
CONFIDENT_RANGE = (0.6, 0.95)


def calibrate(config: Config, cases: Sequence[Case], raw: Raw, covid_weight: float) -> Calibration:
    names = [class_of(case, config.classes) for case in cases]
    known = torch.tensor([name is not None for name in names])
    truth = torch.tensor([config.classes.index(name) for name in names if name])
    abnormal = torch.tensor([float(case.label != "normal") for case in cases])
    told = torch.tensor([float(case.label != "non-covid") for case in cases])
    output = config.output
    log_scale, shift = (torch.zeros(raw.outputs.shape[1], requires_grad=True) for _ in range(2))

    def loss() -> Tensor:
        outputs = raw.outputs * log_scale.exp() + shift
        total = class_loss(class_logits(outputs[known], output), truth, covid_weight)
        total += binary_cross_entropy_with_logits(outputs[:, -1], abnormal, told, reduction="sum")
        # A weak pull towards no change keeps a small validation set from running away.
        return total + 2 * log_scale.square().sum() + 0.5 * shift.square().sum()

    minimise(loss, [log_scale, shift])
    fitted = Calibration(_rounded(log_scale.exp()), _rounded(shift))
    outputs = raw.outputs[known] * torch.tensor(fitted.scale) + torch.tensor(fitted.shift)
    confidence, called = class_logits(outputs, output).softmax(1).max(1)
    # Full heat is the peak that only one in five sick films passes.
    peaks = raw.heat[known][torch.arange(len(truth)), truth].amax((1, 2))[truth > 0]
    return replace(
        fitted,
        confident=confident_from(confidence.numpy(), (called == truth).numpy()),
        strong_heat=max(round(float(peaks.quantile(0.8)), 3), 1e-3),
    )


def class_loss(logits: Tensor, truth: Tensor, covid_weight: float) -> Tensor:
    """The weight only moves calls between the diseases, so no healthy film pays for it."""
    covid = truth == logits.shape[1] - 1
    among_diseases = -logits[covid, 1:].log_softmax(1)[:, -1].sum()
    return cross_entropy(logits, truth, reduction="sum") + (covid_weight - 1) * among_diseases


def minimise(loss: Callable[[], Tensor], parameters: list[Tensor]) -> None:
    optimiser = torch.optim.LBFGS(parameters, max_iter=200, line_search_fn="strong_wolfe")

    def with_gradient() -> Tensor:
        optimiser.zero_grad()
        (total := loss()).backward()
        return total

    optimiser.step(with_gradient)


def confident_from(confidence: np.ndarray, right: np.ndarray) -> float:
    """The lowest threshold that reaches the aimed accuracy, short of giving up on too many."""
    order = np.argsort(-confidence)
    accuracy = right[order].cumsum() / np.arange(1, len(order) + 1)
    last = max(
        np.flatnonzero(accuracy >= AIMED_ACCURACY).max(initial=0), int(LEAST_COVERAGE * len(order))
    )
    return round(float(np.clip(confidence[order][last], *CONFIDENT_RANGE)), 3)


def _rounded(numbers: Tensor) -> list[float]:
    return [round(number, 4) for number in numbers.tolist()]
