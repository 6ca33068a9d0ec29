import csv
import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import films
import numpy as np
import pytest
import torch
from huggingface_hub import ModelCard
from quick import fit_quickly
from safetensors.torch import load_file, save_file

from covid_app import phrases
from covid_app.cli import main as covid_cxr
from covid_eval.csv_io import read_table, write_table
from covid_models import find_chest, load
from covid_models.imaging.reader import read_film
from covid_models.networks import NETWORKS
from covid_models.networks.any_backbone import TimmNetwork
from covid_models.scout import load_detector, shipped_detector
from covid_models.storage import store
from covid_models.storage.tensors import load_imagenet
from train import cross_validation, fit
from train.__main__ import main
from train.data import augment
from train.data.cache import ChestCache
from train.data.importers import read_cases
from train.engine import loop
from train.papers.ablation_deltas import write_deltas
from train.papers.definitions import PAPERS


@pytest.fixture(autouse=True)
def no_graphs_of_passing_models(monkeypatch):
    shipped_detector()
    monkeypatch.setenv("COVID_CXR_RUNTIME", "torch")


def test_a_killed_run_resumes_to_the_same_weights(data, trained, tmp_path, monkeypatch):
    steps, loss_of = [], fit.loss_of

    def dying(*arguments):
        steps.append(1)
        if len(steps) == 8:
            raise KeyboardInterrupt
        return loss_of(*arguments)

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(fit, "loss_of", dying)
    assert (fit_quickly(data, tmp_path), fit_quickly(data, tmp_path)) == (130, 0)
    assert len(steps) == 13  # twelve, and the one that was lost
    assert store.read_config(tmp_path) == store.read_config(trained)


def test_a_finished_run_can_be_calibrated_anew(data, trained, tmp_path, png):
    out = shutil.copytree(trained, tmp_path / "out")
    assert fit_quickly(data, out, "--set", "covid_weight=5") == 0
    before, after = load(trained), load(out)
    assert after.version == before.version
    assert after.predict(png).probabilities["covid"] > before.predict(png).probabilities["covid"]


def test_a_teacher_changes_the_run_and_is_named_on_the_card(data, trained, tmp_path, capsys):
    assert fit_quickly(data, tmp_path, "--teacher", str(store.SHIPPED / "mksc")) == 2
    assert "differs from this run in its preparation" in capsys.readouterr().err
    assert fit_quickly(data, tmp_path, "--teacher", str(trained)) == 0
    assert load(tmp_path).version != load(trained).version
    assert f"{load(trained).version} as its teacher" in (tmp_path / store.CARD).read_text()


def test_a_borrowed_look_keeps_the_anatomy(pixels):
    donor = (pixels[::-1, ::-1] // 3 + 100).copy()
    dressed = augment.borrow_look(pixels, donor)
    assert dressed.mean() == pytest.approx(donor.mean(), abs=2)
    assert np.corrcoef(dressed.ravel(), pixels.ravel())[0, 1] > 0.9


def test_the_loss_falls(data, tmp_path):
    assert (
        fit_quickly(data, tmp_path, "--recipe", "softmax", "--set", "epochs=80", "rate=2e-3") == 0
    )
    losses = [point["loss"] for point in load(tmp_path).stored["training"]["curve"]]
    assert losses[-1] < 0.9 * losses[0]


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (["--set", "rate=0.1"], "another rate"),
        (["--set", "speed=3"], "No setting is named 'speed'"),
        (["--set", "films=many"], "films takes"),
        (["--set", "batch=0"], "batch must be"),
        (["--model", "alexnet"], "alexnet"),
        (["--leave-out", "east"], "no source 'east'"),
    ],
)
def test_bad_options_lose_nothing(more, cause, data, trained, capsys):
    before = store.read_config(trained)
    assert fit_quickly(data, trained, *more) == 2
    assert cause in capsys.readouterr().err and store.read_config(trained) == before


