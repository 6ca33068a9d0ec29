import struct
import zlib
from pathlib import Path

import films
import imagecodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from covid_models import UnreadableFilm
from covid_models.imaging.geometry import shrink
from covid_models.imaging.reader import read_film


def gap(data, pixels):
    found = read_film(data).pixels
    assert found.shape == pixels.shape
    return np.abs(found.astype(int) - pixels).mean()


@given(st.integers(8, 16), st.integers(1, 4), st.sampled_from(["png", "jpeg2k", "tiff", "planes"]))
def test_any_depth_in_grey_or_colour_with_or_without_alpha(pixels, bits, channels, kind):
    small = shrink(pixels, 80)
    alpha = [np.full(small.shape, 2**bits - 1, np.uint16)] * (channels % 2 == 0)
    samples = np.dstack([films.deep(small, bits)] * (channels - len(alpha)) + alpha).squeeze()
    options = {"photometric": "rgb" if channels > 2 else "minisblack"}
    options |= {"extrasamples": ["unassalpha"] * len(alpha)}
    if kind == "planes" and channels > 1:
        data = films.tiff(np.moveaxis(samples, 2, 0), planarconfig="separate", **options)
    elif kind in ("tiff", "planes"):
        data = films.tiff(samples, **options)
    else:
        data = bytes(getattr(imagecodecs, f"{kind}_encode")(samples))
    assert np.corrcoef(read_film(data).pixels.ravel(), small.ravel())[0, 1] > 0.999


@pytest.mark.parametrize(
    "save",
    [
        lambda p: films.tiff(np.dstack([p / 1e6] * 3), photometric="rgb"),
        lambda p: films.tiff((p / 255).astype(np.float16)),
        lambda p: films.tiff(p.astype(np.int16) * 8 - 1000),
        lambda p: films.tiff(~films.deep(p, 16), photometric="miniswhite"),
        lambda p: films.tiff(p[::8, ::8], p),  # a preview comes first
        lambda p: films.picture(p, "TIFF", "CMYK"),
        lambda p: films.picture(p, "TIFF", "P"),
        lambda p: films.picture(p, "TIFF", "RGB", compression="jpeg"),
        lambda p: films.picture(p, "JPEG")[:-2],  # no end marker
        lambda p: films.picture(p, "JPEG") + b"a phone's trailer \xff\xda",
        lambda p: films.picture(p, "JPEG", exif=b"Exif\0\0II*\0\xff\xff\xff\x7fjunk"),
        lambda p: films.picture(p, icc_profile=bytes(5_000_000)),
        lambda p: with_chunk(films.picture(p), b"tEXt", b"a\0b", checksum=0),
        lambda p: with_chunk(films.picture(p), b"eXIf", b"junk"),
        lambda p: films.picture(p)[:-12],  # no end chunk
        lambda p: Path(films.__file__).with_name("fixtures").joinpath("example.heic").read_bytes(),
    ],
)
def test_an_unusual_or_slightly_damaged_file_keeps_its_pixels(save, pixels):
    assert gap(save(pixels), pixels) < 4


def with_chunk(png, name, data, checksum=None):
    checksum = zlib.crc32(name + data) if checksum is None else checksum
    return (
        png[:33]
        + struct.pack(">I", len(data))
        + name
        + data
        + struct.pack(">I", checksum)
        + png[33:]
    )


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF"])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_every_orientation_is_applied(kind, orientation, pixels):
    image = Image.fromarray(small := shrink(pixels, 80))
    image.getexif()[0x0112] = orientation
    data = films.picture(small, kind, exif=image.getexif().tobytes())
    assert gap(data, np.asarray(ImageOps.exif_transpose(image))) < 4


def test_what_is_transparent_is_black(pixels):
    alpha = np.full(pixels.shape, 65535, np.uint16)
    alpha[:50] = 0
    deep = np.where(alpha, films.deep(pixels), 65535).astype(np.uint16)
    found = read_film(bytes(imagecodecs.png_encode(np.dstack([deep, alpha])))).pixels
    assert not found[:50].any() and np.ptp(found[50:]) == 255
    assert np.corrcoef(found[50:].ravel(), pixels[50:].ravel())[0, 1] > 0.999


def test_too_little_memory_is_not_called_damage(png, monkeypatch):
    monkeypatch.setattr(imagecodecs, "png_decode", lambda _: np.empty(2**60, np.uint8))
    with pytest.raises(UnreadableFilm, match="too little free memory"):
        read_film(png)
