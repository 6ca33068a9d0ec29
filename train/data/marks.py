"""Marks that people draw on films. Journals mark mostly COVID-19, so a mark must mean nothing."""

import cv2
import numpy as np
from numpy.random import Generator

SMOOTH = cv2.LINE_AA


def _arrow(rng: Generator, ink: np.ndarray, at: np.ndarray, to: np.ndarray, width: int) -> None:
    cv2.arrowedLine(ink, to.tolist(), at.tolist(), 255, width, SMOOTH, 0, rng.uniform(0.2, 0.5))


def _arrowhead(rng: Generator, ink: np.ndarray, at: np.ndarray, to: np.ndarray, width: int) -> None:
    back = (to - at) * rng.uniform(0.25, 0.5)
    across = back[::-1] * (1, -1) * rng.uniform(0.3, 0.7)
    corners = np.array([at, at + back + across, at + back - across], np.int32)
    cv2.fillPoly(ink, [corners], 255, SMOOTH)
    if rng.random() < 0.6:
        cv2.line(ink, (at + back).astype(int).tolist(), to.tolist(), 255, width, SMOOTH)


def _text(rng: Generator, ink: np.ndarray, at: np.ndarray, _: np.ndarray, width: int) -> None:
    text = "".join(map(chr, rng.integers(40, 123, rng.choice([1, 1, 2, 5, 9]))))
    scale = rng.uniform(0.3, 1.3 if len(text) < 3 else 0.7) * len(ink) / 384
    cv2.putText(ink, text, at.tolist(), int(rng.integers(5)), scale, 255, min(width, 3), SMOOTH)


def _box(_: Generator, ink: np.ndarray, at: np.ndarray, to: np.ndarray, width: int) -> None:
    cv2.rectangle(ink, at.tolist(), to.tolist(), 255, width, SMOOTH)


def _ring(rng: Generator, ink: np.ndarray, at: np.ndarray, to: np.ndarray, width: int) -> None:
    axes = (np.linalg.norm(to - at) * rng.uniform(0.3, 0.9, 2)).astype(int).tolist()
    cv2.ellipse(ink, at.tolist(), axes, rng.uniform(0, 180), 0, 360, 255, width, SMOOTH)


def _line(rng: Generator, ink: np.ndarray, at: np.ndarray, to: np.ndarray, width: int) -> None:
    """Straight or dashed, and at times as long as a lung."""
    points = np.linspace(at, at + (to - at) * rng.uniform(1, 3), rng.choice([2, 2, 8, 16]))
    cv2.polylines(ink, list(points.astype(np.int32).reshape(-1, 2, 2)), False, 255, width, SMOOTH)


def _symbol(rng: Generator, ink: np.ndarray, at: np.ndarray, to: np.ndarray, width: int) -> None:
    size = int(np.linalg.norm(to - at) * rng.uniform(0.15, 0.5))
    cv2.drawMarker(ink, at.tolist(), 255, int(rng.integers(7)), size, width, SMOOTH)


SHAPES = (_arrow, _arrow, _arrowhead, _arrowhead, _text, _text, _box, _ring, _ring, _line, _symbol)


def draw_marks(rng: Generator, pixels: np.ndarray) -> np.ndarray:
    """One to six marks in one ink, mostly over the lungs. Any colour of ink becomes some grey."""
    # Drawn large and then shrunk, as a published figure is.
    ink = np.zeros((2 * pixels.shape[0], 2 * pixels.shape[1]), np.uint8)
    shape, width = SHAPES[rng.integers(len(SHAPES))], int(rng.choice([1, 2, 3, 4, 5, 7, 9]))
    for _ in range(rng.integers(1, 7)):
        at = rng.uniform(0.12, 0.85, 2) * ink.shape[::-1]
        angle = rng.uniform(0, 2 * np.pi)
        to = at + np.array([np.cos(angle), np.sin(angle)]) * rng.uniform(0.06, 0.22) * len(ink)
        shape(rng, ink, at.astype(int), to.astype(int), width)
        if rng.random() < 0.3:
            shape = SHAPES[rng.integers(len(SHAPES))]
    shade = int(rng.choice([255, 255, 0, int(rng.integers(256)), int(rng.integers(256))]))
    if rng.random() < 0.2:  # an outline in the opposite shade
        pixels = _painted(pixels, cv2.dilate(ink, np.ones((5, 5))), 255 * (shade < 128))
    return _painted(pixels, ink, shade)


def _painted(pixels: np.ndarray, ink: np.ndarray, shade: int) -> np.ndarray:
    cover = cv2.resize(ink, pixels.shape[::-1], interpolation=cv2.INTER_AREA) / np.float32(255)
    return cv2.blendLinear(pixels, np.full_like(pixels, shade), 1 - cover, cover)
