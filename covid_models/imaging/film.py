"""A decoded film, and the limits on what is decoded."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date, time

import numpy as np

from covid_models.errors import RefusedFilm, UnreadableFilm, is_out_of_memory
from covid_models.imaging.memory import make_room

MAX_BYTES = 100_000_000
MAX_PIXELS = 80_000_000
MIN_SIDE = 64
NO_MEMORY = "There is too little free memory to read the file. Close other programs and try again."


@dataclass(frozen=True)
class Study:
    """The few DICOM facts that the product uses. A picture of another format has none."""

    modality: str = ""
    projection: str = ""
    taken: date | None = None
    time_of_day: time | None = None
    accession: str = field(default="", repr=False)
    sex: str = ""
    age: int | None = None  # in years
    # Keyed hashes: they tell patients and studies apart within one process, and name none.
    patient: str = ""
    id: str = ""


@dataclass(frozen=True, eq=False)
class Film:
    pixels: np.ndarray  # 8-bit grey
    study: Study = Study()
    corrections: tuple[str, ...] = ()  # sentences on what the header had the reader put right


def check_size(width: int, height: int) -> None:
    """Refuse, or wait for room, by the size in the header: before any pixel is decoded."""
    if width * height > MAX_PIXELS:
        raise UnreadableFilm(
            f"The image is too large: the limit is {MAX_PIXELS // 10**6} megapixels."
        )
    if min(width, height) < MIN_SIDE:
        raise UnreadableFilm(
            f"The image is too small: {width} x {height} pixels, and each side needs {MIN_SIDE}."
        )
    make_room(width * height)


def check_length(length: int) -> None:
    if length > MAX_BYTES:
        raise UnreadableFilm(f"The file is too large: the limit is {MAX_BYTES // 10**6} MB.")


@contextmanager
def decoding(damaged: str) -> Iterator[None]:
    """Decoders raise many types. Their messages are dropped, since they may quote a header."""
    try:
        yield
    except (UnreadableFilm, RefusedFilm):
        raise
    except Exception as error:
        raise UnreadableFilm(NO_MEMORY if is_out_of_memory(error) else damaged) from None
