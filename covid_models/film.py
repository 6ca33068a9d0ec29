"""The one reader: bytes of any supported format to a grey film."""

import io
import os
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import BinaryIO

import cv2
import kornia_rs
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from covid_models.errors import UnreadableFilm

MAX_BYTES = 100_000_000
MAX_PIXELS = 80_000_000
MIN_SIDE = 64
FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP")
# By bit depth and colour type. These decode in half of Pillow's time.
_USUAL_PNGS = {
    (8, 0): (kornia_rs.io.decode_image_png_u8, "mono"),
    (8, 2): (kornia_rs.io.decode_image_png_u8, "rgb"),
    (16, 0): (kornia_rs.io.decode_image_png_u16, "mono"),
}


@dataclass(frozen=True, eq=False)
class Film:
    """8-bit grey pixels, and the few DICOM facts that the product uses."""

    pixels: np.ndarray
    modality: str = ""
    projection: str = ""
    taken: date | None = None
    patient: str = ""  # a keyed hash: tells patients apart within one process, names nobody


Source = str | os.PathLike[str] | bytes | BinaryIO | Film


def read_film(source: Source) -> Film:
    """Read a path, bytes or an open binary file, going by content and never by name."""
    if isinstance(source, Film):
        return source
    data = _read_bytes(source)
    # Some DICOM files also start with TIFF's magic bytes, so DICOM is asked first. The
    # second test finds those saved without a preamble, which open with group 2 or 8.
    if data[128:132] == b"DICM" or data[:2] in (b"\x02\x00", b"\x08\x00"):
        from covid_models.dicom import read_dicom  # pydicom is slow to import

        film = read_dicom(data)
    else:
        film = Film(_read_picture(data))
    if int(film.pixels.max()) - int(film.pixels.min()) < 4:
        raise UnreadableFilm("The image is blank: it has one shade all over.")
    return film


def check_size(width: int, height: int) -> None:
    """Refuse by the size in the header, before any pixel is decoded."""
    if width * height > MAX_PIXELS:
        raise _too_many_pixels()
    if min(width, height) < MIN_SIDE:
        raise UnreadableFilm(
            f"The image is too small: {width} x {height} pixels, and each side needs {MIN_SIDE}."
        )


def thinned(values: np.ndarray) -> np.ndarray:
    step = max(1, min(values.shape) // 256)
    return values[::step, ::step]


def useful_range(values: np.ndarray) -> tuple[float, float]:
    """Darkest and brightest value, fenced so that a burnt-in marker cannot flatten the rest."""
    least, low, high, most = np.percentile(values, [0, 1, 99, 100])
    if high == low:
        return float(least), float(most)
    fence = (high - low) / 2
    return float(max(least, low - fence)), float(min(most, high + fence))


def to_8_bits(values: np.ndarray) -> np.ndarray:
    """Spread the useful range of any numeric picture over 0 to 255."""
    if values.dtype != np.uint16:
        values = np.nan_to_num(values.astype(np.float32), copy=False, posinf=0, neginf=0)
    return spread(values, *useful_range(thinned(values)))


def spread(values: np.ndarray, low: float, high: float) -> np.ndarray:
    gain = 255 / max(high - low, 1e-6)
    # One pass that scales, rounds and clips.
    return cv2.addWeighted(values, gain, values, 0, -low * gain, dtype=cv2.CV_8U)


def _too_many_pixels() -> UnreadableFilm:
    return UnreadableFilm(f"The image is too large: the limit is {MAX_PIXELS // 10**6} megapixels.")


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


def check_length(length: int) -> None:
    if length > MAX_BYTES:
        raise UnreadableFilm(f"The file is too large: the limit is {MAX_BYTES // 10**6} MB.")


def _read_picture(data: bytes) -> np.ndarray:
    try:
        image: Image.Image = Image.open(io.BytesIO(data), formats=FORMATS)
        check_size(*image.size)
        # A phone's JPEG and a scanner's TIFF may carry a preview as a second, smaller frame.
        if image.format != "MPO" and _has_second_full_frame(image):
            raise UnreadableFilm("The image has several frames. Save one film a file.")
        if image.format == "PNG" and (usual := _USUAL_PNGS.get((data[24], data[25]))):
            (decode, colours), facts = usual, image.info
            image = Image.fromarray(decode(data, image.size[::-1], colours).squeeze())
            image.info = facts
        ImageOps.exif_transpose(image, in_place=True)
        return _grey(image)
    except UnreadableFilm:
        raise
    except Image.DecompressionBombError:
        raise _too_many_pixels() from None
    except UnidentifiedImageError:
        raise UnreadableFilm(
            "The file is not an image, or its header is damaged or cut off. "
            "Use DICOM, PNG, JPEG, TIFF, BMP or WebP."
        ) from None
    except Exception:  # decoders raise many types on damaged data
        raise UnreadableFilm("The image is cut off or damaged.") from None


def _has_second_full_frame(image: Image.Image) -> bool:
    if not getattr(image, "is_animated", False):
        return False
    size = image.size
    image.seek(1)
    second = image.size
    image.seek(0)
    return second[0] >= size[0] or second[1] >= size[1]


def _grey(image: Image.Image) -> np.ndarray:
    if image.mode.startswith(("I", "F")):  # convert("L") would clip these to white
        return to_8_bits(np.asarray(image))
    if image.has_transparency_data:
        grey, alpha = image.convert("RGBA").convert("LA").split()
        image = Image.composite(grey, Image.new("L", image.size), alpha)
    return np.asarray(image if image.mode == "L" else image.convert("L"))