def test_a_two_class_model_joins_in_but_has_no_vote(data, tmp_path, capsys, png):
    assert fit_quickly(data, tmp_path / "two", "--classes", "2") == 0
    (tmp_path / "a.png").write_bytes(png)
    answers = []
    for own in ([], ["--model", str(tmp_path / "two")]):
        capsys.readouterr()
        shipped = ["--model", "dam-net", "--model", "mksc"]
        covid_cxr(["predict", str(tmp_path / "a.png"), "--json", *shipped, *own])
        answers.append(json.loads(capsys.readouterr().out))
    assert list(answers[1]["models"]["two"]["probabilities"]) == ["non-covid", "covid"]
    assert answers[0]["consensus"] == answers[1]["consensus"]


def test_evaluation_counts_every_film_in_the_open(data, trained, tmp_path):
    own = shutil.copytree(trained, tmp_path / "own")
    command = ["evaluate", "--model", str(own), "--data", str(data), "--out", str(tmp_path)]
    assert main([*command, "--record"]) == 0
    rows = list(csv.DictReader((tmp_path / "films.csv").read_text("utf-8-sig").splitlines()))
    assert sorted(row["status"] for row in rows) == ["error", *["ok"] * 8, "refused"]
    assert not any(cell.startswith("=") for row in rows for cell in row.values())
    figures = load(own).stored["figures"]["test"]
    right = sum(row["label"] == row["truth"] for row in rows)
    assert figures["accuracy"]["value"] == pytest.approx(right / 8, abs=1e-4)
    assert (figures["refused"], figures["unreadable"]) == (1, 1)
    assert "Worst mistakes" in (tmp_path / "report.md").read_text()
    assert (own / store.PLOTS).is_file() and "test-covid" not in (own / store.CARD).read_text()


def test_a_left_out_source_is_measured_apart(data, tmp_path):
    assert fit_quickly(data, tmp_path, "--leave-out", "south") == 0
    command = ["evaluate", "--model", str(tmp_path), "--data", str(data), "--split", "val"]
    assert main([*command, "--out", str(tmp_path / "report")]) == 0
    stored = json.loads((tmp_path / "report" / "figures.json").read_text())
    assert stored["training"]["train_films"] == 4
    sources = {name: list(figures["sources"]) for name, figures in stored["figures"].items()}
    assert sources == {"val": ["north"], "left-out": ["south"]}


def test_evaluation_takes_class_folders(tmp_path, png, data):
    (tmp_path / "set" / "Normal").mkdir(parents=True)
    (tmp_path / "set" / "Normal" / "a.png").write_bytes(png)
    models = ["--model", "mksc", "lw-covidnet"]
    assert main(["evaluate", *models, "--data", str(tmp_path / "set"), "--out", str(tmp_path)]) == 0
    assert "|  | unverified |" in (tmp_path / "mksc" / "report.md").read_text()
    assert "| Films | 1 |" in (tmp_path / "consensus" / "report.md").read_text()


