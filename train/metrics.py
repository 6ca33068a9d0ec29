"""Figures of merit. Each takes weights, so that a bootstrap is just another set of weights."""

from collections.abc import Callable, Sequence

import numpy as np

RESAMPLES = 1000
BINS = 10

Figure = dict[str, float]  # value, low, high, films


def dice(found: np.ndarray, truth: np.ndarray) -> float:
    return float(2 * (found & truth).sum() / max(1, found.sum() + truth.sum()))


def share(hits: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`weights` is (resamples, films), here and below. Nothing to count gives NaN."""
    with np.errstate(invalid="ignore"):
        return (weights @ hits.astype(float)) / weights.sum(1)


def auc(scores: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The chance that a positive outscores a negative; a tie counts half."""
    order = np.argsort(scores[~truth])
    negatives = scores[~truth][order]
    running = np.pad(weights[:, ~truth][:, order].cumsum(1), ((0, 0), (1, 0)))
    beaten = sum(
        running[:, negatives.searchsorted(scores[truth], side)] for side in ("left", "right")
    )
    with np.errstate(invalid="ignore"):
        return (weights[:, truth] * beaten).sum(1) / (2 * weights[:, truth].sum(1) * running[:, -1])


def confidence_bins(confidence: np.ndarray) -> np.ndarray:
    return np.minimum((confidence * BINS).astype(int), BINS - 1)


def calibration_error(confidence: np.ndarray, right: np.ndarray, weights: np.ndarray) -> np.ndarray:
    gaps = np.eye(BINS)[confidence_bins(confidence)] * (confidence - right)[:, None]
    with np.errstate(invalid="ignore"):
        return np.abs(weights @ gaps).sum(1) / weights.sum(1)


def with_interval(
    statistic: Callable[[np.ndarray], np.ndarray], groups: Sequence[str] | np.ndarray
) -> Figure | None:
    """A statistic and its 95% interval, resampling whole groups. None where it is undefined."""
    if not len(groups):
        return None
    names, member = np.unique(np.asarray(groups), return_inverse=True)
    value = float(statistic(np.ones((1, len(member))))[0])
    if np.isnan(value):
        return None
    rng = np.random.default_rng(0)
    odds = np.full(len(names), 1 / len(names))
    draws = [
        statistic(rng.multinomial(len(names), odds, 100)[:, member].astype(float))
        for _ in range(RESAMPLES // 100)
    ]
    low, high = np.nanpercentile(np.concatenate(draws), [2.5, 97.5]).tolist()
    return {
        "value": round(value, 4),
        "low": round(low, 4),
        "high": round(high, 4),
        "films": len(member),
    }


def mean(values: Sequence[float], groups: Sequence[str]) -> Figure | None:
    return with_interval(lambda weights: share(np.array(values), weights), groups)
