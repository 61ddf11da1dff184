"""The grey-wolf paper's Haze-Removed Adaptive Technique, on 8 bits."""

from typing import Literal

import cv2
import numpy as np

# He, Sun and Tang's (2009): the share of haze that is removed, and the least transmission.
_OMEGA, _MIN_TRANSMISSION = 0.95, 0.1
_MAX_WINDOW = 63


def hrat(pixels: np.ndarray, window: int = 15, weighs: Literal["dehazed", "equalized"] = "dehazed") -> np.ndarray:
    """Equation 11's blend. Its balance `weighs` the dehazed image there, and the equalized one in the prose."""
    if pixels.dtype != np.uint8 or window not in range(3, _MAX_WINDOW + 1, 2):
        raise ValueError(f"HRAT takes 8 bits, and an odd window of 3 to {_MAX_WINDOW}")
    values = pixels.astype(np.float32)
    mean = cv2.blur(values, (window, window))
    spread = np.sqrt(np.maximum(cv2.blur(values**2, (window, window)) - mean**2, 0))
    balance = (mean / np.maximum(values.mean() + spread, 1e-3)).clip(0, 1)
    share = {"dehazed": balance, "equalized": 1 - balance}[weighs]
    return np.rint(share * dehaze(pixels, window) + (1 - share) * local_ranks(pixels, window)).astype(np.uint8)


def dark_channel(pixels: np.ndarray, window: int) -> np.ndarray:
    """The darkest value in each window, of any colour (Equation 1)."""
    return cv2.erode(np.atleast_3d(pixels).min(axis=2), np.ones((window, window), np.uint8))


def dehaze(pixels: np.ndarray, window: int) -> np.ndarray:
    dark = dark_channel(pixels, window)
    haze = max(float(pixels[dark == dark.max()].max()), 1)
    # Smoothed, or every window would leave its square in the picture.
    transmission = cv2.blur(1 - np.float32(_OMEGA / haze) * dark, (window, window)).clip(_MIN_TRANSMISSION, 1)
    return ((pixels - np.float32(haze)) / transmission + haze).clip(0, 255)


def local_ranks(pixels: np.ndarray, window: int) -> np.ndarray:
    """Each pixel equalized by the histogram of its own window (Equations 7 to 10)."""
    (height, width), padded = pixels.shape, np.pad(pixels, window // 2, "reflect")
    counts = np.zeros(pixels.shape, np.uint16)
    for row in range(window):
        in_row = np.zeros(pixels.shape, np.uint8)
        for column in range(window):
            in_row += (padded[row : row + height, column : column + width] <= pixels).view(np.uint8)
        counts += in_row
    return np.rint(counts * np.float32(255 / window**2))
