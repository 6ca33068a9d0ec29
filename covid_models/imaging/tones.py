"""From pixel values of any depth, in grey or colour, to 8-bit grey."""

import cv2
import numpy as np

LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def thinned(values: np.ndarray, side: int = 256) -> np.ndarray:
    """Every nth pixel, which is enough to measure a picture."""
    step = max(1, min(values.shape) // side)
    return values[::step, ::step]


def useful_range(values: np.ndarray) -> tuple[float, float]:
    """Darkest and brightest value, fenced so that a burnt-in marker cannot flatten the rest."""
    if not values.size:
        return 0.0, 0.0
    least, low, high, most = np.percentile(values, [0, 1, 99, 100])
    if high == low:
        return float(least), float(most)
    fence = (high - low) / 2
    return float(max(least, low - fence)), float(min(most, high + fence))


def to_8_bits(values: np.ndarray, shown: np.ndarray | None = None) -> np.ndarray:
    """Spread the useful range over 0 to 255. Pixels outside `shown` do not count towards it."""
    if values.dtype != np.uint16:
        values = np.nan_to_num(values.astype(np.float32), copy=False, posinf=0, neginf=0)
    sample = thinned(values) if shown is None else thinned(values)[thinned(shown)]
    return spread(values, *useful_range(sample))


def spread(values: np.ndarray, low: float, high: float) -> np.ndarray:
    gain = 255 / max(high - low, 1e-12)
    # One pass that scales, rounds and clips.
    return cv2.addWeighted(values, gain, values, 0, -low * gain, dtype=cv2.CV_8U)


def luma(colours: np.ndarray) -> np.ndarray:
    """(rows, columns, 3 or 4) -> (rows, columns)"""
    if colours.dtype in (np.uint8, np.uint16):
        return cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY)
    return colours[..., :3].astype(np.float32) @ LUMA


def to_grey(samples: np.ndarray) -> np.ndarray:
    """Grey or RGB, with or without alpha. What is transparent becomes black."""
    samples = np.atleast_3d(samples)
    grey = luma(samples[..., :4]) if samples.shape[2] > 2 else samples[..., 0]
    alpha = samples[..., -1] if samples.shape[2] in (2, 4) else None
    if alpha is None or alpha.min() == alpha.max():
        return np.ascontiguousarray(grey) if grey.dtype == np.uint8 else to_8_bits(grey)
    grey = grey if grey.dtype == np.uint8 else to_8_bits(grey, alpha > 0)
    cover = spread(alpha.astype(np.float32), 0, float(alpha.max()))
    return cv2.multiply(grey, cover, scale=1 / 255)
