"""What release 0.1.0 stored must open in every later one. See fixtures/write_format_1.py."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import synthetic
import tiny
from safetensors.torch import load_file

from covid_models import load
from covid_models.imaging.chest import Chest
from covid_models.imaging.film import Film
from covid_models.imaging.geometry import Box
from covid_models.networks import NETWORKS, Listing
from covid_models.storage import store
from covid_models.storage.arrays import with_current_names
from train.__main__ import main
from train.data import cache, duplicates

FORMAT_1 = Path(__file__).with_name("fixtures") / "format-1"
RECORDED = json.loads(np.load(FORMAT_1 / "networks.npz")["json"].tobytes())


def chest_of(pixels):
    return Chest(pixels, synthetic.masks(), Box(), 0, False, Film(pixels))


@pytest.fixture
def tiny_network(monkeypatch):
    monkeypatch.setenv("COVID_CXR_RUNTIME", "torch")
    monkeypatch.setitem(sys.modules, "covid_models.networks.tiny", tiny)
    monkeypatch.setitem(NETWORKS, "tiny", Listing("tiny:Tiny", "Tiny"))


def test_a_weights_folder_gives_the_answers_that_it_gave(tiny_network):
    model = load(FORMAT_1 / "weights")
    for label, then in json.loads((FORMAT_1 / "answers.json").read_text()).items():
        now = model.predict(chest_of(synthetic.picture(label, 99)))
        assert (now.label, now.uncertain) == (then["label"], then["uncertain"])
        assert now.probabilities == pytest.approx(then["probabilities"], abs=2e-4)
        assert now.abnormal == pytest.approx(then["abnormal"], abs=2e-4)


def test_a_checkpoint_resumes_to_the_weights_of_the_unbroken_run(
    tiny_network, tmp_path, monkeypatch
):
    monkeypatch.setattr(cache, "find_chest", lambda film: chest_of(film.pixels))
    monkeypatch.setattr(duplicates, "ALIKE", 0.9)
    monkeypatch.setenv("COVID_CXR_TRAIN_CACHE", str(tmp_path / "cache"))
    (out := tmp_path / "out").mkdir()
    shutil.copy(FORMAT_1 / "checkpoint.safetensors", out)
    data = synthetic.write_class_folders(tmp_path / "films")
    for _ in range(2):  # the second time, from the checkpoint that this release wrote over it
        assert main(["fit", "--data", str(data), "--out", str(out), *tiny.FIT]) == 0
    now, then = (load_file(folder / store.TENSORS) for folder in (out, FORMAT_1 / "weights"))
    # A bias ahead of a batch norm has no gradient but rounding, which differs between processors.
    for name in then.keys() - {"trunk.0.bias", "trunk.1.running_mean"}:
        assert now[name].float().numpy() == pytest.approx(
            then[name].float().numpy(), abs=0.01, rel=0.02
        )


@pytest.mark.parametrize("name", RECORDED)
def test_every_network_takes_its_old_tensors_and_computes_the_same(name):
    then, network = RECORDED[name], NETWORKS[name].build(3).eval()
    own = network.state_dict()
    network.load_state_dict(with_current_names(tiny.seeded_tensors(then["shapes"]), own))
    assert network(tiny.seeded_film())[0].tolist() == pytest.approx(then["outputs"], rel=1e-3)
    # A checkpoint holds the optimiser's moments by their parameters' order.
    order = with_current_names(dict.fromkeys(then["parameters"]), own)
    assert list(order) == [key for key, _ in network.named_parameters()]
