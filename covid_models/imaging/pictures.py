"""Every format but DICOM to 8-bit grey.

imagecodecs decodes the pixels, at their own depth, and never looks at metadata. tifffile unpacks
TIFF around the same codecs. HEIC has its own decoder, since imagecodecs' wheels leave it out.
"""

import io
import logging
import os
import struct
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import cv2
import imagecodecs
import imagesize
import numpy as np
from PIL import ExifTags, Image

from covid_models.errors import NotAFilm, UnreadableFilm
from covid_models.imaging.film import MIN_SIDE, check_size
from covid_models.imaging.tones import to_grey

FORMATS = "DICOM, PNG, JPEG, TIFF, BMP, WebP, GIF, AVIF, HEIC or JPEG 2000"
SEVERAL_FRAMES = "The image has several frames. Save one film a file."
LARGEST_PREVIEW = 256  # pixels on the longer side; a larger second page of a TIFF is a film

# These complain about metadata, and may quote it.
for _library in ("imagecodecs", "tifffile"):
    logging.getLogger(_library).setLevel(logging.CRITICAL + 1)
warnings.filterwarnings("ignore", module=r"PIL(\.|$)")


def decode_jpeg(data: bytes, decode: Callable[[bytes], np.ndarray] | None = None) -> np.ndarray:
    """libjpeg fills in what a cut-off file lacks. A whole one ignores whatever follows it."""
    decode = decode or imagecodecs.jpeg8_decode
    if data.rfind(b"\xff\xd9") > data.rfind(b"\xff\xda"):  # an end marker follows the last scan
        return decode(data)
    samples = decode(data + bytes(64)).copy()
    if not np.array_equal(samples, decode(data + b"\x55" * 64)):
        raise EOFError
    return samples


def decode_jpeg_2000(data: bytes, **options: object) -> np.ndarray:
    return imagecodecs.jpeg2k_decode(data, numthreads=os.cpu_count(), **options)  # type: ignore[arg-type]


def read_picture(data: bytes) -> np.ndarray:
    if data[:4] in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"):
        return _read_tiff(data)
    if data[4:12] in (b"ftypheic", b"ftypheix", b"ftypmif1") and b"avif" not in data[:40]:
        return _read_heic(data)
    decode = _decoder(data)
    check_size(*_size(data))
    orientation, animated = _metadata(data)
    if animated:
        raise UnreadableFilm(SEVERAL_FRAMES)
    return _upright(to_grey(decode(data)), orientation)


def _decoder(data: bytes) -> Callable[[bytes], np.ndarray]:
    if data.startswith(b"\xff\xd8\xff"):
        return _jpeg_without_inks
    if imagecodecs.png_check(data):
        return imagecodecs.png_decode
    if imagecodecs.jpeg2k_check(data):
        return decode_jpeg_2000
    if data.startswith(b"BM"):  # imagecodecs lacks BMP's run-length and 16-bit kinds
        return lambda data: np.asarray(Image.open(io.BytesIO(data)).convert("L"))
    import filetype

    kind = filetype.guess_extension(data)
    if kind in ("gif", "webp", "avif"):
        return partial(getattr(imagecodecs, f"{kind}_decode"), index=0)
    if kind:
        name = kind.upper()
        raise NotAFilm(f"The file is a {name}, which is not read. Save the film as {FORMATS}.")
    raise NotAFilm(f"The file is not an image, or its header is damaged or cut off. Use {FORMATS}.")


def _size(data: bytes) -> tuple[int, int]:
    if data.startswith(b"\xff\x4f\xff\x51"):  # a bare JPEG 2000 codestream
        return struct.unpack_from(">II", data, 8)
    width, height = imagesize.get(io.BytesIO(data), exif_rotation=False)
    if width < 0:
        raise EOFError
    return width, abs(height)


def _metadata(data: bytes) -> tuple[int, bool]:
    """The EXIF orientation, and whether there are more frames. Damage here costs no pixels."""
    orientation, animated = 1, False
    with suppress(Exception), Image.open(io.BytesIO(data)) as image:
        # A phone's JPEG carries a preview or a depth map as a second frame.
        animated = image.format != "MPO" and getattr(image, "is_animated", False)
        exif = Image.Exif()
        exif.load(image.info["exif"])
        orientation = int(exif[ExifTags.Base.Orientation])
    return orientation, animated


def _upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """EXIF and TIFF number the eight ways in which a picture can be stored alike."""
    if orientation in (5, 6, 7, 8):
        pixels = cv2.transpose(pixels)
    flip = {2: 1, 6: 1, 3: -1, 7: -1, 4: 0, 8: 0}.get(orientation)
    return pixels if flip is None else cv2.flip(pixels, flip)


def _jpeg_without_inks(data: bytes) -> np.ndarray:
    samples = decode_jpeg(data)
    # Four channels are printers' inks, which JPEG stores inverted.
    return _from_inks(~samples) if samples.shape[2:] == (4,) else samples


def _from_inks(cmyk: np.ndarray) -> np.ndarray:
    paper = ~cmyk
    return cv2.multiply(to_grey(paper[..., :3]), to_grey(paper[..., 3]), scale=1 / 255)


def _read_tiff(data: bytes) -> np.ndarray:
    import tifffile

    with tifffile.TiffFile(io.BytesIO(data)) as tiff:
        pages = [page.aspage() for page in tiff.pages[:20]]
        page, *others = sorted(pages, key=lambda page: -page.imagewidth * page.imagelength)
        if page.imagedepth > 1 or not all(
            _is_preview(other.shaped, other.is_reduced, page.shaped) for other in others
        ):
            raise UnreadableFilm(SEVERAL_FRAMES)
        check_size(page.imagewidth, page.imagelength)
        if page.samplesperpixel > 5:
            raise UnreadableFilm(f"The image has {page.samplesperpixel} channels. Save it in grey.")
        samples = np.moveaxis(page.asarray(), 0, -1) if page.axes == "SYX" else page.asarray()
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None:
            samples = page.colormap.T[np.atleast_3d(samples)[..., 0]]
        elif page.photometric == tifffile.PHOTOMETRIC.SEPARATED:
            samples = _from_inks(samples[..., :4])
        if samples.shape[:2] != (page.imagelength, page.imagewidth):
            raise EOFError
        grey = to_grey(samples)
        if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
            grey = ~grey
        return _upright(grey, page.tags.valueof("Orientation", 1))


def _is_preview(shape: tuple[int, ...], declared: bool, film: tuple[int, ...]) -> bool:
    """Shapes are tifffile's: (planes, depth, rows, columns, samples)."""
    sides = shape[2:4]
    small = max(sides) <= min(LARGEST_PREVIEW, max(film[2:4]) // 4)
    return declared or small or min(sides) < MIN_SIDE


def _read_heic(data: bytes) -> np.ndarray:
    import pi_heif

    file = pi_heif.open_heif(data, convert_hdr_to_8bit=False)  # it applies the rotation itself
    if len(file) > 1:
        raise UnreadableFilm(SEVERAL_FRAMES)
    check_size(*file.size)
    return to_grey(np.array(file))
