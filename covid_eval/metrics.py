"""Figures of merit with 95% intervals. Films of one patient are never counted as independent."""

from collections.abc import Callable, Sequence

import numpy as np

RESAMPLES = 1000
BINS = 10
Z = 1.96

Figure = dict[str, float]  # value, low, high, films
Groups = Sequence[str] | np.ndarray
# From (resamples, films) weights to one value a resample. Nothing to count gives NaN.
Statistic = Callable[[np.ndarray], np.ndarray]


def _figure(value: float, low: float, high: float, films: int) -> Figure:
    rounded = (round(float(number), 4) for number in (value, low, high))
    return dict(zip(("value", "low", "high"), rounded, strict=True)) | {"films": films}


def dice(found: np.ndarray, truth: np.ndarray) -> float:
    return float(2 * (found & truth).sum() / max(1, found.sum() + truth.sum()))


def proportion(hits: Sequence[bool] | np.ndarray, groups: Groups) -> Figure | None:
    """Wilson's interval, on as many independent films as the patients' films are worth.

    Resampling would give 20 of 20 the interval from 100% to 100%.
    """
    if not len(groups):
        return None
    member = np.unique(np.asarray(groups), return_inverse=True)[1]
    share, films = float(np.mean(hits)), len(member)
    variance = np.square(np.bincount(member, np.asarray(hits) - share)).sum() / films**2
    if variance < 1e-12:  # nothing shows how alike a patient's films are, so assume the worst
        count = films**2 / np.square(np.bincount(member)).sum()
    else:
        count = min(films, share * (1 - share) / variance)
    centre, reach = share + Z**2 / (2 * count), share * (1 - share) / count + (Z / (2 * count)) ** 2
    low, high = (centre + np.array([-Z, Z]) * reach**0.5) / (1 + Z**2 / count)
    return _figure(share, max(low, 0), min(high, 1), films)


def _resampled(statistic: Statistic, groups: Groups) -> np.ndarray:
    names, member = np.unique(np.asarray(groups), return_inverse=True)
    rng, odds = np.random.default_rng(0), np.full(len(names), 1 / len(names))
    with np.errstate(invalid="ignore", divide="ignore"):
        rounds = (rng.multinomial(len(names), odds, 100) for _ in range(RESAMPLES // 100))
        return np.concatenate([statistic(counts[:, member].astype(float)) for counts in rounds])


def bootstrap(statistic: Statistic, groups: Groups) -> Figure | None:
    """A statistic and its percentile interval, from resampling whole groups."""
    if not len(groups):
        return None
    with np.errstate(invalid="ignore", divide="ignore"):
        value = statistic(np.ones((1, len(groups))))[0]
    if np.isnan(value):
        return None
    low, high = np.nanpercentile(_resampled(statistic, groups), [2.5, 97.5])
    return _figure(value, low, high, len(groups))


def mean(values: Sequence[float] | np.ndarray, groups: Groups) -> Figure | None:
    return bootstrap(lambda weights: weights @ np.asarray(values, float) / weights.sum(1), groups)


def auc(scores: np.ndarray, truth: np.ndarray, groups: Groups) -> Figure | None:
    from sklearn.metrics import roc_auc_score

    if truth.all() or not truth.any():
        return None
    draws = _resampled(lambda weights: weighted_auc(scores, truth, weights), groups)
    value = roc_auc_score(truth, scores)
    # Hanley and McNeil's spread is the floor: resampling a perfect ranking finds no doubt at all.
    sick, well = int(truth.sum()), int((~truth).sum())
    near = (value * min(sick, well) + 0.5) / (min(sick, well) + 1)
    terms = 1 + (sick + well - 2) / 2 * ((1 - near) / (2 - near) + near / (1 + near))
    spread = (near * (1 - near) * terms / (sick * well)) ** 0.5
    low, high = np.nanpercentile(draws, [2.5, 97.5])
    if min(sick, well) < 50:
        low, high = min(low, near - Z * spread), max(high, near + Z * spread)
    return _figure(value, max(low, 0), min(high, 1), len(truth))


def weighted_auc(scores: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """All resamples at once. Calling roc_auc_score for each takes over 100 times as long."""
    order = np.argsort(scores[~truth])
    negatives = scores[~truth][order]
    running = np.pad(weights[:, ~truth][:, order].cumsum(1), ((0, 0), (1, 0)))
    beaten = sum(
        running[:, negatives.searchsorted(scores[truth], side)] for side in ("left", "right")
    )
    return (weights[:, truth] * beaten).sum(1) / (2 * weights[:, truth].sum(1) * running[:, -1])


def confidence_bins(confidence: np.ndarray) -> np.ndarray:
    return np.minimum((confidence * BINS).astype(int), BINS - 1)


def calibration_error(confidence: np.ndarray, right: np.ndarray, groups: Groups) -> Figure | None:
    """The mean gap between confidence and accuracy, over bins of confidence.

    Resampling only adds to a gap, so its interval is moved back to lie around the value.
    """
    if not len(groups):
        return None
    gaps = np.eye(BINS)[confidence_bins(confidence)] * (confidence - right)[:, None]
    draws = _resampled(lambda weights: np.abs(weights @ gaps).sum(1) / weights.sum(1), groups)
    value = np.abs(gaps.sum(0)).sum() / len(gaps)
    low, high = value + np.percentile(draws, [2.5, 97.5]) - np.median(draws)
    return _figure(value, max(low, 0), min(high, 1), len(gaps))
