import io
from dataclasses import replace

import films
import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st

from covid_eval.cases import in_split, read_mask
from covid_eval.metrics import dice
from covid_models import RefusedFilm, extent, find_chest, severity
from covid_models.imaging.chest import Chest
from covid_models.imaging.film import Film
from covid_models.imaging.geometry import Box, bounds, posed
from covid_models.imaging.reader import read_film
from train.chest_detector.spoil import SPOILERS
from train.data.importers import read_cases


@pytest.mark.parametrize(
    "make",
    [
        lambda: films.picture(skimage.data.cat()),
        lambda: films.picture(skimage.data.astronaut()),
        lambda: films.picture(skimage.data.page()),
        lambda: films.LEG,
        lambda: Film(read_film(films.DATA / "MR2_UNCR.dcm").pixels),
        lambda: Film(read_film(films.DATA / "US1_UNCR.dcm").pixels),
        films.noise,
    ],
)
def test_what_is_not_a_chest_is_refused(make):
    with pytest.raises(RefusedFilm, match="not a frontal chest"):
        find_chest(make())


@pytest.mark.parametrize(
    ("way", "cause"),
    [
        ("lungs cut off", "cut off"),
        ("washed out", "washed out"),
        ("glare", "Glare"),
        ("moire", "moire"),
        ("two films", "two or more"),
    ],
)
def test_a_spoilt_film_is_never_firm_and_the_cause_is_named(way, cause, png, pixels, model):
    chest = find_chest(png)
    assert not chest.warnings
    spoilt = SPOILERS[way](np.random.default_rng(0), pixels, bounds(chest.lungs))
    try:
        seen = model.predict(Film(spoilt))
    except RefusedFilm as error:
        assert cause in str(error)
    else:
        assert seen.doubt == "film-quality" and cause in " ".join(seen.warnings)


def test_severity_is_by_zone_and_side(png):
    chest = find_chest(png)
    hot = np.full((8, 8), -20.0)
    hot[:, 4:] = 20
    score = severity(replace(chest, probes={"severity": hot}))
    assert score == ((0, 0, 0, 3, 3, 3), 9)
    assert severity(chest).total == pytest.approx(sum(severity(chest).zones))


def test_the_header_alone_can_refuse(pixels):
    with pytest.raises(RefusedFilm, match="says it is CT"):
        find_chest(films.dicom(pixels, Modality="CT"))


@pytest.mark.parametrize("pose", range(1, 8))
def test_a_turned_or_inverted_film_is_put_right(pose, pixels, png, model):
    seen = model.explain(Film(posed(pixels, pose % 4, pose >= 4)))
    assert np.array_equal(seen.chest.upright, pixels)
    said = " ".join(seen.corrections)
    assert ("turned" in said, "inverted" in said) == (pose % 4 > 0, pose >= 4)
    assert seen.probabilities == pytest.approx(model.predict(png).probabilities, abs=0.02)


@pytest.mark.parametrize("shade", [0, 255])
def test_a_wide_border_changes_little(shade, pixels, png, model):
    framed = np.pad(pixels, ((100, 300), (500, 200)), constant_values=shade)
    expected = model.predict(png).probabilities
    assert model.predict(Film(framed)).probabilities == pytest.approx(expected, abs=0.1)


def test_extent_is_by_the_patients_side(png):
    chest = find_chest(png)
    masks = chest.masks.copy()
    masks[1] = np.where(np.arange(masks.shape[2]) < masks.shape[2] // 2, 9, -9)
    opaque = extent(Chest(chest.pixels, masks, chest.region, 0, False, chest.film))
    assert opaque.right > 0.95 and opaque.left < 0.05 and 0.3 < opaque.both < 0.7


def test_a_saved_chest_reads_the_same(png, model):
    chest, file = find_chest(png), io.BytesIO()
    chest.save(file)
    file.seek(0)
    assert model.predict(Chest.load(file)).to_dict() == model.predict(chest).to_dict()
    file.seek(0)
    assert severity(Chest.load(file)) == severity(chest)


def test_lungs_match_the_corpus_masks(corpus):
    cases = [case for case in in_split(read_cases(corpus), "val") if case.lungs][::6]
    scores = []
    for case in cases:
        chest = find_chest(case.image)
        if chest.region == Box():
            scores.append(dice(chest.lungs, read_mask(case.lungs) > 0))
    assert len(scores) > 20 and np.mean(scores) > 0.95


edges = st.lists(st.integers(0, 40), min_size=2, max_size=2, unique=True).map(sorted)


@given(edges, edges, st.integers(0, 3))
def test_a_box_turns_with_its_picture(across, down, turns):
    mask = np.zeros((40, 60), np.uint8)
    mask[slice(*down), slice(*across)] = 1
    assert bounds(mask).turned(turns) == pytest.approx(bounds(posed(mask, turns, False)))
    outer = Box(0.1, 0.2, 0.7, 0.9)
    assert bounds(mask).within(outer).inside(outer) == pytest.approx(bounds(mask))
