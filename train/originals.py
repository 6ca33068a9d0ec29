"""Does a film as published get the answer of the small copy that training uses?"""

from pathlib import Path

from covid_models import RefusedFilm
from covid_models.model import Model
from train import metrics
from train.sheets import read_table


def originals_gap(model: Model, data: Path) -> metrics.Figure | None:
    """The mean over films of the largest change in a probability. A refusal counts as 1."""
    if not (data / "originals.csv").is_file():
        return None
    rows = read_table(data / "originals.csv", ["image"], ["small_copy"])
    gaps = [_gap(model, data / row["image"], data / row["small_copy"]) for row in rows]
    return metrics.mean(gaps, [row["image"] for row in rows])


def _gap(model: Model, original: Path, copy: Path) -> float:
    try:
        large, small = (model.predict(path).probabilities for path in (original, copy))
    except RefusedFilm:
        return 1.0
    return max(abs(large[name] - small[name]) for name in large)
