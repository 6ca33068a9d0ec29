"""Random changes that keep a film's meaning. Pictures are 8-bit grey, in and out."""

import cv2
import numpy as np
from numpy.random import Generator

from covid_models.imaging.geometry import resize

BANDS = 5


def jitter(
    rng: Generator, size: int, degrees: float, zoom: tuple[float, float], shift: float
) -> np.ndarray:
    """A 3 x 3 map that flips, turns, zooms and shifts a square about its centre."""
    centre = (size - 1) / 2
    matrix = np.eye(3)
    matrix[:2] = cv2.getRotationMatrix2D((0, 0), rng.uniform(-degrees, degrees), rng.uniform(*zoom))
    stretch = np.exp(rng.uniform(-0.06, 0.06))
    matrix[:2, :2] *= [stretch * rng.choice([-1, 1]), 1 / stretch]
    matrix[:2, 2] = centre - matrix[:2, :2].sum(1) * centre + rng.uniform(-shift, shift, 2) * size
    return matrix


def smooth_field(rng: Generator, shape: tuple[int, ...], cells: int) -> np.ndarray:
    coarse = rng.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def clahe(pixels: np.ndarray, limit: float = 2.0, tiles: int = 8) -> np.ndarray:
    return cv2.createCLAHE(limit, (tiles, tiles)).apply(pixels)


def as_bytes(pixels: np.ndarray) -> np.ndarray:
    return np.rint(pixels).clip(0, 255).astype(np.uint8)


def vary_exposure(rng: Generator, pixels: np.ndarray) -> np.ndarray:
    """Gamma, blur or unsharp mask, CLAHE, noise and JPEG."""
    x = 255 * (pixels.astype(np.float32) / 255) ** float(np.exp(rng.uniform(-0.6, 0.6)))
    if rng.random() < 0.6:
        soft = cv2.GaussianBlur(x, (0, 0), rng.uniform(0.5, 2.0))
        x += (x - soft) * rng.uniform(-1.0, 2.0)
    pixels = as_bytes(x)
    if rng.random() < 0.25:
        pixels = clahe(pixels, rng.uniform(1, 3))
    return _degrade(rng, pixels)


def restyle(rng: Generator, pixels: np.ndarray) -> np.ndarray:
    """Imitate another detector and its processing, so that no look belongs to one label.

    Vendors weight each band of detail differently, then apply their own tone curve.
    """
    x = pixels.astype(np.float32)
    if rng.random() < 0.85:
        x = _reweight_bands(rng, x)
    if rng.random() < 0.3:  # uneven exposure, or a photographed light box
        x *= 1 + 0.07 * smooth_field(rng, x.shape, 2)
    steps = np.exp(rng.normal(0, 0.35, 5))
    knots = np.concatenate([[0], np.cumsum(steps)]) / steps.sum()
    curve = np.interp(np.arange(256), np.linspace(0, 255, 6), knots) ** np.exp(rng.normal(0, 0.25))
    if rng.random() < 0.25:  # a narrow window loses the darkest and brightest parts
        low, high = rng.uniform(0, 0.15), rng.uniform(0.8, 1)
        curve = (curve - low) / (high - low)
    pixels = as_bytes(255 * curve)[as_bytes(x)]
    if rng.random() < 0.2:
        pixels = clahe(pixels, rng.uniform(1, 3), int(rng.integers(2, 9)))
    if rng.random() < 0.2:  # a figure from a journal
        scale = rng.uniform(0.55, 0.95)
        small = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        pixels = cv2.resize(small, pixels.shape[::-1], interpolation=cv2.INTER_CUBIC)
    return _degrade(rng, pixels)


def borrow_look(pixels: np.ndarray, donor: np.ndarray) -> np.ndarray:
    """Give a film another's strength in each band of detail, and then its shades."""
    bands, rest = _bands(pixels.astype(np.float32))
    gains = [
        float(np.clip(np.median(np.abs(theirs)) / (np.median(np.abs(own)) + 1e-3), 0.5, 2.5))
        for own, theirs in zip(bands, _bands(donor.astype(np.float32))[0], strict=True)
    ]
    pixels = as_bytes(_rebuilt(bands, rest, gains))
    own, theirs = (np.bincount(p.ravel(), minlength=256).cumsum() / p.size for p in (pixels, donor))
    return as_bytes(np.interp(own, theirs, np.arange(256)))[pixels]


