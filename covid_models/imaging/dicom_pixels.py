"""DICOM pixel data to 8-bit grey: stored values, modality LUT, VOI LUT, then invert once."""

from functools import partial
from typing import Any

import cv2
import imagecodecs
import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames
from pydicom.pixels import apply_color_lut, apply_windowing, pixel_array

from covid_models.errors import UnreadableFilm
from covid_models.imaging.pictures import decode_jpeg, decode_jpeg_2000
from covid_models.imaging.tones import luma, spread, thinned, to_8_bits, useful_range


def grey_pixels(dataset: Dataset) -> np.ndarray:
    decoded = _decoded(dataset)
    if decoded.ndim == 3:
        return to_8_bits(luma(decoded))
    if decoded.itemsize > 2:
        return to_8_bits(_shown(decoded, dataset))
    # Every step is applied to each possible code once, not to each of millions of pixels.
    codes = decoded.view(f"u{decoded.itemsize}")
    sample = thinned(codes)
    stored = _stored_values(decoded.dtype, sample, dataset)
    table, padding = _shown(stored, dataset), _is_padding(stored, dataset)
    shades = spread(table[None], *useful_range(table[sample][~padding[sample]]))
    shades[0, padding] = 0
    return cv2.LUT(codes, shades)


def _decoded(dataset: Dataset) -> np.ndarray:
    """pydicom's own JPEG plugins are GPL, or can abort the process on damaged data."""
    syntax = dataset.file_meta.setdefault("TransferSyntaxUID", uid.ImplicitVRLittleEndian).value
    if not syntax.is_compressed or syntax == uid.RLELossless:
        values = pixel_array(dataset, correct_unused_bits=dataset.BitsAllocated > 16)
        return values.astype(values.dtype.newbyteorder("="), copy=False)
    shape = (dataset.Rows, dataset.Columns, *(() if dataset.SamplesPerPixel == 1 else (3,)))
    frame = next(generate_frames(dataset.PixelData, number_of_frames=1))
    # The codec must fit into this, so a frame cannot be larger than its header says.
    out: Any = bytearray(int(np.prod(shape)) * 2)
    if syntax in uid.JPEGTransferSyntaxes:
        values = decode_jpeg(frame, partial(imagecodecs.jpeg8_decode, out=out))
    elif syntax in uid.JPEGLSTransferSyntaxes:
        values = imagecodecs.jpegls_decode(frame, out=out)
    elif syntax in uid.JPEG2000TransferSyntaxes:
        values = decode_jpeg_2000(frame, out=out)
    else:
        raise UnreadableFilm("The DICOM file is video or has a compression that is not read.")
    if values.shape != shape:
        raise ValueError("the frame is not whole")
    return values


def _stored_values(decoded_as: np.dtype, sample: np.ndarray, dataset: Dataset) -> np.ndarray:
    """What each code means. Bits outside BitsStored may hold an overlay, or junk (PS3.5 8.1.1)."""
    width = 8 * decoded_as.itemsize
    bits = min(int(dataset.get("BitsStored", width)), width)
    # Old files may keep their bits at the top of each word.
    shift = min(int(dataset.get("HighBit", 0)) + 1, width) - bits if sample.max() >> bits else 0
    unsigned = (np.arange(2**width) >> max(shift, 0)) % 2**bits
    signed = np.where(unsigned >> (bits - 1), unsigned - 2**bits, unsigned)
    if dataset.get("PixelRepresentation") == 1:
        return signed
    if decoded_as.kind == "u":
        return unsigned
    # A signed JPEG 2000 stream under an unsigned header. Writers get either of the two wrong,
    # and the wrong reading jumps from white to black where the values wrap around.
    return min(signed, unsigned, key=lambda values: np.abs(np.diff(values[sample])).sum())


def _is_padding(stored: np.ndarray, dataset: Dataset) -> np.ndarray:
    """Values that fill the picture around the exposed part (PS3.3 C.7.5.1.1.2)."""
    if not isinstance(value := dataset.get("PixelPaddingValue"), int):
        return np.zeros(stored.shape, bool)
    ends = value, dataset.get("PixelPaddingRangeLimit", value)
    low, high = sorted(_from_word(end, signed=stored.min() < 0) for end in ends)
    return (low <= stored) & (stored <= high)


def _from_word(word: int, signed: bool) -> int:
    """Elements that are "US or SS" often come with the wrong one of the two."""
    return (word + 2**15) % 2**16 - 2**15 if signed else word % 2**16


def _shown(stored: np.ndarray, dataset: Dataset) -> np.ndarray:
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        return luma(apply_color_lut(stored.astype(np.uint16)[None], dataset))[0].astype(np.float32)
    values = _looked_up(stored, dataset, "ModalityLUTSequence")
    if values is None:
        dataset.pop("ModalityLUTSequence", None)
        values = stored * float(dataset.get("RescaleSlope") or 1)
        values += float(dataset.get("RescaleIntercept", 0))
    shown = _looked_up(values, dataset, "VOILUTSequence")
    shown = (_windowed(values, dataset) if shown is None else shown).astype(np.float32)
    inverse = dataset.get("PresentationLUTShape") == "INVERSE"
    return -shown if inverse or dataset.PhotometricInterpretation == "MONOCHROME1" else shown


def _looked_up(values: np.ndarray, dataset: Dataset, keyword: str) -> np.ndarray | None:
    """None if there is no such table (PS3.3 C.11.1.1 and C.11.2.1.1).

    pydicom 3.0 cannot unpack 8-bit entries, and wraps their index around at 256.
    """
    item = (dataset.get(keyword) or [Dataset()])[0]
    if not (item.get("LUTDescriptor") and item.get("LUTData")):
        return None
    count, first, _ = item.LUTDescriptor
    count, entries = count % 2**16 or 2**16, item.LUTData
    if isinstance(entries, bytes):
        entries = np.frombuffer(entries, ">u2" if dataset.original_encoding[1] is False else "<u2")
    table = np.array(entries, "<u2")
    table = (table.view(np.uint8) if len(table) == (count + 1) // 2 else table)[:count]
    places = np.rint(values).astype(np.int64) - _from_word(first, signed=values.min() < 0)
    return table.take(places, mode="clip")


def _windowed(values: np.ndarray, dataset: Dataset) -> np.ndarray:
    if "WindowWidth" not in dataset or "WindowCenter" not in dataset:
        return values
    if dataset.get("VOILUTFunction") not in ("LINEAR_EXACT", "SIGMOID"):
        dataset.VOILUTFunction = "LINEAR"
    if np.ravel(dataset.WindowWidth)[0] <= (dataset.VOILUTFunction == "LINEAR"):
        return values
    # pydicom scales its output by the slope, so one below zero would invert the film.
    dataset.pop("RescaleSlope", None)
    return apply_windowing(values, dataset)
