"""Marks in styles that training never draws, to measure how steady a model is under new ones."""

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw

from covid_models.imaging.geometry import shrink

SIDE = 768  # marks are drawn on a film of about the size that journals print
INKS = ("white", "black", "red", "yellow", "lime", "blue", "cyan", "orange")

Point = tuple[float, float]


def _block_arrow(rng: Generator, pen: ImageDraw.ImageDraw, at: Point, ink: str) -> None:
    outline = np.array([0, 24 + 17j, 24 + 6j, 72 + 6j, 72 - 6j, 24 - 6j, 24 - 17j])
    points = complex(*at) + outline * rng.uniform(0.7, 1.3) * np.exp(2j * np.pi * rng.random())
    pen.polygon([(point.real, point.imag) for point in points], ink)


def _letter(rng: Generator, pen: ImageDraw.ImageDraw, at: Point, ink: str) -> None:
    letter = str(rng.choice(list("ABCDRL*abc")))
    pen.text(at, letter, ink, font_size=int(rng.integers(28, 60)), stroke_width=1, anchor="mm")


def _dashed_circle(rng: Generator, pen: ImageDraw.ImageDraw, at: Point, ink: str) -> None:
    radius, (x, y) = rng.uniform(35, 90), at
    for start in range(0, 360, 24):
        pen.arc((x - radius, y - radius, x + radius, y + radius), start, start + 15, ink, 4)


def _measurement(rng: Generator, pen: ImageDraw.ImageDraw, at: Point, ink: str) -> None:
    along = np.exp(2j * np.pi * rng.random())
    ends = complex(*at) + np.array([0, rng.uniform(60, 180)]) * along
    for line in (ends, *(end + np.array([9j, -9j]) * along for end in ends)):
        pen.line([(point.real, point.imag) for point in line], ink, 2)
    pen.text(at, f"  {rng.uniform(10, 90):.1f} mm", ink, font_size=20)


STYLES = {
    "arrows": _block_arrow,
    "letters": _letter,
    "circles": _dashed_circle,
    "measurements": _measurement,
}


def enlarged(pixels: np.ndarray) -> np.ndarray:
    scale = SIDE / min(pixels.shape)
    return (
        cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
        if scale > 1
        else shrink(pixels, SIDE)
    )


def with_unseen_marks(
    rng: Generator, pixels: np.ndarray, lungs: np.ndarray, style: str
) -> np.ndarray:
    """Three marks of one style and colour, each at a point in the lungs of an `enlarged` film."""
    picture = Image.fromarray(pixels).convert("RGB")
    pen, ink = ImageDraw.Draw(picture), str(rng.choice(INKS))
    for row, column in rng.choice(np.argwhere(lungs), 3).tolist():
        STYLES[style](rng, pen, (column, row), ink)
    return np.asarray(picture.convert("L"))
