"""The files of ../shared/awkward, each against what its expected.csv says."""

import io

import pytest

from covid_app.server.archive import Archive
from covid_eval.csv_io import read_table
from covid_models import RefusedFilm, UnreadableFilm, extent, find_chest


@pytest.fixture(scope="module")
def awkward(corpus):
    return corpus.with_name("awkward")


def test_an_awkward_file_reads_like_its_plain_one(awkward, model):
    rows = [row for row in read_table(awkward / "expected.csv") if row["like"]]
    assert len(rows) > 15
    for row in rows:
        try:
            chest, plain = (find_chest(awkward / row[name]) for name in ("file", "like"))
        except (RefusedFilm, UnreadableFilm) as error:
            assert ", or " in row["expected"] and any(
                w in str(error) for w in ("PDF", "PROCESSING")
            )
            continue
        seen, expected = model.predict(chest), model.predict(plain)
        assert seen.label == expected.label, row["file"]
        if row["expected"].startswith("same reading"):
            assert seen.probabilities == pytest.approx(expected.probabilities, abs=0.05), row[
                "file"
            ]
            assert extent(chest) == pytest.approx(extent(plain), abs=0.1), row["file"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("pictures/half-missing.jpg", "cut off"),
        ("content/bases-cut-off.png", "cut off"),
        ("content/washed-out.png", "washed out"),
    ],
)
def test_a_spoilt_film_is_uncertain_with_its_cause(name, cause, awkward, model):
    seen = model.predict(awkward / name)
    assert seen.uncertain and cause in " ".join(seen.warnings)


def test_arrows_do_not_make_a_healthy_film_sick(awkward, models):
    labels = {model.predict(awkward / "content/healthy-with-arrows.png").label for model in models}
    assert labels == {"normal"}


def test_two_films_and_a_knee_are_refused(awkward, corpus):
    with pytest.raises(RefusedFilm, match="two or more films"):
        find_chest(awkward / "content/two-films.png")
    with pytest.raises(RefusedFilm, match="another body part"):
        find_chest(corpus / "not-frontal-chest/431.jpg")


def test_zips_keep_their_members_and_names(awkward):
    def names(name):
        return Archive(io.BytesIO((awkward / "zips" / name).read_bytes())).names

    assert len(names("shift-jis.zip")) == 3
    assert any("Müller" in name for name in names("utf8-without-flag.zip"))
