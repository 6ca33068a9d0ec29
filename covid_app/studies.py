"""A PACS export or a CD holds more than frontal films. Each study is read once, by its best one."""

from datetime import time
from pathlib import PurePath

from covid_models.errors import LateralFilm, NotAFilm, RefusedFilm, UnreadableFilm
from covid_models.imaging.film import Study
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


def is_better_frontal(one: Study, other: Study) -> bool:
    """PA before AP, and then the later film, since a repeat replaces a failed exposure."""

    def rank(study: Study) -> tuple[bool, time, str]:
        return study.projection == "PA", study.time_of_day or time(), study.image

    return rank(one) > rank(other)
