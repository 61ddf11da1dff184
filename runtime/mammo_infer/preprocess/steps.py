"""The named steps that a bundle may list, each with its arguments: `{"step": "nlm", "strength": 3}`."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from mammo_infer.preprocess.border import remove_border
from mammo_infer.preprocess.hrat import hrat

Step = dict[str, Any]


def denoise(pixels: np.ndarray, strength: float) -> np.ndarray:
    """Non-local means, on 8 bits. OpenCV's default 21 px search takes five times as long."""
    return cv2.fastNlMeansDenoising(pixels, h=strength, templateWindowSize=5, searchWindowSize=7)


def equalize_locally(pixels: np.ndarray, clip: float, tiles: int = 2) -> np.ndarray:
    """Contrast-limited adaptive histogram equalization."""
    return cv2.createCLAHE(clip, (tiles, tiles)).apply(pixels)


def median(pixels: np.ndarray, size: int = 3) -> np.ndarray:
    return cv2.medianBlur(pixels, size)


STEPS: dict[str, Callable[..., np.ndarray]] = {
    "border": remove_border,
    "nlm": denoise,
    "clahe": equalize_locally,
    "hrat": hrat,
    "median": median,
    "equalize": cv2.equalizeHist,
}


def apply_steps(pixels: np.ndarray, steps: list[Step]) -> np.ndarray:
    for step in steps:
        arguments = dict(step)
        pixels = STEPS[arguments.pop("step")](pixels, **arguments)
    return pixels
