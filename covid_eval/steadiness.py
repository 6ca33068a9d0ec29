"""Does a reading survive what people do to a film: drawing on it, and saving it as JPEG?"""

import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from covid_eval import metrics
from covid_eval.cases import Case
from covid_eval.unseen_marks import STYLES, enlarged, with_unseen_marks
from covid_models import ensemble
from covid_models.errors import RefusedFilm, UnreadableFilm
from covid_models.imaging.film import Film
from covid_models.imaging.geometry import place
from covid_models.imaging.reader import Source, read_film
from covid_models.model import Model
from covid_models.prediction import Prediction
from covid_models.scout import find_chest

MOST_FILMS = 120  # of each trial
JPEG_QUALITY = 70

# The key None stands for the consensus. A film that is refused has no readings.
Readings = dict[Model | None, Prediction]


class Trial(NamedTuple):
    change: str
    group: str
    before: Readings
    after: Readings


def measure_steadiness(
    models: Sequence[Model], cases: Sequence[Case], full_size: Sequence[Case]
) -> dict[Model | None, dict[str, Any]]:
    """Marks are drawn on the healthy films of `cases`, and `full_size` are saved as JPEG."""
    healthy = [case for case in cases if case.label == "normal"]
    marked = list(_with_marks(models, _spread_over(healthy)))
    resaved = list(_as_jpeg(models, _spread_over(full_size)))
    readers = {reader for trial in marked + resaved for reader in trial.before}
    return {reader: _figures(reader, marked, resaved) for reader in readers}


def _spread_over(cases: Sequence[Case]) -> Sequence[Case]:
    return cases[:: 1 + (len(cases) - 1) // MOST_FILMS] if cases else []


def read_with_all(models: Sequence[Model], film: Source) -> Readings:
    try:
        chest = find_chest(film)
    except (RefusedFilm, UnreadableFilm):
        return {}
    readings = {model: model.predict(chest) for model in models}
    agreed = ensemble.consensus(readings)
    return dict([*readings.items(), *([(None, agreed)] if agreed else [])])


def _with_marks(models: Sequence[Model], cases: Sequence[Case]) -> Iterator[Trial]:
    rng = np.random.default_rng(0)
    for case in cases:
        with suppress(RefusedFilm, UnreadableFilm):
            chest = find_chest(case.image)
            pixels = enlarged(chest.upright)
            lungs = place(chest.lungs, chest.region, pixels.shape) > 0.5
            if before := read_with_all(models, Film(pixels)):
                for style in STYLES:
                    marked = Film(with_unseen_marks(rng, pixels, lungs, style))
                    yield Trial(style, case.group, before, read_with_all(models, marked))


def _as_jpeg(models: Sequence[Model], cases: Sequence[Case]) -> Iterator[Trial]:
    for case in cases:
        with suppress(RefusedFilm, UnreadableFilm):
            film, file = read_film(case.image), io.BytesIO()
            Image.fromarray(film.pixels).save(file, "JPEG", quality=JPEG_QUALITY)
            if before := read_with_all(models, film):
                yield Trial("jpeg", case.group, before, read_with_all(models, file.getvalue()))


def largest_move(before: Prediction | None, after: Prediction | None) -> float:
    """The largest change in a class's probability. A refusal counts as 1."""
    if not (before and after):
        return 1.0
    return max(abs(p - after.probabilities[name]) for name, p in before.probabilities.items())


def _figures(reader: Model | None, marked: list[Trial], resaved: list[Trial]) -> dict[str, Any]:
    def changed(trials: list[Trial], firmly: bool = False) -> metrics.Figure | None:
        pairs = [(trial.before[reader], trial.after.get(reader)) for trial in trials]
        hits = [
            (after.label != before.label and not (firmly and after.uncertain))
            if after
            else not firmly
            for before, after in pairs
        ]
        return metrics.proportion(hits, [trial.group for trial in trials])

    moves = np.array([largest_move(t.before[reader], t.after.get(reader)) for t in resaved])

    def percentile(weights: np.ndarray) -> np.ndarray:
        return np.array([np.percentile(moves.repeat(row.astype(int)), 95) for row in weights])

    return {
        "marks_changed": changed(marked),
        "marks_changed_firmly": changed(marked, firmly=True),
        "marks": {s: changed([trial for trial in marked if trial.change == s]) for s in STYLES},
        "jpeg_move": metrics.bootstrap(percentile, [trial.group for trial in resaved]),
    }
