"""A film that a model has learnt from is never scored as a test film."""

import json
import shutil

import pytest
from PIL import Image
from quick import fit_quickly

from covid_eval.csv_io import read_table, write_table
from train.__main__ import main

SHORT = ("--classes", "2", "--set", "films=8")


@pytest.fixture(scope="module")
def run(data, tmp_path_factory):
    """A model that split class folders itself. They and their films are renamed since."""
    root = tmp_path_factory.mktemp("run")
    for label in ("normal", "covid"):
        (root / "before" / label).mkdir(parents=True)
        for film in data.glob(f"=train-{label}-?.png"):
            for shift in range(5):
                save_cropped(film, shift, root / "before" / label / f"{shift}{film.name}")
    for seed in "01":
        assert fit_quickly(root / "before", root / f"model-{seed}", *SHORT, "--seed", seed) == 0
    for film in list((root / "before").rename(root / "after").glob("*/*")):
        film.rename(film.with_stem(film.stem[::-1]))
    return root


def save_cropped(film, shift, path):
    with Image.open(film) as image:
        image.crop((shift, 0, *image.size)).save(path)


@pytest.fixture(autouse=True)
def no_graphs_and_no_steadiness(monkeypatch):
    monkeypatch.setenv("COVID_CXR_RUNTIME", "torch")
    monkeypatch.setattr("train.evaluate.measure_steadiness", lambda *_: {})


def own(folder, *splits):
    rows = read_table(folder / "split.csv")
    return {row["image"].rpartition("/")[2][:-4][::-1] for row in rows if row["split"] in splits}


def scored(run, out, *options):
    assert (
        main(["evaluate", "--data", str(run / "after"), "--out", str(out), *map(str, options)]) == 0
    )
    rows = read_table(next(out.rglob("films.csv")))
    return {row["split"] for row in rows}, {row["image"].rpartition("/")[2][:-4] for row in rows}


@pytest.mark.parametrize("split", ["test", "val"])
@pytest.mark.parametrize("from_the_hub", [False, True])
def test_renamed_films_keep_their_split(run, split, from_the_hub, tmp_path):
    ignore = shutil.ignore_patterns("split.csv") if from_the_hub else None
    model = shutil.copytree(run / "model-0", tmp_path / "model", ignore=ignore)
    found = scored(run, tmp_path / "out", "--model", model, "--split", split)
    assert found == ({split}, own(run / "model-0", split))
    assert not any(
        row["content"] in (model / "config.json").read_text()
        for row in read_table(run / "model-0" / "split.csv")
    )


def test_films_that_cannot_be_placed_are_not_called_test(run, tmp_path):
    model = shutil.copytree(run / "model-0", tmp_path / "model")
    rows = read_table(model / "split.csv")
    write_table(model / "split.csv", ["image", "split"], [[r["image"], r["split"]] for r in rows])
    assert scored(run, tmp_path / "out", "--model", model)[0] == {"unverified"}
    assert list(json.loads((tmp_path / "out" / "figures.json").read_text())["figures"]) == [
        "unverified"
    ]


def test_several_models_are_scored_on_the_same_films(run, tmp_path, capsys):
    models = run / "model-0", run / "model-1"
    _, names = scored(run, tmp_path, "--model", *models, "--split", "train")
    assert names == own(models[0], "train") & own(models[1], "train")
    assert len({path.read_text().count("\n") for path in tmp_path.rglob("films.csv")}) == 1
    assert "not in the same split for every model" in capsys.readouterr().out


def test_val_that_was_cut_from_train_can_be_scored(run, tmp_path):
    rows = [[path, path.parent.name, "train"] for path in (run / "after").glob("*/*")]
    write_table(tmp_path / "m.csv", ["image", "label", "split"], rows)
    assert fit_quickly(tmp_path / "m.csv", tmp_path, *SHORT) == 0
    command = [
        "evaluate",
        "--data",
        str(tmp_path / "m.csv"),
        "--model",
        str(tmp_path),
        "--split",
        "val",
    ]
    assert main([*command, "--out", str(tmp_path / "out")]) == 0
    assert len(read_table(tmp_path / "out" / "films.csv")) == len(own(tmp_path, "val")) > 0


def test_with_no_readable_film_there_is_no_report(run, tmp_path, capsys):
    write_table(tmp_path / "m.csv", ["image", "label", "split"], [["gone.png", "covid", "test"]])
    command = ["evaluate", "--data", str(tmp_path / "m.csv"), "--model", str(run / "model-0")]
    assert main([*command, "--out", str(tmp_path / "out")]) == 2
    assert "cannot be opened" in capsys.readouterr().err and not (tmp_path / "out").exists()
