"""The one colour scale, and heat drawn over a film with it."""

import cv2
import numpy as np
from PIL import Image, ImageDraw

from covid_models.pixels import Box, resize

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


def draw_overlay(
    film: np.ndarray, heat: np.ndarray, box: Box, opacity: float, note: str = ""
) -> Image.Image:
    if not 0 <= opacity <= 1:
        raise ValueError(f"The opacity must be from 0 to 1, not {opacity}.")
    picture = Image.fromarray(film).convert("RGB")
    height, width = box.cut(film).shape
    colours = COLOURS.copy()
    colours[:, 3] = colours[:, 3] * opacity
    indices = cv2.cvtColor(resize(heat_bytes(heat), width, height), cv2.COLOR_GRAY2RGBA)
    indices[..., 3] = indices[..., 0]
    layer = Image.fromarray(cv2.LUT(indices, colours[None]))
    picture.paste(layer, (round(box.left * picture.width), round(box.top * picture.height)), layer)
    if note:
        size = max(10, picture.width // 36)
        ImageDraw.Draw(picture).text(
            (size, size), note, font_size=size, fill="white", stroke_width=2, stroke_fill="black"
        )
    return picture
