"""The one colour scale, and heat drawn over a film with it."""

from functools import lru_cache

import cv2
import numpy as np
from PIL import Image, ImageDraw

from covid_models.imaging.geometry import Box, place

FAINT = 0.1  # heat under this is not drawn; a map with nothing above it holds no evidence

# (heat, red, green, blue, alpha). Brightness rises with heat, so colour-blind readers can rank it.
_STOPS = np.array(
    [
        (0.0, 70, 30, 150, 0),
        (FAINT, 70, 30, 150, 0),
        (0.3, 150, 40, 150, 140),
        (0.55, 230, 70, 70, 220),
        (0.8, 252, 160, 30, 255),
        (1.0, 255, 240, 110, 255),
    ]
)
COLOURS = np.stack(
    [np.interp(np.linspace(0, 1, 256), _STOPS[:, 0], channel) for channel in _STOPS.T[1:]], 1
).astype(np.uint8)


def heat_bytes(heat: np.ndarray) -> np.ndarray:
    """Heat from 0 to 1 as indices into COLOURS."""
    return np.rint(heat * 255).astype(np.uint8)


@lru_cache(maxsize=4)
def _blends(opacity: float) -> np.ndarray:
    """Every heat over every grey, each colour packed into four bytes."""
    cover = opacity / 255 * COLOURS[:, None, 3:]
    blends = COLOURS[:, None] * cover + np.arange(256)[:, None] * (1 - cover)
    return np.rint(blends).astype(np.uint8).view(np.int32).ravel()


def draw_overlay(
    film: np.ndarray, heat: np.ndarray, box: Box, opacity: float, note: str = ""
) -> Image.Image:
    if not 0 <= opacity <= 1:
        raise ValueError(f"The opacity must be from 0 to 1, not {opacity}.")
    # One look-up a pixel: its grey and its heat, as one 16-bit number, give its colour.
    pairs = cv2.merge([film, place(heat_bytes(heat), box, film.shape, np.uint8)]).view("<u2")
    colours = cv2.LUT(pairs, _blends(opacity))
    picture = Image.frombytes("RGB", film.shape[::-1], colours.data, "raw", "RGBX")
    if note:
        size = max(10, picture.width // 36)
        ImageDraw.Draw(picture).text(
            (size, size), note, font_size=size, fill="white", stroke_width=2, stroke_fill="black"
        )
    return picture
