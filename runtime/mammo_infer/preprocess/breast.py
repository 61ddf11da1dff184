"""Find the breast among background and film labels."""

import cv2
import numpy as np

from mammo_infer.domain.geometry import Box
from mammo_infer.domain.view import Breast
from mammo_infer.images.levels import percentile, shrink

_THUMBNAIL = 256


def find_breast(pixels: np.ndarray) -> Breast:
    height, width = pixels.shape
    small = shrink(pixels, _THUMBNAIL)
    mask = _largest_bright_region((small >> 8).astype(np.uint8))

    x, y, columns, rows = cv2.boundingRect(mask)
    across, down = width / small.shape[1], height / small.shape[0]
    tissue = small[mask > 0]
    # The chest wall is the side that holds more of the breast.
    faces_left = np.nonzero(mask)[1].mean() + 0.5 > x + columns / 2
    return Breast(
        mask=cv2.resize(mask, (width, height), interpolation=cv2.INTER_NEAREST),
        box=Box(x * across, y * down, columns * across, rows * down),
        faces_left=bool(faces_left),
        mean=float(tissue.mean()),
        spread=max(float(tissue.std()), 1.0),
    )


def _largest_bright_region(grey: np.ndarray) -> np.ndarray:
    smooth = cv2.GaussianBlur(grey, (5, 5), 0)
    background = percentile(smooth, 5)
    # Otsu's level parts fat from glands on a digital image, so go well below it to reach the skin.
    level, _ = cv2.threshold(smooth, 0, 1, cv2.THRESH_OTSU)
    bright = (smooth > background + 0.25 * (level - background)).astype(np.uint8)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (11, 11))
    opened = cv2.morphologyEx(bright, cv2.MORPH_OPEN, disc, borderType=cv2.BORDER_CONSTANT, borderValue=0)
    outlines, _ = cv2.findContours(opened, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines:
        return np.ones(grey.shape, np.uint8)
    mask = np.zeros(grey.shape, np.uint8)
    cv2.drawContours(mask, [max(outlines, key=cv2.contourArea)], -1, 1, cv2.FILLED)
    return mask
