"""A PACS export or a CD holds more than frontal films. Each study is read once, by its best one."""

from datetime import time
from pathlib import PurePath

from covid_eval.validation.matching import Item
from covid_models.errors import LateralFilm, NotAFilm, RefusedFilm, UnreadableFilm
from covid_models.imaging.reader import SUFFIXES

SAME_STUDY = "Another frontal film of the same study is read in its place."


def reason_to_set_aside(name: str, error: RefusedFilm | UnreadableFilm) -> str:
    """Empty for a file that should have been a frontal film, and so counts as a failure."""
    if isinstance(error, LateralFilm):
        return "A lateral view."
    if isinstance(error, NotAFilm) and (
        error.is_dicom or PurePath(name).suffix.lower() not in SUFFIXES
    ):
        return "Not a picture."
    return ""


def keep_one_a_study(frontals: dict[str, Item], film: Item) -> None:
    """`frontals` holds the film that stands for each study so far. The other is set aside."""
    if film.status != "ok" or not film.study.id:
        return
    if (other := frontals.setdefault(film.study.id, film)) is not film:
        aside, frontals[film.study.id] = sorted((film, other), key=_rank)
        aside.status, aside.reason = "set aside", SAME_STUDY


def _rank(film: Item) -> tuple[bool, time, str]:
    """PA before AP, and then the later film, since a repeat replaces a failed exposure."""
    return film.study.projection == "PA", film.study.time_of_day or time(), film.name
