"""Small picture operations shared by prediction and training."""

from typing import NamedTuple

import cv2
import numpy as np

WORKING_SIDE = 256  # the shorter side of the films that the networks learnt from


class Box(NamedTuple):
    """A rectangle in shares of a picture's width and height, so it holds at any resolution."""

    left: float = 0.0
    top: float = 0.0
    right: float = 1.0
    bottom: float = 1.0

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    def grown(self, margin: float) -> "Box":
        across, down = margin * self.width, margin * self.height
        return Box(self.left - across, self.top - down, self.right + across, self.bottom + down)

    def clipped(self) -> "Box":
        return Box(*(min(max(edge, 0.0), 1.0) for edge in self))

    def within(self, outer: "Box") -> "Box":
        """This box, given in shares of `outer`, in shares of the picture that holds `outer`."""
        return Box(
            outer.left + self.left * outer.width,
            outer.top + self.top * outer.height,
            outer.left + self.right * outer.width,
            outer.top + self.bottom * outer.height,
        )

    def inside(self, outer: "Box") -> "Box":
        """The reverse of `within`."""
        return Box(
            (self.left - outer.left) / outer.width,
            (self.top - outer.top) / outer.height,
            (self.right - outer.left) / outer.width,
            (self.bottom - outer.top) / outer.height,
        )

    def turned(self, turns: int) -> "Box":
        """Where this box lies after its picture is turned anticlockwise by quarters."""
        box = self
        for _ in range(turns):
            box = Box(box.top, 1 - box.right, box.bottom, 1 - box.left)
        return box

    def cut(self, pixels: np.ndarray) -> np.ndarray:
        height, width = pixels.shape[:2]
        return pixels[
            round(self.top * height) : round(self.bottom * height),
            round(self.left * width) : round(self.right * width),
        ]

    def to_pixels(self, inner: tuple[int, ...], outer: tuple[int, ...]) -> np.ndarray:
        """The affine map from pixels of a grid laid on this box to pixels of the picture."""
        across = self.width * outer[1] / inner[1]
        down = self.height * outer[0] / inner[0]
        return np.array(
            [
                [across, 0, self.left * outer[1] + (across - 1) / 2],
                [0, down, self.top * outer[0] + (down - 1) / 2],
            ]
        )


def resize(
    pixels: np.ndarray, width: int, height: int, out: np.ndarray | None = None
) -> np.ndarray:
    shrinks = width <= pixels.shape[1] and height <= pixels.shape[0]
    method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return cv2.resize(pixels, (width, height), out, interpolation=method)


def halved(pixels: np.ndarray, below: int) -> np.ndarray:
    """Halve until the shorter side is under `below`: twenty times quicker than any other ratio."""
    while min(pixels.shape[:2]) >= below:
        height, width = (side // 2 for side in pixels.shape[:2])
        pixels = resize(pixels[: 2 * height, : 2 * width], width, height)
    return pixels


def shrink(pixels: np.ndarray, shorter_side: int = WORKING_SIDE) -> np.ndarray:
    height, width = pixels.shape[:2]
    scale = shorter_side / min(height, width)
    if scale >= 1:
        return pixels
    return resize(halved(pixels, 5 * shorter_side), round(width * scale), round(height * scale))


def warp(pixels: np.ndarray, to_source: np.ndarray, size: int, border: int) -> np.ndarray:
    """Sample a square through an affine map from its pixels to the source's."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(pixels, to_source, (size, size), flags=flags, borderMode=border)


def place(
    grid: np.ndarray, box: Box, shape: tuple[int, ...], dtype: type = np.float32
) -> np.ndarray:
    """Lay a grid smoothly over its box in a picture of zeros."""
    canvas: np.ndarray = np.zeros(shape[:2], dtype)
    window = box.cut(canvas)
    resize(grid.astype(dtype), window.shape[1], window.shape[0], out=window)
    return canvas


def standardise(pixels: np.ndarray, inside: np.ndarray | None = None) -> np.ndarray:
    """Zero mean and unit spread, measured within a mask if it holds anything."""
    mask = inside.astype(np.uint8) if inside is not None and inside.any() else None
    mean, spread = (float(figure[0, 0]) for figure in cv2.meanStdDev(pixels, mask=mask))
    return (pixels.astype(np.float32) - mean) / max(spread, 1e-3)


def posed(pixels: np.ndarray, turns: int, inverted: bool) -> np.ndarray:
    """Turn 8-bit pixels anticlockwise by quarters, and swap black and white."""
    turned = np.ascontiguousarray(np.rot90(pixels, turns))
    return 255 - turned if inverted else turned


def bounds(mask: np.ndarray) -> Box:
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    rows, columns = mask.shape
    return Box(left / columns, top / rows, (left + width) / columns, (top + height) / rows)