def harshen(rng: Generator, pixels: np.ndarray) -> np.ndarray:
    """Local contrast so strong that healthy vessels look like a pattern."""
    if rng.random() < 0.5:
        pixels = clahe(pixels, rng.uniform(2, 6), int(rng.integers(3, 13)))
        if rng.random() < 0.6:
            return pixels
    x = pixels.astype(np.float32)
    soft = cv2.GaussianBlur(x, (0, 0), float(np.exp(rng.uniform(0, 2.5))))
    return as_bytes(x + (x - soft) * rng.uniform(0.7, 3))


def _reweight_bands(rng: Generator, x: np.ndarray) -> np.ndarray:
    sharpness = rng.normal(0.2, 0.45)
    logs = sharpness * (1 - np.arange(BANDS) / BANDS) + rng.normal(0, 0.15, BANDS)[::-1]
    return _rebuilt(*_bands(x), np.exp(logs).tolist())


def _bands(x: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """A Laplacian pyramid: the bands from the finest on, and what is left."""
    bands = []
    for _ in range(BANDS):
        smaller = cv2.pyrDown(x)
        bands.append(x - cv2.pyrUp(smaller, dstsize=x.shape[::-1]))
        x = smaller
    return bands, x


def _rebuilt(bands: list[np.ndarray], rest: np.ndarray, gains: list[float]) -> np.ndarray:
    for band, gain in zip(bands[::-1], gains[::-1], strict=True):
        rest = cv2.pyrUp(rest, dstsize=band.shape[::-1]) + gain * band
    return rest


def _degrade(rng: Generator, pixels: np.ndarray) -> np.ndarray:
    if rng.random() < 0.4:
        noise = rng.standard_normal(pixels.shape, np.float32)
        pixels = as_bytes(pixels + noise * rng.uniform(1, 6))
    if rng.random() < 0.4:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 95))]
        saved = cv2.imencode(".jpg", pixels, quality)[1]
        pixels = np.asarray(cv2.imdecode(saved, cv2.IMREAD_GRAYSCALE))
    return pixels


def resave(rng: Generator, pixels: np.ndarray) -> np.ndarray:
    """Scale a film, save it as JPEG, and scale it back, as passing it around does."""
    scale = rng.uniform(0.8, 2.0)
    scaled = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    saved = cv2.imencode(".jpg", scaled, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 90))])[1]
    return resize(np.asarray(cv2.imdecode(saved, cv2.IMREAD_GRAYSCALE)), *pixels.shape[::-1])


def scribble(rng: Generator, pixels: np.ndarray, lines: int) -> np.ndarray:
    """Burn in letters, as hospitals and journals do."""
    pixels = pixels.copy()
    for _ in range(lines):
        text = "".join(map(chr, rng.integers(48, 91, rng.integers(1, 12))))
        corner = int(rng.integers(pixels.shape[1])), int(rng.integers(pixels.shape[0]))
        scale = rng.uniform(0.2, 0.5) * pixels.shape[0] / 256
        shade = int(rng.choice([0, 255, 255]))
        cv2.putText(pixels, text, corner, cv2.FONT_HERSHEY_SIMPLEX, scale, shade, 1, cv2.LINE_AA)
    return pixels


def white_out(rng: Generator, pixels: np.ndarray, lungs: np.ndarray) -> np.ndarray:
    """Fill part or all of the lungs with the density of soft tissue."""
    patches = (smooth_field(rng, pixels.shape, 3) + rng.uniform(0, 1.5)).clip(0, 1)
    cover = cv2.GaussianBlur(cv2.dilate(lungs, np.ones((5, 5))) / np.float32(255), (0, 0), 3)
    cover *= patches * rng.uniform(0.6, 0.95)
    tissue = np.percentile(pixels[::4, ::4], rng.uniform(60, 85))
    return as_bytes(pixels + cover * (tissue - pixels))
