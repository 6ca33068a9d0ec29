"""The one reader: a file of any supported format to a grey film."""

import copy
import os
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

from covid_models.errors import UnreadableFilm
from covid_models.imaging.arrays import read_array
from covid_models.imaging.film import MAX_BYTES, Film, Study, check_length, decoding
from covid_models.imaging.pictures import read_picture

# A path, bytes, an open binary file, an array, a tensor, a Pillow image or a pydicom Dataset.
Source: TypeAlias = Any
DAMAGED_DICOM = "The DICOM file is cut off or damaged."
SUFFIXES = {
    f".{suffix}"
    for suffixes in ("png jpg jpeg jfif tif tiff bmp webp", "gif avif heic jp2 j2k", "dcm dicom")
    for suffix in suffixes.split()
}


def read_film(source: Source) -> Film:
    """Read a file by its content, never by its name; or take a picture that is in memory."""
    if isinstance(source, Film):
        return source
    if hasattr(source, "data_element"):
        with decoding(DAMAGED_DICOM):
            film = _dicom().film_of(copy.deepcopy(source))
    elif not (isinstance(source, str | os.PathLike | bytes) or hasattr(source, "read")):
        film = Film(read_array(source))
    elif is_dicom(data := _read_bytes(source)):
        with decoding(DAMAGED_DICOM):
            film = _dicom().read_dicom(data)
    else:
        with decoding("The image is cut off or damaged."):
            film = Film(read_picture(data))
    if int(film.pixels.max()) - int(film.pixels.min()) < 4:
        raise UnreadableFilm("The image is blank: it has one shade all over.")
    return film


def read_study(source: str | os.PathLike[str] | bytes) -> Study | None:
    """A DICOM file's facts, without decoding its pixels. None for any other file."""
    if not is_dicom(data := _read_bytes(source)):
        return None
    with decoding(DAMAGED_DICOM):
        study: Study = _dicom().read_header(data)
    return study


def _dicom() -> Any:
    from covid_models.imaging import dicom  # pydicom is slow to import

    return dicom


def is_dicom(start: bytes) -> bool:
    """Ask this first, since some DICOM files also start with TIFF's magic bytes.

    The second test finds those saved without a preamble, which open with group 2 or 8.
    """
    return start[128:132] == b"DICM" or start[:2] in (b"\x02\x00", b"\x08\x00")


def looks_like_a_film(path: Path) -> bool:
    """For picking films out of a folder. DICOM files often have no suffix."""
    if path.suffix.lower() in SUFFIXES or not path.is_file():
        return path.suffix.lower() in SUFFIXES
    with path.open("rb") as file:
        return is_dicom(file.read(132))


def _read_bytes(source: str | os.PathLike[str] | bytes | BinaryIO) -> bytes:
    try:
        if isinstance(source, bytes):
            data = source
        elif isinstance(source, str | os.PathLike):
            path = Path(source)
            check_length(path.stat().st_size)
            if not path.is_file():
                raise UnreadableFilm("The path is a folder or a device, not a file.")
            data = path.read_bytes()
        else:
            data = source.read(MAX_BYTES + 1)
    except OSError as error:
        raise UnreadableFilm(f"The file cannot be opened: {error.strerror}.") from None
    check_length(len(data))
    if not data:
        raise UnreadableFilm("The file is empty.")
    return data
