from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics as sklearn

from covid_eval import metrics
from covid_eval.validation.analysis import Validation
from covid_eval.validation.labels import Labelled, Sheet, label_films
from covid_eval.validation.local_calibration import calibrate_locally
from covid_eval.validation.matching import Item
from covid_models.errors import DataError
from covid_models.imaging.film import Study
from covid_models.outputs import CLASSES, softmax
from covid_models.prediction import Prediction


def labelled(names, text, **options):
    items = [name if isinstance(name, Item) else Item(name) for name in names]
    labels = label_films(items, text and Sheet.read(text.encode(), "sheet"), **options)
    return {film.item.name: film.label for film in labels.films}, labels


def test_films_match_by_path_name_stem_or_accession_number():
    names = [
        "cd/a/IM1",
        "cd/b/IM1",
        "cd/Zoe\u0308.PNG",
        "cd/007.jpg",
        Item("cd/c/IM1", study=Study(accession="00123")),
    ]
    found, labels = labelled(
        names, "x;y\nC:\\old\\a\\IM1;covid\nb/IM1;normal\nzoë.png;tb\n7;pneumonia\n123;COVID-"
    )
    assert list(found.values()) == ["covid", "normal", "other", "pneumonia", "non-covid"]
    assert not labels.problems


def test_a_no_break_space_in_a_name_is_a_space():
    assert labelled(["a 1.png"], "file,label\na\u00a01.png,covid")[0] == {"a 1.png": "covid"}


def test_what_does_not_match_is_listed_and_never_guessed():
    text = "file,label\nIM1,covid\ngone.png,covid\nc.png,covid\nc.png,normal\nd.png,\ne.png,maybe"
    found, labels = labelled(["a/IM1", "b/IM1", "c.png", "d.png", "e.png"], text)
    assert found == {} and labels.unknown_words == ["maybe"]
    assert labels.problems["Rows that fit several films"] == ["IM1"]
    assert labels.problems["Rows without a film"] == ["gone.png"]
    assert labels.problems["Films whose rows disagree"] == ["c.png"]
    assert labels.problems["Films without a label"] == ["d.png"]


@pytest.mark.parametrize("above", ["", "file,label\n", "Audit,2021\n\nName,Result\n"])
def test_a_sheet_with_titles_or_with_no_header(above):
    assert labelled(["a.png", "b.png"], f"{above}a.png,covid\nb.png,normal")[0] == {
        "a.png": "covid",
        "b.png": "normal",
    }


def test_class_folders_under_a_folder_that_is_named_like_a_class():
    found, _ = labelled(
        ["covid/CAP/p1/a.png", "covid/Normal/b.png"], None, meanings={"cap": "pneumonia"}
    )
    assert list(found.values()) == ["pneumonia", "normal"]


def simulated(models, count, skills, seed=0):
    rng, films = np.random.default_rng(seed), []
    for number, truth in enumerate(rng.integers(3, size=count)):
        item = Item(str(number))
        for model, skill in zip(models, skills, strict=True):
            shares = softmax(skill * np.eye(3)[truth] + rng.normal(size=3)).tolist()
            item.readings[model] = Prediction.decide(
                dict(zip(CLASSES, shares, strict=True)), 0.1, model.config.thresholds
            )
        films.append(
            Labelled(
                item,
                CLASSES[truth],
                str(number),
                {"theirs": f"{100 * rng.random():.1f}".replace(".", ","), "age": str(number % 90)},
            )
        )
    return films


@pytest.fixture(scope="module")
def two(model):
    return [model, replace(model, name="weak")]


def test_the_figures_are_scikit_learns(two):
    validation = Validation(simulated(two, 300, [2, 0.5]), two, program="theirs")
    reader, sick = validation.readers["dam-net"], validation.truth == "covid"
    found = {name: figure["value"] for name, figure in validation.figures(reader).items()}
    expected = {
        "accuracy": sklearn.accuracy_score(validation.truth, reader.called),
        "sensitivity": sklearn.recall_score(sick, reader.positive),
        "specificity": sklearn.recall_score(~sick, ~reader.positive),
        "ppv": sklearn.precision_score(sick, reader.positive),
        "npv": sklearn.precision_score(~sick, ~reader.positive),
        "auc": sklearn.roc_auc_score(sick, reader.score),
        "uncertain": reader.uncertain.mean(),
    }
    assert found == pytest.approx(expected, abs=1e-4)
    assert validation.figures(validation.readers["column theirs"])["auc"]["value"] == pytest.approx(
        0.5, abs=0.1
    )
    assert [among.sum() for among in validation.groups("age").values()] == pytest.approx(
        [100] * 3, abs=5
    )


@pytest.mark.parametrize(("count", "said"), [(300, "is better than weak"), (8, "too few films")])
def test_a_difference_is_called_real_only_with_enough_films(two, count, said):
    assert said in next(
        line
        for line in Validation(simulated(two, count, [2, 0.5]), two).differences()
        if "weak" in line
    )


@pytest.mark.parametrize("count", [30, 150])
def test_the_interval_of_an_auc_covers_the_truth_about_95_times_in_100(count):
    rng, sick, covered = np.random.default_rng(0), np.arange(count) % 2 == 0, []
    for _ in range(200):
        found = metrics.auc(1.8124 * sick + rng.normal(size=count), sick, np.arange(count))
        covered.append(found["low"] <= 0.9 <= found["high"])
    assert 0.91 <= np.mean(covered) <= 0.995


def test_a_local_calibration_reaches_its_target_on_films_that_it_was_not_fitted_on(model):
    local = calibrate_locally(Validation(simulated([model], 600, [1]), [model]), model, 0.9)
    assert local.before["sensitivity"]["value"] < 0.7 and local.after["sensitivity"][
        "value"
    ] == pytest.approx(0.9, abs=0.03)
    assert local.after["specificity"]["value"] < local.before["specificity"]["value"]
    assert local.model.config.thresholds["covid"] > model.config.thresholds["covid"]
    with pytest.raises(DataError, match="needs 40 patients"):
        calibrate_locally(Validation(simulated([model], 90, [1]), [model]), model, 0.95)
