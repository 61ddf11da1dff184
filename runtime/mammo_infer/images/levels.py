"""Arithmetic on grey pixels: their range, and their size."""

import cv2
import numpy as np


def to_unsigned(pixels: np.ndarray) -> np.ndarray:
    """8- and 16-bit pixels as they are; any other type stretched over 16 bits."""
    if pixels.dtype in (np.uint8, np.uint16):
        return pixels
    values = pixels.astype(np.float32, copy=False)
    return stretch(values if np.isfinite(values).all() else np.nan_to_num(values, posinf=0, neginf=0))


def stretch(values: np.ndarray) -> np.ndarray:
    """The values spread over the whole 16-bit range."""
    low, high = float(values.min()), float(values.max())
    if values.dtype not in (np.uint8, np.uint16):
        return _spread(values, low, high)
    if (low, high) == (0, 65535):
        return values
    return np.asarray(cv2.LUT(values, _spread(np.arange(1 << 8 * values.itemsize, dtype=np.float64), low, high)))


def _spread(values: np.ndarray, low: float, high: float) -> np.ndarray:
    scaled = values - low
    scaled *= 65535
    scaled /= (high - low) or 1  # last, so that any bit depth rounds alike
    return np.rint(scaled, out=scaled).clip(0, 65535, out=scaled).astype(np.uint16)


def white_level(pixels: np.ndarray) -> int:
    """Of the least of the usual bit depths that holds them, since 12-bit pixels are stored in 16."""
    highest = 0 if pixels.dtype == np.uint8 else int(pixels.max())
    return next(level for level in (2**8 - 1, 2**10 - 1, 2**12 - 1, 2**14 - 1, 2**16 - 1) if highest <= level)


def without_glare(pixels: np.ndarray) -> np.ndarray:
    """Dim marks far above all tissue, such as a label at 65,535 on 12-bit data, which would flatten the rest."""
    low = int(pixels.min())
    ceiling = low + 2 * (percentile(pixels[::8, ::8], 99) - low)
    return np.minimum(pixels, ceiling) if low < ceiling < pixels.max() else pixels


def percentile(values: np.ndarray, percent: float) -> int:
    """One of the values. NumPy's own spends longer on its first call, in imports, than a whole view takes."""
    rank = round(percent / 100 * (values.size - 1))
    return int(np.partition(values, rank, axis=None)[rank])


def shrink(pixels: np.ndarray, size: int) -> np.ndarray:
    """At most `size` pixels on the long side."""
    height, width = pixels.shape[:2]
    factor = size / max(height, width)
    if factor >= 1:
        return pixels
    shape = max(round(width * factor), 1), max(round(height * factor), 1)
    # Halving is ten times faster than any other ratio.
    while max(pixels.shape) >= 2 * size and min(pixels.shape[:2]) > 1:
        pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(pixels, shape, interpolation=cv2.INTER_AREA)


def reduce(pixels: np.ndarray, size: int) -> tuple[np.ndarray, tuple[float, float]]:
    """A faster `shrink`, by exact halvings and one linear step. It also gives the true scale across and down."""
    scale = 1.0
    while max(pixels.shape) >= 2 * size and min(pixels.shape) > 1:
        rows, columns = (side // 2 for side in pixels.shape)
        pixels = cv2.resize(pixels[: 2 * rows, : 2 * columns], (columns, rows), interpolation=cv2.INTER_AREA)
        scale /= 2
    height, width = pixels.shape
    if (factor := size / max(height, width)) >= 1:
        return pixels, (scale, scale)
    columns, rows = max(round(width * factor), 1), max(round(height * factor), 1)
    return cv2.resize(pixels, (columns, rows)), (scale * columns / width, scale * rows / height)
