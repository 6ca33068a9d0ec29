import json
import os
import shutil
import subprocess
import sys
from itertools import combinations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import covid_models
from covid_eval.cases import in_split
from covid_models import UnusableWeights, ensemble, load
from covid_models.networks import NETWORKS
from covid_models.outputs import CLASSES
from covid_models.prediction import Prediction
from covid_models.storage import store
from covid_models.storage.tensors import load_imagenet
from train.data.importers import read_cases


def test_the_documented_calls(tmp_path, png, pixels, model):
    (tmp_path / "film.png").write_bytes(png)
    result = model.predict(tmp_path / "film.png")
    assert tuple(result.probabilities) == CLASSES and result.label in CLASSES
    assert sum(result.probabilities.values()) == pytest.approx(1)
    seen = model.explain(str(tmp_path / "film.png"), "covid")
    assert seen.target == "covid" and seen.probabilities == result.probabilities
    assert seen.heatmap.shape == pixels.shape == seen.overlay().size[::-1]
    with pytest.raises(ValueError, match="No class is named 'flu'"):
        model.explain(png, "flu")


def test_shipped_models_are_measured_behind_the_shipped_scout(models):
    for model in models:
        assert model.stored["scout"] == store.read_config(store.SCOUT)["sha256"]
        assert model.stored["figures"]["test"]["classes"]["covid"]["auc"]["value"] > 0.85
        assert model.version in (model.folder / store.CARD).read_text()
    for count in (2, 3, 4):
        assert all(ensemble.fitted_ensemble(chosen) for chosen in combinations(models, count))
    sizes = [path.stat().st_size for path in store.SHIPPED.rglob("*")]
    assert sum(sizes) < 100e6 and max(sizes) < 50e6


def test_shipped_models_read_real_films(models, corpus):
    cases = [case for case in in_split(read_cases(corpus), "val") if case.label in CLASSES][::15]
    chests = [covid_models.find_chest(case.image) for case in cases]
    for model in models:
        right = [
            model.predict(c).label == case.label for c, case in zip(chests, cases, strict=True)
        ]
        assert np.mean(right) > 0.7


def change_config(**changes):
    def change(folder):
        store.write_config(folder, store.read_config(folder) | changes)

    return change


def change_tensors(change):
    return lambda folder: (folder / store.TENSORS).write_bytes(
        change((folder / store.TENSORS).read_bytes())
    )


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / store.CONFIG).unlink(), "cannot be opened"),
        (lambda folder: (folder / store.CONFIG).write_text("{"), "not valid JSON"),
        (lambda folder: (folder / store.CONFIG).write_text('{"format": 1}'), "lacks the entry"),
        (lambda folder: (folder / store.TENSORS).unlink(), "cannot be opened"),
        (lambda folder: (folder / store.CONFIG).write_text('{"format": 3}'), "format version 3"),
        (change_config(architecture="alexnet"), "alexnet"),
        (change_config(architecture="mksc"), "does not fit"),
        (change_config(classes=["covid", "normal", "pneumonia"]), "class list"),
        (change_config(calibration={"scale": [1], "shift": [0]}), "3 scales"),
        (change_tensors(lambda data: data[:-100]), "cut off"),
        (change_tensors(lambda data: data[:-4] + b"oops"), "SHA-256"),
        (change_tensors(lambda data: b"\x80\x04pickle"), "damaged"),
    ],
)
def test_a_damaged_folder_fails_with_its_cause(damage, cause, tmp_path):
    folder = shutil.copytree(store.SHIPPED / "lw-covidnet", tmp_path / "own")
    damage(folder)
    with pytest.raises(UnusableWeights, match=cause):
        load(folder)


def test_an_own_folder_cannot_pass_for_a_shipped_model(tmp_path):
    folder = shutil.copytree(store.SHIPPED / "lw-covidnet", tmp_path / "mine" / "dam-net")
    assert load(folder).title == "mine/dam-net"


def test_with_no_network_the_other_three_work(tmp_path, png):
    (tmp_path / "film.png").write_bytes(png)
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "covid_app",
            "predict",
            tmp_path / "film.png",
            "--model",
            "all",
            "--json",
        ],
        env=os.environ | {"HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"},
        capture_output=True,
        text=True,
    )
    assert list(json.loads(done.stdout)["models"]) == ["dam-net", "mksc", "lw-covidnet"]
    assert "vgg16" in done.stderr and "covid-cxr fetch" in done.stderr


FIRM = dict.fromkeys([*CLASSES, "pattern"], 0.6)
shares = st.lists(st.floats(0.001, 1), min_size=3, max_size=3).map(
    lambda odds: dict(zip(CLASSES, (np.array(odds) / sum(odds)).tolist(), strict=True))
)


@given(shares, st.floats(0, 1))
def test_abnormal_lungs_are_never_a_confident_all_clear(probabilities, abnormal):
    result = Prediction.decide(probabilities, abnormal, FIRM)
    assert result.abnormal >= 1 - probabilities["normal"] - 1e-9
    assert result.uncertain or result.label != "normal" or result.abnormal < 0.5


@given(st.lists(shares, min_size=4, max_size=4))
def test_the_consensus_ignores_the_order_of_models(models, opinions):
    pairs = [(m, Prediction.decide(p, 0.5, FIRM)) for m, p in zip(models, opinions, strict=True)]
    forwards, backwards = (covid_models.consensus(dict(order)) for order in (pairs, pairs[::-1]))
    assert forwards.probabilities == pytest.approx(backwards.probabilities)
    assert sum(forwards.probabilities.values()) == pytest.approx(1)


@given(st.lists(shares, min_size=4, max_size=4))
def test_the_consensus_is_never_firm_against_most_of_its_models(models, opinions):
    opinions[0] = {"normal": 1e-4, "pneumonia": 1e-4, "covid": 0.9998}
    readings = {m: Prediction.decide(p, 0, FIRM) for m, p in zip(models, opinions, strict=True)}
    weights = {model.fingerprint: 3 if model is models[0] else 0.1 for model in models}
    agreed = ensemble.combine(readings, {"weights": weights, "shift": [0, 0, 0], "firm": FIRM})
    labels = [reading.label for reading in readings.values()]
    assert agreed.label == "covid" and agreed.uncertain == (labels.count("covid") < 3)
    assert (agreed.doubt == "disagreement") == (labels.count("normal") >= 2)


@pytest.mark.parametrize(
    ("probabilities", "abnormal", "doubt"),
    [
        ((0.95, 0.03, 0.02), 0.1, None),
        ((0.95, 0.03, 0.02), 0.9, "other-disease"),
        ((0.45, 0.3, 0.25), 0.1, "low-confidence"),
        ((0.02, 0.5, 0.48), 0.9, "kind-of-pneumonia"),
        ((0.02, 0.03, 0.95), 0.9, None),
    ],
)
def test_an_uncertain_reading_says_what_it_can(probabilities, abnormal, doubt):
    assert (
        Prediction.decide(dict(zip(CLASSES, probabilities, strict=True)), abnormal, FIRM).doubt
        == doubt
    )


def test_an_imagenet_layer_that_does_not_match_is_an_error():
    network = NETWORKS["resnet18"].build(3)
    load_imagenet(network)
    network.trunk.add_module("layer5", torch.nn.Conv2d(1, 1, 1))
    with pytest.raises(UnusableWeights, match="no layer layer5"):
        load_imagenet(network)
