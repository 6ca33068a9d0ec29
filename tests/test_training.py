import csv
import json
import shutil

import films
import numpy as np
import pytest

from covid_app.cli import main as covid_cxr
from covid_models import load, store
from covid_models.pixels import shrink
from train import fit, loop
from train.__main__ import main
from train.augment import as_bytes

# The one network that needs no download, on small films.
QUICK = ["--model", "lw-covidnet", "--set", "size=96", "films=96", "batch=8", "early_share=1"]


@pytest.fixture(scope="module")
def data(tmp_path_factory, pixels):
    """One real film, with a made-up shadow in a different place for each disease."""
    folder, small = tmp_path_factory.mktemp("data"), shrink(pixels)
    rows, columns = np.indices(small.shape)
    lines = ["image,label,split,source,group,lesions"]
    for split in ("train", "val", "test"):
        for label, height in [("normal", -99), ("pneumonia", 70), ("covid", 150), ("other", 30)]:
            for number, source in enumerate(["north", "south"]):
                name = f"={split}-{label}-{number}"
                shadow = np.exp(-((rows - height) ** 2 + (columns - 70 - number) ** 2) / 900)
                (folder / f"{name}.png").write_bytes(films.picture(as_bytes(small + 70 * shadow)))
                (folder / f"{name}-mask.png").write_bytes(films.picture(shadow > 0.4))
                mask = f"{name}-mask.png" if label == "covid" else ""
                lines.append(f"{name}.png,{label},{split},{source},{name},{mask}")
    (folder / "noise.png").write_bytes(films.noise())
    lines += ["noise.png,covid,test,north,noise,", "absent.png,normal,test,north,absent,"]
    (folder / "manifest.csv").write_text("\n".join(lines), encoding="utf-8-sig")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COVID_CXR_TRAIN_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield folder


def run(data, out, *more):
    return main(["fit", "--data", str(data), "--out", str(out), *QUICK, *more])


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    assert run(data, folder) == 0
    return folder


def test_a_killed_run_resumes_to_the_same_weights(data, trained, tmp_path, monkeypatch):
    steps, loss_of = [], fit.loss_of

    def dying(*arguments):
        steps.append(1)
        if len(steps) == 8:
            raise KeyboardInterrupt
        return loss_of(*arguments)

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(fit, "loss_of", dying)
    assert (run(data, tmp_path), run(data, tmp_path)) == (130, 0)
    assert len(steps) == 13  # twelve, and the one that was lost
    assert store.read_config(tmp_path) == store.read_config(trained)


def test_the_loss_falls(data, tmp_path):
    assert run(data, tmp_path, "--recipe", "softmax", "--set", "films=320", "rate=2e-3") == 0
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
    assert run(data, trained, *more) == 2
    assert cause in capsys.readouterr().err and store.read_config(trained) == before


def test_a_two_class_model_joins_in_but_has_no_vote(data, tmp_path, capsys, png):
    assert run(data, tmp_path / "two", "--classes", "2") == 0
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
    assert run(data, tmp_path, "--leave-out", "south") == 0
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
    assert "| Films | 1 |" in (tmp_path / "consensus" / "report.md").read_text()
