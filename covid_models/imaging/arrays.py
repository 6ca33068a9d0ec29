"""Pictures that a program already holds: NumPy arrays, tensors and Pillow images."""

from typing import Any

import numpy as np
from PIL import Image, ImageOps

from covid_models.errors import UnreadableFilm
from covid_models.imaging.film import check_size
from covid_models.imaging.tones import to_grey

# What 8-bit pictures are usually scaled to. Scaled back, they are the file's own pixels again.
USUAL_RANGES = ((0, 1), (0, 255), (-1, 1))


def as_array(picture: Any) -> np.ndarray:
    if isinstance(picture, Image.Image):
        image = ImageOps.exif_transpose(picture)
        return np.asarray(
            image if image.mode[0] in "IF" or image.mode == "L" else image.convert("RGBA")
        )
    if hasattr(picture, "detach"):  # a tensor, which may be on a GPU or in a type that NumPy lacks
        picture = picture.detach().cpu()
        picture = picture.float() if picture.is_floating_point() else picture
    return np.asarray(picture)


def read_array(picture: Any) -> np.ndarray:
    """Channels may come first or last."""
    values = as_array(picture)
    if values.ndim == 3 and values.shape[0] <= 4 < values.shape[2]:
        values = np.moveaxis(values, 0, 2)
    if values.dtype.kind not in "uif" or values.ndim not in (2, 3) or values.shape[2:] > (4,):
        raise UnreadableFilm(
            f"The film is a {type(picture).__name__} of the shape {values.shape}. Give a path, "
            "bytes, a pydicom Dataset, or a picture of rows, columns and at most four channels."
        )
    check_size(values.shape[1], values.shape[0])
    for low, high in USUAL_RANGES if values.dtype not in (np.uint8, np.uint16) else ():
        if low <= values.min() and values.max() <= high:
            shades = (values.astype(np.float32) - low) * (255 / (high - low))
            if np.abs(shades - shades.round()).max() < 0.1:
                return to_grey(shades.round().astype(np.uint8))
    return to_grey(np.array(values, order="C"))