def test_two_processes_agree_with_one(data, tmp_path):
    # The default recipe of a large set, with its lesion loss and its twins.
    small = ["--model", "resnet18", "--recipe", "steady"]
    small += ["--set", "size=96", "films=32", "batch=8", "rate=1e-4", "early_share=1"]
    fit_command = ["fit", "--data", str(data), *small, "--out"]
    assert main([*fit_command, str(tmp_path / "one")]) == 0

    def two_processes(*command):
        torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
        done = subprocess.run(
            [*torchrun, "--local-addr=127.0.0.1", "--nproc-per-node=2", "-m", "train", *command],
            cwd=Path(__file__).parents[2],
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert two_processes(*fit_command, tmp_path / "two").count("The model is in") == 1
    one, two = (load(tmp_path / name) for name in ("one", "two"))
    losses = [[point["loss"] for point in m.stored["training"]["curve"]] for m in (one, two)]
    assert losses[1] == pytest.approx(losses[0], rel=0.02)
    film = next(data.glob("*test-covid-0.png"))
    assert two.predict(film).probabilities == pytest.approx(
        one.predict(film).probabilities, abs=0.03
    )
    writers = {path.name.split(".")[-2] for path in (tmp_path / "two" / "tensorboard").iterdir()}
    assert len(writers) == 1  # TensorBoard names its files by process

    two_processes("evaluate", "--model", tmp_path / "two", "--data", data, "--out", tmp_path)
    rows = read_table(tmp_path / "films.csv")
    assert len(rows) == len({row["image"] for row in rows}) == 10


def test_class_folders_are_split_and_evaluation_keeps_to_that_split(data, tmp_path, capsys):
    for label, name in [("normal", "NORMAL"), ("covid", "COVID-19")]:
        (tmp_path / "set" / name).mkdir(parents=True)
        for film in data.glob(f"*-{label}-?.png"):
            shutil.copy(film, tmp_path / "set" / name)
    (tmp_path / "set" / "NORMAL" / "cut.png").write_bytes(b"\x89PNG")
    assert fit_quickly(tmp_path / "set", tmp_path / "out") == 2
    assert "--classes 2" in capsys.readouterr().err
    assert fit_quickly(tmp_path / "set", tmp_path / "out", "--classes", "2", "--epochs", "2") == 0
    printed = capsys.readouterr()
    assert "cut.png" in printed.err and "Near-duplicates" in printed.out
    training = load(tmp_path / "out").stored["training"]
    assert training["films"] == 2 * training["train_films"]
    command = ["evaluate", "--model", str(tmp_path / "out"), "--data", str(tmp_path / "set")]
    assert main([*command, "--out", str(tmp_path)]) == 0
    splits = {row["image"]: row["split"] for row in read_table(tmp_path / "out" / "split.csv")}
    read = [row for row in read_table(tmp_path / "films.csv") if row["status"] == "ok"]
    assert {splits[row["image"]] for row in read} == {"test"}


def test_folds_hold_each_film_out_once(data, tmp_path):
    assert fit_quickly(data, tmp_path, "--folds", "2", "--set", "films=8") == 0
    rows = read_table(tmp_path / "films.csv")
    assert len(rows) == len({row["image"] for row in rows}) == 16
    assert not any("=test-" in row["image"] for row in rows)


def test_each_source_is_held_out_in_turn(data, tmp_path, monkeypatch):
    monkeypatch.setattr(cross_validation, "LEAST_SOURCE", 2)
    assert fit_quickly(data, tmp_path, "--each-source", "--set", "films=8") == 0
    assert len(read_table(tmp_path / "films.csv")) == 16
    for part in ("source-1", "source-2"):
        assert len(load(tmp_path / part).stored["figures"]["val"]["sources"]) == 1


@pytest.mark.parametrize(
    ("paper", "arm"),
    [
        ("dam-net", "neither"),
        ("mksc", "cbam-noise"),
        ("lw-covidnet", "main"),
        ("vgg16", "two-classes"),
    ],
)
def test_each_papers_protocol_runs(paper, arm, data, tmp_path):
    small = ["--first-folds", "1", "--set", "size=64", "epochs=1", "batch=4"]
    command = ["paper", paper, "--data", str(data), "--out", str(tmp_path), "--only", arm]
    assert main([*command, *small]) == 0
    figures = json.loads((tmp_path / arm / "figures.json").read_text())["figures"]
    assert figures["held-out"]["accuracy"]["films"] > 0
    part = next((tmp_path / arm).glob(f"*/{store.CONFIG}")).parent
    assert load(part).predict(films.CHEST).abnormal is None
    assert not any("=test-" in row["image"] for row in read_table(tmp_path / arm / "films.csv"))


def test_an_ablation_is_compared_on_the_films_that_both_runs_held_out(tmp_path):
    def run(name, labels):
        rows = [[n, "fold-1", n, "pneumonia", label] for n, label in enumerate(labels)]
        head = ["image", "split", "group", "truth", "label"]
        write_table(tmp_path / name / "films.csv", head, rows)

    run("main", ["non-covid"] * 5)
    run("se", ["covid", "non-covid", "non-covid", "non-covid"])
    write_deltas(tmp_path, ["main", "se", "eca"])
    ((name, gain),) = json.loads((tmp_path / "gains.json").read_text()).items()
    assert (name, gain["value"], gain["films"], gain["low"]) == ("se", 0.25, 4, 0)


@pytest.mark.parametrize(
    "name", sorted({a.model for p in PAPERS.values() for a in p.arms.values()})
)
def test_every_network_of_the_papers_can_learn(name):
    network = NETWORKS[name].build(3)
    network(torch.randn(2, 1, 64, 64)).square().sum().backward()
    assert all(p.grad is not None for p in network.parameters() if p.requires_grad)


def test_the_papers_networks_have_the_layers_that_the_papers_state():
    vgg, light = (NETWORKS[PAPERS[n].arms["main"].model].build(3) for n in ("vgg16", "lw-covidnet"))
    dense = [layer.weight.shape for layer in vgg.head if isinstance(layer, torch.nn.Linear)]
    assert dense == [(512, 512 * 7 * 7), (64, 512), (3, 64)]
    first, second = light.trunk[0][0], light.trunk[1][0]
    assert (first.kernel_size, first.dilation, second.kernel_size) == ((3, 3), (6, 6), (1, 1))
    assert [layer.p for layer in light.trunk if isinstance(layer, torch.nn.Dropout)] == [0.25] * 3


def test_a_noisy_run_learns_from_noisy_films_too(data):
    clean = ChestCache([case for case in read_cases(data) if case.split == "train"][:1])
    (case,) = clean.cases
    noisy = clean.with_noise(0.6).among([case])[case].pixels.astype(float)
    assert (noisy - clean[case].pixels).std() / clean[case].pixels.std() == pytest.approx(
        0.55, 0.15
    )


def test_a_scout_trains_and_then_finds_a_chest(data, tmp_path, png):
    folder = shutil.copytree(data, tmp_path / "data")
    (folder / "lungs.png").write_bytes(films.picture(find_chest(png).lungs))
    rows = [r for r in read_table(folder / "manifest.csv") if r["split"] != "test"]
    write_table(
        folder / "manifest.csv", [*rows[0], "lungs"], [[*r.values(), "lungs.png"] for r in rows]
    )
    write_table(
        folder / "not-frontal-chest.csv",
        ["image", "kind", "split"],
        [["noise.png", "knee", "train"]],
    )
    scores = [[r["image"], "012123", "011122"] for r in rows if r["label"] == "covid"]
    write_table(folder / "severity.csv", ["image", "brixia_senior", "brixia_junior"], scores)
    command = ["fit", "--model", "scout", "--data", str(folder), "--out", str(tmp_path / "scout")]
    assert main([*command, "--start-from", str(store.SCOUT), "--set", "films=96"]) == 0
    config = store.read_config(tmp_path / "scout")
    assert config["sha256"] != store.read_config(store.SCOUT)["sha256"]
    assert config["training"]["curve"][-1]["val_dice"] > 0.85
    chest, _ = load_detector(tmp_path / "scout").best_view(read_film(png))
    assert chest.probes.keys() == {"glare", "severity"} and 0.1 < chest.lungs.mean() < 0.6


def test_resuming_without_an_earlier_teacher_is_refused(data, trained, tmp_path, capsys):
    short = ["--set", "films=8"]
    for option in ("--teacher", "--start-from"):
        assert fit_quickly(data, tmp_path / option[2:], *short, option, str(trained)) == 0
        assert fit_quickly(data, tmp_path / option[2:], *short) == 2
        assert f"another {option[2:].replace('-', '_')}" in capsys.readouterr().err


def test_a_checkpoint_of_a_later_format_is_refused(data, tmp_path, capsys):
    save_file({}, tmp_path / "checkpoint.safetensors", {"run": json.dumps({"format": 99})})
    assert fit_quickly(data, tmp_path) == 2 and "format version 99" in capsys.readouterr().err


def test_a_loss_that_is_no_number_leaves_the_checkpoint_sound(data, tmp_path, monkeypatch, capsys):
    factors, loss_of = iter([1, 1, float("nan")]), fit.loss_of
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(fit, "loss_of", lambda *given: loss_of(*given) * next(factors))
    assert fit_quickly(data, tmp_path) == 2 and "diverged at step 3" in capsys.readouterr().err
    assert all(t.isfinite().all() for t in load_file(tmp_path / "checkpoint.safetensors").values())


def test_without_healthy_films_a_model_says_nothing_of_abnormal(data, tmp_path, png):
    rows = [
        [data / r["image"], "covid" if r["label"] == "covid" else "non-covid", r["split"]]
        for r in read_table(data / "manifest.csv")
    ]
    write_table(tmp_path / "m.csv", ["image", "label", "split"], rows)
    assert (
        fit_quickly(tmp_path / "m.csv", tmp_path / "out", "--classes", "2", "--set", "films=8") == 0
    )
    config = store.read_config(tmp_path / "out")
    del config["knows_abnormal"]  # as in format 1
    for _ in range(2):
        seen = load(tmp_path / "out").predict(png)
        assert seen.abnormal is None and "abnormal" not in " ".join(phrases.statements(seen))
        store.write_config(tmp_path / "out", config)


def test_our_licence_goes_only_on_what_started_from_our_weights(data, trained, tmp_path):
    start = ["--start-from", str(store.SHIPPED / "lw-covidnet"), "--set", "films=8"]
    assert fit_quickly(data, tmp_path, *start) == 0
    assert ModelCard.load(tmp_path / store.CARD).data.license == "cc-by-nc-sa-4.0"
    assert ModelCard.load(trained / store.CARD).data.license is None


def test_vgg_can_train_and_store_its_last_block_alone(data, tmp_path):
    small = ["--model", "vgg16", "--recipe", "steady", "--set", "size=64", "films=16", "distinct=8"]
    assert fit_quickly(data, tmp_path, *small) == 0
    layers = {name.split(".")[1] for name in load_file(tmp_path / store.TENSORS) if "trunk" in name}
    own, imagenet = load(tmp_path).network, NETWORKS["vgg16"].build(3)
    load_imagenet(imagenet)
    assert layers == {"24", "26", "28"} and own.trunk[21].weight.equal(imagenet.trunk[21].weight)
    assert not torch.allclose(own.trunk[28].weight, imagenet.trunk[28].weight, atol=1e-4)


@pytest.mark.parametrize("name", ["resnet18.a1_in1k", "test_vit"])
def test_any_timm_backbone_trains_and_takes_the_fast_path(name, data, tmp_path, png, monkeypatch):
    if name == "test_vit":  # the shapes matter here, and not what it has learnt
        monkeypatch.setattr(TimmNetwork, "load_pretrained", lambda _: None)
    assert (
        fit_quickly(data, tmp_path, "--model", f"timm/{name}", "--set", "size=64", "films=16") == 0
    )
    slow = load(tmp_path).explain(png)
    monkeypatch.delenv("COVID_CXR_RUNTIME")
    fast = load(tmp_path).explain(png)
    assert fast.probabilities == pytest.approx(slow.probabilities, abs=1e-3)
    assert np.allclose(fast.heatmap, slow.heatmap, atol=0.02) and len(fast.grids["covid"]) > 1
    assert f"pretrained timm/{name}" in (tmp_path / store.CARD).read_text().replace("\\", "")


def test_fine_tuning_keeps_the_architecture_and_says_what_it_changed(
    data, trained, tmp_path, capsys
):
    command = ["fit", "--data", str(data), "--start-from", str(trained), "--out", str(tmp_path)]
    assert main([*command, "--epochs", "2"]) == 0
    before, after = load(trained), load(tmp_path)
    assert replace(after.config, calibration=before.config.calibration) == before.config
    assert after.stored["training"]["rate"] <= before.stored["training"]["rate"] / 10
    assert "On the same 8 `test` films" in capsys.readouterr().out
