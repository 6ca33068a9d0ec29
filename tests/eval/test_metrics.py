import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.stats import binomtest, sem
from sklearn.metrics import roc_auc_score

from covid_eval import metrics


def apart(count):
    return list(map(str, range(count)))


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans(), st.integers(1, 3)), min_size=2))
def test_weighted_auc_agrees_with_scikit_learn(films):
    scores, truth, weights = map(np.array, zip(*films, strict=True))
    assume(truth.any() and not truth.all())
    expected = roc_auc_score(truth, scores, sample_weight=weights)
    assert metrics.weighted_auc(scores, truth, weights[None] * 1.0)[0] == pytest.approx(expected)


@given(st.lists(st.booleans(), min_size=1))
def test_a_share_of_independent_films_has_scipys_wilson_interval(hits):
    found = metrics.proportion(hits, apart(len(hits)))
    expected = binomtest(sum(hits), len(hits)).proportion_ci(method="wilson")
    assert (found["low"], found["high"]) == pytest.approx(expected, abs=2e-4)


def test_a_bootstrapped_mean_is_as_wide_as_its_standard_error_says():
    values = np.random.default_rng(0).normal(5, 2, 400)
    found = metrics.mean(values, apart(400))
    reach = 1.96 * sem(values)
    assert (found["low"], found["high"]) == pytest.approx(
        values.mean() + np.array([-reach, reach]), abs=0.15 * reach
    )


@pytest.mark.parametrize("figure", [metrics.mean, metrics.proportion])
def test_films_of_one_patient_do_not_narrow_an_interval(figure):
    def width(hits, groups):
        found = figure(hits, groups)
        return found["high"] - found["low"]

    hits = [0, 1] * 10
    assert 0.35 < width(hits, apart(20)) == pytest.approx(width(hits * 9, apart(20) * 9))
    assert width(hits * 9, apart(180)) < 0.17


def test_intervals_by_patient_cover_the_truth_95_times_in_100():
    rng, groups, covered = np.random.default_rng(0), np.repeat(apart(60), 3), []
    for _ in range(400):
        found = metrics.proportion(rng.random(180) < rng.beta(4, 1, 60).repeat(3), groups)
        covered.append(found["low"] <= 0.8 <= found["high"])
    assert 0.92 < np.mean(covered) < 0.98


def test_calibration_error_is_the_gap_between_confidence_and_accuracy():
    confidence, right = np.repeat([0.95, 0.65], 4), np.array([1, 1, 1, 0, 1, 1, 1, 0])
    assert metrics.calibration_error(confidence, right, apart(8))["value"] == pytest.approx(0.15)


@given(st.integers(0, 1000))
def test_the_calibration_error_lies_in_its_own_interval(seed):
    rng = np.random.default_rng(seed)
    confidence = rng.uniform(0.3, 1, 80)
    found = metrics.calibration_error(confidence, rng.random(80) < confidence, apart(80))
    assert found["low"] <= found["value"] < found["high"]
