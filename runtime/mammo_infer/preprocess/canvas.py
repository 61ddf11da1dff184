"""Lay a breast on a network's canvas so that near copies of a picture give nearly the same canvas."""

import cv2
import numpy as np

from mammo_infer.domain.geometry import Box, Mapping
from mammo_infer.domain.view import View
from mammo_infer.preprocess.patches import INPUT_LIMIT

# A network has one cell for this many canvas pixels, each way.
STRIDE = 16
_MAX_FRAME = 1.3
_BLUR = 0.42  # in canvas pixels, against aliasing


def anchored_canvas(view: View, height: int, width: int) -> tuple[np.ndarray, Mapping]:
    """The breast with its chest wall at the left, in z-scores of its own tissue.

    A strided network answers differently when its input moves by part of a cell. So the breast's landmark always lies
    on a corner of a cell, and a picture that moves takes the cells along.
    """
    breast, box = view.breast, view.breast.box
    # The frame's height is known exactly and the breast's is not, so the frame's serves unless it is much more.
    scale = min((height - STRIDE) / min(view.frame.height, _MAX_FRAME * box.height), (width - STRIDE) / box.width)
    across, wall = (-scale, box.x + box.width) if breast.faces_left else (scale, box.x)
    x, y = breast.landmark or box.centre
    column = STRIDE * np.ceil((x - wall) * across / STRIDE)
    row = STRIDE * round(((y - box.centre[1]) * scale + height / 2) / STRIDE)
    mapping = Mapping(float(x - column / across), y - row / scale, across, scale)

    # Only the part that the canvas shows is blurred.
    shown = mapping.to_source(Box(-2, -2, width + 4, height + 4)).intersection(view.frame)
    left, top, columns, rows = map(int, shown.rounded())
    part: np.ndarray = view.pixels[top : top + rows, left : left + columns].astype(np.float32)
    part = cv2.GaussianBlur(part, (0, 0), _BLUR / scale) if scale < 1 else part
    canvas = _resampled(part, (left, top), mapping, (width, height), float(part.min()))
    return ((canvas - np.float32(breast.mean)) / np.float32(breast.spread)).clip(-INPUT_LIMIT, INPUT_LIMIT), mapping


def tissue_shares(view: View, mapping: Mapping, rows: int, columns: int) -> np.ndarray:
    """For each cell, from 0 on the background to 1 where a third of it or more is breast."""
    fine = Mapping(mapping.origin_x, mapping.origin_y, mapping.scale_x / 2, mapping.scale_y / 2)
    mask = _resampled(view.breast.mask, (0, 0), fine, (columns * STRIDE // 2, rows * STRIDE // 2), 0)
    return np.minimum(3 * cv2.resize(mask.astype(np.float32), (columns, rows), interpolation=cv2.INTER_AREA), 1)


def _resampled(
    pixels: np.ndarray, corner: tuple[int, int], mapping: Mapping, shape: tuple[int, int], beyond: float
) -> np.ndarray:
    """The copy that `mapping` describes, from pixels that start at `corner` of the source."""
    scales = np.array([mapping.scale_x, mapping.scale_y])
    offsets = (np.add(corner, 0.5) - (mapping.origin_x, mapping.origin_y)) * scales - 0.5
    return cv2.warpAffine(pixels, np.column_stack([np.diag(scales), offsets]), shape, borderValue=beyond)
