"""A DICOM file to a film: what its header says of the study, and of the picture's geometry."""

import hashlib
import io
import logging
import re
import secrets
import warnings
from contextlib import suppress
from datetime import date, time

import cv2
import numpy as np
import pydicom
from pydicom import uid
from pydicom.valuerep import DA, TM

from covid_models.errors import NotAFilm, RefusedFilm, UnreadableFilm
from covid_models.imaging.dicom_pixels import grey_pixels
from covid_models.imaging.film import MAX_PIXELS, Film, Study, check_size

# pydicom quotes header values, names among them, when it complains about them.
logging.getLogger("pydicom").setLevel(logging.CRITICAL + 1)
warnings.filterwarnings("ignore", module=r"pydicom(\.|$)")

_KEY = secrets.token_bytes(16)
_GROUPS_IN_USE = (0x0008, 0x0010, 0x0018, 0x0020, 0x0028, 0x2050)
_SPACINGS = ("PixelAspectRatio", "PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing")
MAX_PIXEL_ASPECT = 4  # beyond this, the header is wrong


def read_dicom(data: bytes) -> Film:
    return film_of(pydicom.dcmread(io.BytesIO(data), force=True))


def film_of(dataset: pydicom.Dataset) -> Film:
    """This changes the dataset."""
    dataset.ensure_file_meta()
    _drop_unusable_elements(dataset)
    if not any(dataset.get(f"{kind}PixelData") for kind in ("", "Float", "DoubleFloat")):
        cause = "The DICOM file has no pixels: it is a report or an index, or it is cut off."
        # Only an image states its rows.
        raise UnreadableFilm(cause) if "Rows" in dataset else NotAFilm(cause, is_dicom=True)
    if (frames := int(dataset.get("NumberOfFrames") or 1)) > 1:
        raise UnreadableFilm(f"The DICOM file has {frames} frames. Save one film a file.")
    check_size(dataset.Columns, dataset.Rows)
    if (
        dataset.get("PresentationIntentType") == "FOR PROCESSING"
        or dataset.get("SOPClassUID") == uid.DigitalXRayImageStorageForProcessing
    ):
        raise RefusedFilm(
            "This is raw detector data (DICOM FOR PROCESSING), which the models have never seen. "
            "Export the FOR PRESENTATION image of the same study."
        )
    pixels, corrections = _in_standard_orientation(
        _with_square_pixels(grey_pixels(dataset), dataset), dataset
    )
    return Film(pixels, _study(dataset), corrections)


def read_header(data: bytes) -> Study:
    dataset = pydicom.dcmread(io.BytesIO(data), force=True, stop_before_pixels=True)
    _drop_unusable_elements(dataset)
    return _study(dataset)


def _study(dataset: pydicom.Dataset) -> Study:
    def hashed(keyword: str) -> str:
        value = str(dataset.get(keyword, "")).encode(errors="replace")
        return hashlib.blake2b(value, key=_KEY, digest_size=8).hexdigest() if value else ""

    age = re.fullmatch(r"(\d{1,3})([DWMY])", str(dataset.get("PatientAge", "")))
    view = str(dataset.get("ViewPosition", "")).upper()
    return Study(
        str(dataset.get("Modality", "")),
        view if view in ("AP", "PA") else "",
        *_when(dataset),
        accession=str(dataset.get("AccessionNumber", ""))[:64],
        sex=str(dataset.get("PatientSex", ""))[:1],
        age=int(age[1]) * (age[2] == "Y") if age else None,
        patient=hashed("PatientID"),
        id=hashed("StudyInstanceUID"),
    )


def _drop_unusable_elements(dataset: pydicom.Dataset) -> None:
    """An optional element that is empty, or no valid number, means the same as an absent one."""
    for tag in [tag for tag in dataset.keys() if tag.group in _GROUPS_IN_USE]:  # noqa: SIM118
        try:
            element = dataset[tag]
            usable = not element.is_empty
            if usable and element.VR in ("DS", "IS"):
                usable = bool(np.isfinite(np.array(element.value, float)).all())
        except Exception:
            usable = False
        if not usable:
            del dataset[tag]


def _with_square_pixels(pixels: np.ndarray, dataset: pydicom.Dataset) -> np.ndarray:
    """Each of these elements gives a pixel's height and then its width (PS3.3 10.7.1.3)."""
    pairs = (np.ravel(dataset.get(keyword, [])).astype(float) for keyword in _SPACINGS)
    aspects = (pair[0] / pair[1] for pair in pairs if len(pair) == 2 and pair.min() > 0)
    aspect = next((a for a in aspects if 1.01 < max(a, 1 / a) <= MAX_PIXEL_ASPECT), None)
    if aspect is None:
        return pixels
    # The coarser side is stretched, unless the picture would then pass the limit.
    scale = (
        max(1, 1 / aspect) if pixels.size * MAX_PIXEL_ASPECT < MAX_PIXELS else min(1, 1 / aspect)
    )
    return cv2.resize(pixels, None, fx=scale, fy=scale * aspect, interpolation=cv2.INTER_CUBIC)


def _in_standard_orientation(
    pixels: np.ndarray, dataset: pydicom.Dataset
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Rows run to the patient's left, and columns to the feet (PS3.3 C.7.6.1.1.1).

    The scout can see that a film is turned, but not that it is mirrored.
    """
    stated = "".join(str(way)[:1] for way in np.ravel(dataset.get("PatientOrientation", [])))
    transposed = stated[:1] in ("H", "F")
    ways = stated[::-1] if transposed else stated
    if stated == "LF" or ways not in ("LF", "RF", "LH", "RH"):
        return pixels, ()
    pixels = pixels.T if transposed else pixels
    pixels = pixels[:: -1 if "H" in ways else 1, :: -1 if "R" in ways else 1]
    done = "mirrored" if (transposed + ("H" in ways) + ("R" in ways)) % 2 else "turned"
    note = f"The film was {done} as its header says, to put the patient's right on your left."
    return np.ascontiguousarray(pixels), (note,)


def _when(dataset: pydicom.Dataset) -> tuple[date | None, time | None]:
    for event in ("Acquisition", "Content", "Series", "Study"):
        day, hour = None, None
        with suppress(ValueError):
            day = DA(str(dataset.get(f"{event}Date", "")))
            hour = TM(str(dataset.get(f"{event}Time", "")))
        if day:
            return date(day.year, day.month, day.day), hour and time(
                hour.hour, hour.minute, hour.second
            )
    return None, None
