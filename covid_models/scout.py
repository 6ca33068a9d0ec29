"""The scout: the network that sees every picture first, and makes a chest of it."""

from functools import cache
from pathlib import Path

from covid_models.errors import UnreadableFilm, is_out_of_memory
from covid_models.imaging.chest import Chest
from covid_models.imaging.detector import ChestDetector
from covid_models.imaging.film import NO_MEMORY
from covid_models.imaging.reader import Source, read_film
from covid_models.runtime.runner import runner
from covid_models.storage import store


def load_detector(folder: Path) -> ChestDetector:
    return ChestDetector(runner(folder), store.read_config(folder))


@cache
def shipped_detector() -> ChestDetector:
    return load_detector(store.SCOUT)


def find_chest(source: Source | Chest) -> Chest:
    """Read and check a film. Give the result to several models to do this work once."""
    if isinstance(source, Chest):
        return source
    try:
        film = read_film(source)
        return shipped_detector().find(film)
    except Exception as error:
        if is_out_of_memory(error):
            raise UnreadableFilm(NO_MEMORY) from None
        raise
