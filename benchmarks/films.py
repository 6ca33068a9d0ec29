"""Distinct films of each kind, made from the one real chest that is installed."""

from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pydicom

from covid_app.examples import INSTALLED
from covid_models.imaging.reader import read_film

KINDS = ("256.jpg", "3000.jpg", "16-bit.png", "plain.dcm", "jpeg-2000.dcm")
PICTURES = KINDS[:2]  # the peer's page clips a 16-bit PNG, and takes no DICOM
Films = dict[str, list[Path]]


def _chest() -> np.ndarray:
    return read_film(INSTALLED).pixels


def make_films(folder: Path, count: int) -> Films:
    whole = _chest()
    for number in range(count):
        film = whole[5 * number :, 3 * number :]
        grain = np.random.default_rng(number).integers(0, 16, film.shape, np.uint16)
        deep = film.astype(np.uint16) * 16 + grain
        for side in (256, 3000):
            sized = cv2.resize(film, (side, side), interpolation=cv2.INTER_AREA)
            cv2.imwrite(str(folder / f"{number}-{side}.jpg"), sized)
        cv2.imwrite(str(folder / f"{number}-16-bit.png"), deep * 16)
        dataset = pydicom.Dataset()
        dataset.SOPClassUID = pydicom.uid.ComputedRadiographyImageStorage
        dataset.set_pixel_data(deep, "MONOCHROME2", 12)
        dataset.save_as(folder / f"{number}-plain.dcm", enforce_file_format=True)
        packed = imagecodecs.jpeg2k_encode(deep, codecformat="j2k")
        dataset.PixelData = pydicom.encaps.encapsulate([bytes(packed)])
        dataset.file_meta.TransferSyntaxUID = pydicom.uid.JPEG2000Lossless
        dataset.save_as(folder / f"{number}-jpeg-2000.dcm", enforce_file_format=True)
    return {kind: [folder / f"{number}-{kind}" for number in range(count)] for kind in KINDS}


def make_folder(folder: Path, count: int) -> Path:
    """Small JPEGs, as public collections have them."""
    folder.mkdir()
    small = cv2.resize(_chest(), (356, 356), interpolation=cv2.INTER_AREA)
    for number in range(count):
        top, left = divmod(number % 400, 20)
        crop = cv2.resize(small[top:, left : 356 - number // 400], (256, 256))
        cv2.imwrite(str(folder / f"{number}.jpg"), crop)
    return folder
