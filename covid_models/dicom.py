"""DICOM to a grey film: decode, modality LUT, VOI LUT, then invert once."""

import hashlib
import io
import logging
import os
import secrets
import warnings
from datetime import date, datetime
from functools import partial
from typing import Any

import cv2
import imagecodecs
import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import generate_frames
from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi_lut, pixel_array

from covid_models.errors import UnreadableFilm
from covid_models.film import Film, check_size, spread, thinned, to_8_bits, useful_range

# pydicom quotes header values, names among them, when it complains about them.
logging.getLogger("pydicom").disabled = True
warnings.filterwarnings("ignore", module=r"pydicom(\.|$)")

_PATIENT_KEY = secrets.token_bytes(16)
# These decoders raise on damaged data, where GDCM can abort the whole process.
_CODECS: dict[str, Any] = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, imagecodecs.jpeg8_decode),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, imagecodecs.jpegls_decode),
    **dict.fromkeys(
        uid.JPEG2000TransferSyntaxes, partial(imagecodecs.jpeg2k_decode, numthreads=os.cpu_count())
    ),
}


def read_dicom(data: bytes) -> Film:
    try:
        dataset = pydicom.dcmread(io.BytesIO(data), force=True)
        return Film(
            _grey(dataset),
            modality=str(dataset.get("Modality") or ""),
            projection=_projection(dataset),
            taken=_date(dataset),
            patient=_patient(dataset),
        )
    except UnreadableFilm:
        raise
    except Exception:  # its message is dropped, since it may quote the header
        raise UnreadableFilm("The DICOM file is cut off or damaged.") from None


def _grey(dataset: pydicom.Dataset) -> np.ndarray:
    if not dataset.get("PixelData"):
        raise UnreadableFilm(
            "The DICOM file has no pixels: it is a report or an index, or it is cut off."
        )
    if (frames := int(dataset.get("NumberOfFrames") or 1)) > 1:
        raise UnreadableFilm(f"The DICOM file has {frames} frames. Save one film a file.")
    check_size(dataset.Columns, dataset.Rows)
    stored = _stored_values(dataset)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        stored = apply_color_lut(stored, dataset)[..., :3]
    if stored.ndim == 3:
        return to_8_bits(stored @ np.array([0.299, 0.587, 0.114], np.float32))
    if stored.itemsize > 2:
        return to_8_bits(_shown(stored, dataset))
    # The LUTs are applied to each possible value once, not to each of millions of pixels.
    codes = stored.view(f"u{stored.itemsize}")
    table = _shown(np.arange(256**stored.itemsize, dtype=codes.dtype).view(stored.dtype), dataset)
    return cv2.LUT(codes, spread(table[None], *useful_range(table[thinned(codes)])))


def _shown(stored: np.ndarray, dataset: pydicom.Dataset) -> np.ndarray:
    shown = _windowed(apply_modality_lut(stored, dataset), dataset).astype(np.float32)
    inverse = dataset.get("PresentationLUTShape") == "INVERSE"
    return -shown if inverse or dataset.PhotometricInterpretation == "MONOCHROME1" else shown


def _stored_values(dataset: pydicom.Dataset) -> np.ndarray:
    syntax = dataset.file_meta.setdefault("TransferSyntaxUID", uid.ImplicitVRLittleEndian).value
    if syntax not in _CODECS:
        if syntax.is_compressed and syntax != uid.RLELossless:
            raise UnreadableFilm("The DICOM file is video or has a compression that is not read.")
        return pixel_array(dataset)
    colours = () if dataset.SamplesPerPixel == 1 else (3,)
    bits, signed = int(dataset.BitsStored), dataset.PixelRepresentation == 1
    frame = next(generate_frames(dataset.PixelData, number_of_frames=1))
    # The codec must fill exactly this much, so a frame cannot be larger than its header says.
    shape = (dataset.Rows, dataset.Columns, *colours)
    stored: np.ndarray = _CODECS[syntax](frame, out=bytearray(int(np.prod(shape)) * 2))
    if stored.shape != shape or not frame.rstrip(b"\x00\xff").endswith(b"\xff\xd9"):
        raise ValueError("the frame is not whole")
    if signed and stored.dtype.kind == "u":
        spare = 8 * stored.itemsize - bits
        stored = (stored << spare).view(f"i{stored.itemsize}") >> spare
    return stored


def _windowed(values: np.ndarray, dataset: pydicom.Dataset) -> np.ndarray:
    if dataset.get("VOILUTSequence"):
        return apply_voi_lut(np.rint(values).astype(np.int32), dataset)
    width, centre = dataset.get("WindowWidth"), dataset.get("WindowCenter")
    if width is None or centre is None or np.ravel(width)[0] <= 1:
        return values
    return apply_voi_lut(values, dataset)


def _projection(dataset: pydicom.Dataset) -> str:
    view = str(dataset.get("ViewPosition") or "").upper()
    return view if view in ("AP", "PA") else ""


def _date(dataset: pydicom.Dataset) -> date | None:
    for keyword in ("AcquisitionDate", "ContentDate", "SeriesDate", "StudyDate"):
        try:
            return datetime.strptime(str(dataset.get(keyword)), "%Y%m%d").date()
        except ValueError:
            continue
    return None


def _patient(dataset: pydicom.Dataset) -> str:
    patient = str(dataset.get("PatientID") or "").encode()
    return hashlib.blake2b(patient, key=_PATIENT_KEY, digest_size=8).hexdigest() if patient else ""
