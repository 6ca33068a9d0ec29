import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from train import metrics
from train.calibrate import confident_from
from train.consensus import fit_panel


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans(), st.integers(1, 3)), min_size=2))
def test_weighted_auc_agrees_with_scikit_learn(films):
    scores, truth, weights = map(np.array, zip(*films, strict=True))
    assume(truth.any() and not truth.all())
    expected = roc_auc_score(truth, scores, sample_weight=weights)
    assert metrics.auc(scores, truth, weights[None].astype(float))[0] == pytest.approx(expected)


def test_calibration_error_is_the_gap_between_confidence_and_accuracy():
    confidence, right = np.repeat([0.95, 0.65], 4), np.array([1, 1, 1, 0, 1, 1, 1, 0])
    assert metrics.calibration_error(confidence, right, np.ones((1, 8)))[0] == pytest.approx(0.15)


def test_films_of_one_patient_do_not_narrow_an_interval():
    hits = [0, 1] * 10
    once = metrics.mean(hits, list(map(str, range(20))))
    repeated = metrics.mean(hits * 9, list(map(str, range(20))) * 9)
    assert (once["low"], once["high"]) == (repeated["low"], repeated["high"]) != (0.5, 0.5)


def test_the_threshold_drops_the_wrong_films_but_keeps_most():
    confidence = np.linspace(0.5, 1, 101)
    assert confident_from(confidence, confidence > 0.58) == 0.6
    assert confident_from(confidence, confidence > 0.9) == pytest.approx(0.6, abs=0.01)


def test_a_panel_trusts_the_model_that_knows():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=400)
    logs = {"knows": 2 * np.eye(3)[truth] + rng.normal(size=(400, 3))}
    weights = fit_panel(logs | {"guesses": rng.normal(size=(400, 3))}, truth)["weights"]
    assert weights["knows"] > 4 * weights["guesses"]
