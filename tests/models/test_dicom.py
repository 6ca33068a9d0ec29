import films
import imagecodecs
import numpy as np
import pydicom
import pytest
from films import deep, dicom
from pydicom import uid

from covid_models import RefusedFilm, extent, find_chest
from covid_models.imaging.reader import read_film


def table(entries, first=0, bits=8, count=None):
    item = pydicom.Dataset()
    item.add_new("LUTDescriptor", "SS" if first < 0 else "US", [count or len(entries), first, bits])
    item.add_new("LUTData", "OW", entries.tobytes())
    return [item]


def with_overlay_bits(pixels, syntax):
    values = deep(pixels)
    values[::7] |= 0xA000
    stream = {
        uid.JPEGLosslessSV1: lambda: imagecodecs.jpeg8_encode(
            values, lossless=True, bitspersample=16
        )
    }.get(syntax, bytes)()
    return dicom(values, syntax, stream=bytes(stream))


def signed(pixels):
    return deep(pixels).astype(np.int16) - 2048


def signed_stream(values, **header):
    stream = bytes(imagecodecs.jpeg2k_encode(values, codecformat="j2k"))
    return dicom(
        values.view(np.uint16), uid.JPEG2000Lossless, stream=stream, BitsStored=16, **header
    )


RAMP = np.arange(4096) // 16
WAYS = {
    **{
        f"overlay bits, {syntax.name}": lambda p, syntax=syntax: with_overlay_bits(p, syntax)
        for syntax in (
            uid.ExplicitVRLittleEndian,
            uid.JPEGLosslessSV1,
            uid.JPEGLSLossless,
            uid.JPEG2000Lossless,
        )
    },
    "bits at the top of the word": lambda p: dicom(deep(p, 16), HighBit=15),
    "signed": lambda p: dicom(signed(p)),
    "signed in 12 bits of jpeg": lambda p: dicom(
        signed(p).view(np.uint16) & 4095, uid.JPEGLosslessSV1, PixelRepresentation=1
    ),
    "signed stream of signed values": lambda p: signed_stream(signed(p)),
    "signed stream of unsigned values": lambda p: signed_stream(deep(p, 16).view(np.int16)),
    "bytes after the jpeg": lambda p: dicom(
        p, uid.JPEGBaseline8Bit, stream=bytes(imagecodecs.jpeg8_encode(p, level=95)) + b"vendor"
    ),
    "packed 8-bit voi table": lambda p: dicom(deep(p), VOILUTSequence=table(RAMP.astype("u1"))),
    "8-bit voi table in words": lambda p: dicom(deep(p), VOILUTSequence=table(RAMP.astype("<u2"))),
    "8-bit modality table": lambda p: dicom(deep(p), ModalityLUTSequence=table(RAMP.astype("u1"))),
    "table from below zero": lambda p: dicom(
        signed(p), VOILUTSequence=table(RAMP.astype("<u2"), -2048, 16)
    ),
    "empty table": lambda p: dicom(
        deep(p), VOILUTSequence=[pydicom.Dataset()], ModalityLUTSequence=[]
    ),
    "empty rescale": lambda p: dicom(deep(p), RescaleSlope=None, RescaleIntercept=None),
    "intercept alone": lambda p: dicom(
        deep(p), RescaleIntercept=-2048, WindowCenter=0, WindowWidth=4096
    ),
    "negative slope": lambda p: dicom(
        4095 - deep(p), RescaleSlope=-1, RescaleIntercept=4095, WindowCenter=2048, WindowWidth=4096
    ),
    "empty window function": lambda p: dicom(
        deep(p), WindowCenter=2048, WindowWidth=4096, VOILUTFunction=""
    ),
    "empty others": lambda p: dicom(
        deep(p),
        NumberOfFrames=None,
        PixelSpacing=None,
        PatientOrientation="",
        PresentationLUTShape="",
    ),
    "colour": lambda p: dicom(np.dstack([p] * 3), shades="RGB"),
    "tall pixels": lambda p: dicom(deep(p).repeat(2, 1), PixelAspectRatio=[2, 1]),
    "wide pixels": lambda p: dicom(deep(p).repeat(2, 0), ImagerPixelSpacing=[0.1, 0.2]),
}


@pytest.mark.parametrize("way", WAYS)
def test_every_encoding_gives_the_same_picture(way, pixels):
    found = read_film(WAYS[way](pixels)).pixels
    if "pixels" in way:
        found = found[::2, ::2]
    assert found.shape == pixels.shape and np.abs(found.astype(int) - pixels).mean() < 3


@pytest.mark.parametrize("shades", ["MONOCHROME1", "MONOCHROME2"])
@pytest.mark.parametrize(("fill", "ends"), [(-32768, [-32768]), (30000, [32767, 20000])])
def test_padding_is_black_and_takes_no_shades_from_the_film(shades, fill, ends, pixels):
    values = np.pad(signed(pixels if shades[-1] == "2" else ~pixels), 60, constant_values=fill)
    header = dict(zip(["PixelPaddingValue", "PixelPaddingRangeLimit"], ends, strict=False))
    found = read_film(dicom(values, shades=shades, BitsStored=16, HighBit=15, **header)).pixels
    assert not found[:60].any() and np.abs(found[60:-60, 60:-60].astype(int) - pixels).mean() < 3


@pytest.mark.parametrize(
    ("stated", "stored"),
    [
        ("L F", lambda p: p),
        ("R F", np.fliplr),
        ("LP H", np.flipud),
        ("R H", lambda p: p[::-1, ::-1]),
        ("F L", np.transpose),
        ("F R", np.rot90),
        ("H L", lambda p: np.rot90(p, -1)),
        ("H R", lambda p: p[::-1, ::-1].T),
    ],
)
def test_the_patients_right_is_where_the_header_says(stated, stored, pixels):
    chest = find_chest(dicom(stored(pixels).copy(), PatientOrientation=stated.split()))
    plain = find_chest(dicom(pixels))
    assert np.abs(chest.upright.astype(int) - plain.upright).max() <= 2
    assert extent(chest) == pytest.approx(extent(plain), abs=0.02)
    assert bool(chest.corrections) == (stated != "L F")


def test_raw_detector_data_is_refused_by_name(pixels):
    with pytest.raises(RefusedFilm, match="FOR PROCESSING"):
        read_film(films.dicom(pixels, PresentationIntentType="FOR PROCESSING"))
