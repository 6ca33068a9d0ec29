"""Made-up pictures that are not chest films, to teach the scout how wide "anything else" is."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.random import Generator

from covid_models.imaging.geometry import resize
from covid_models.imaging.tones import to_8_bits

from ..data.augment import as_bytes, scribble, smooth_field

SIDE = 192


def noise(rng: Generator) -> np.ndarray:
    slope = rng.uniform(-0.5, 1.5)
    octaves = [smooth_field(rng, (SIDE, SIDE), n) / n**slope for n in (2, 4, 8, 24, 64, SIDE)]
    return to_8_bits(np.sum(octaves, axis=0))


def scene(rng: Generator) -> np.ndarray:
    """Overlapping shaded shapes, which have the statistics of photographs; often mirrored."""
    canvas = noise(rng)
    for _ in range(int(rng.choice([3, 10, 40]))):
        centre = rng.integers(0, SIDE, 2)
        reach = int(rng.choice([10, 25, 70]))
        shade = int(rng.integers(256))
        if rng.random() < 0.6:
            axes = rng.integers(2, reach, 2).tolist()
            cv2.ellipse(canvas, centre.tolist(), axes, rng.uniform(0, 180), 0, 360, shade, -1)
        else:
            corners = centre + rng.integers(-reach, reach, (4, 2))
            cv2.fillPoly(canvas, [corners.astype(np.int32)], shade)
    if rng.random() < 0.4:
        canvas[:, SIDE // 2 :] = canvas[:, : SIDE // 2][:, ::-1]
    soft = cv2.GaussianBlur(canvas, (0, 0), float(np.exp(rng.uniform(-1, 1.5))))
    share = rng.uniform(0, 0.5)
    return as_bytes(soft * (1 - share) + noise(rng) * share)


def text(rng: Generator) -> np.ndarray:
    page = np.full((SIDE, SIDE), rng.integers(20, 236), np.uint8)
    return to_8_bits(scribble(rng, page, int(rng.integers(10, 120))))


def chart(rng: Generator) -> np.ndarray:
    canvas = np.full((SIDE, SIDE), 255, np.uint8)
    count = int(rng.integers(3, 20))
    points = np.stack([np.linspace(20, SIDE - 20, count), rng.uniform(20, SIDE - 20, count)], 1)
    if rng.random() < 0.5:
        cv2.polylines(canvas, [points.astype(np.int32)], False, 0, int(rng.integers(1, 3)))
    else:
        for x, y in points.astype(int).tolist():
            cv2.rectangle(canvas, (x, y), (x + 90 // count, SIDE - 15), int(rng.integers(200)), -1)
    cv2.rectangle(canvas, (12, 12), (SIDE - 8, SIDE - 15), 0)
    return scribble(rng, canvas, 8)


PICTURES = (noise, scene, scene, scene, text, chart)


def fragment(rng: Generator, film: np.ndarray) -> np.ndarray:
    """A shoulder, a neck or a belly: the texture of an X-ray without both lungs."""
    height, width = (int(side * rng.uniform(0.2, 0.42)) for side in film.shape)
    top, left = rng.integers(film.shape[0] - height), rng.integers(film.shape[1] - width)
    piece = resize(film[top : top + height, left : left + width], SIDE, SIDE)
    if rng.random() < 0.3:  # a limb or a skull: bright, with air around it
        shape = cv2.GaussianBlur((smooth_field(rng, piece.shape, 4) > 0) * 1.0, (0, 0), 3)
        piece = as_bytes(piece * shape)
    return to_8_bits(piece)


def montage(rng: Generator, films: Iterator[np.ndarray]) -> np.ndarray:
    """Several films in one picture, as in a journal's figure, with or without gutters."""
    layouts = [(1, 2), (1, 2), (1, 2), (2, 1), (2, 1), (1, 3), (3, 1), (2, 2), (2, 3)]
    rows, columns = layouts[rng.integers(len(layouts))]
    gutter, shade = int(rng.choice([0, 0, 2, 5, 12])), rng.choice([0, 255])
    widths = (SIDE * rng.uniform(0.7, 1.2, columns)).astype(int).tolist()
    panels = [
        [
            np.pad(resize(next(films), width, SIDE), gutter, constant_values=shade)
            for width in widths
        ]
        for _ in range(rows)
    ]
    return resize(np.block([row[:: rng.choice([1, -1])] for row in panels]), SIDE, SIDE)
