"""Find the breast among background and film labels."""

import cv2
import numpy as np

from mammo_infer.domain.geometry import Box
from mammo_infer.domain.view import Breast
from mammo_infer.images.levels import percentile, reduce, shrink

_THUMBNAIL = 256
# From the background to the tissue's mean, the shares between which a pixel goes from air to breast.
_SKIN_FROM, _SKIN_TO = 0.1, 0.4
# A row or column that holds this many of the thumbnail's pixels of breast is wholly inside the box.
_FULL_LINE = 8
_FRONT_DEPTH = 0.06  # of the thumbnail's long side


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


def measure_breast(pixels: np.ndarray) -> Breast:
    """To a fraction of a pixel, and with no hard threshold, so that near copies of a picture measure alike."""
    height, width = pixels.shape
    small, (scale_x, scale_y) = reduce(pixels, _THUMBNAIL)
    mask = _largest_bright_region((small >> 8).astype(np.uint8))
    levels = small.astype(np.float32)
    smooth = cv2.GaussianBlur(levels, (7, 7), 0)
    background = float(np.minimum(smooth[::2, ::2], percentile(smooth[::2, ::2], 5)).mean())
    contrast = max(cv2.mean(smooth, mask)[0] - background, 1)
    inside = (((smooth - background) / contrast - _SKIN_FROM) / (_SKIN_TO - _SKIN_FROM)).clip(0, 1)
    inside *= cv2.dilate(mask, np.ones((7, 7), np.uint8))
    if inside.sum() < 1:
        return find_breast(pixels)

    depths, heights = inside.sum(axis=1), inside.sum(axis=0)
    (top, bottom), (left, right) = _extent(depths), _extent(heights)
    faces_left = np.average(np.arange(len(heights)) + 0.5, weights=heights) > (left + right) / 2
    # Weights that grow exponentially towards the nipple give a centre that hardly feels the frame.
    columns, rows = np.arange(len(heights)) + 0.5, np.arange(len(depths)) + 0.5
    growth = np.exp((-1 if faces_left else 1) * (columns - (left + right) / 2) / (_FRONT_DEPTH * _THUMBNAIL))
    column, row = np.average(columns, weights=heights * growth), np.average(rows, weights=inside @ growth)
    mean = float(np.average(levels, weights=inside))
    across, down = 1 / scale_x, 1 / scale_y
    return Breast(
        mask=cv2.resize(mask, (width, height), interpolation=cv2.INTER_NEAREST),
        box=Box(left * across, top * down, (right - left) * across, (bottom - top) * down),
        faces_left=bool(faces_left),
        mean=mean,
        spread=max(float(np.average((levels - mean) ** 2, weights=inside)) ** 0.5, 1.0),
        landmark=(float(column) * across, float(row) * down),
    )


def _extent(amounts: np.ndarray) -> tuple[float, float]:
    """Where the lines that hold some breast start and end. One that holds little counts in part."""
    shares = (amounts / min(_FULL_LINE, amounts.max())).clip(0, 1)
    start, end = (float(np.maximum.accumulate(each).sum()) for each in (shares, shares[::-1]))
    return len(amounts) - start, end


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
