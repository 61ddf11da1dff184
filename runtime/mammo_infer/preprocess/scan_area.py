"""Find the scan on an ultrasound machine's screen, among its text, scales and bars."""

import cv2
import numpy as np

from mammo_infer.domain.geometry import Box
from mammo_infer.images.levels import percentile, shrink, stretch

_THUMBNAIL = 256
# A piece this large, against the largest, is more of the scan: a shadow can cut one in two.
_MIN_PIECE = 0.15
_LEAST_STEP = 256  # one of 8 bits, or any change would be a seam in a scan that is mostly black


def scan_outline(pixels: np.ndarray) -> np.ndarray:
    """The corners of the convex area that is filled with echoes, in the image's pixels; or the frame's."""
    height, width = pixels.shape
    grey = (stretch(shrink(pixels, 4 * _THUMBNAIL)) >> 8).astype(np.uint8)
    # Between letters there is bare screen, and a bar is flat. Speckle is neither.
    lit = grey > percentile(grey[::4, ::4], 2) + 1
    varied = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0
    filled = shrink((lit & varied).astype(np.uint8) * np.uint8(255), _THUMBNAIL) > 200
    solid = cv2.morphologyEx(filled.astype(np.uint8), cv2.MORPH_OPEN, np.ones((7, 7), np.uint8))
    pieces, _ = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    areas = list(map(cv2.contourArea, pieces))
    if not pieces or max(areas) < 0.02 * solid.size:
        return np.array([(0, 0), (width, 0), (width, height), (0, height)], np.float32)
    kept = [piece for piece, area in zip(pieces, areas, strict=True) if area >= _MIN_PIECE * max(areas)]
    cells = np.vstack(kept)[:, 0]
    corners = np.vstack([cells + corner for corner in ((0, 0), (0, 1), (1, 0), (1, 1))])
    return cv2.convexHull((corners * (width / solid.shape[1], height / solid.shape[0])).astype(np.float32))[:, 0]


def bounds(outline: np.ndarray) -> Box:
    (left, top), (right, bottom) = outline.min(axis=0).tolist(), outline.max(axis=0).tolist()
    return Box(left, top, right - left, bottom - top).rounded()


def inside(outline: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return cv2.fillConvexPoly(np.zeros(shape, np.uint8), np.rint(outline).astype(np.int32), 1)


def seam_strength(pixels: np.ndarray) -> float:
    """How much more the picture changes across some column near its middle than across the others."""
    bands = cv2.resize(pixels.astype(np.float32), (pixels.shape[1], 48), interpolation=cv2.INTER_AREA)
    # A step that lasts for two columns, so that a thin line, such as a caliper's, is no seam.
    steps = np.median(np.abs(bands[:, 3:] - bands[:, :-3]), axis=0)
    lasting = np.minimum(steps[1:], steps[:-1])
    middle, reach = len(lasting) // 2, len(lasting) // 25 + 1
    return float(lasting[middle - reach : middle + reach].max() / max(np.median(steps), _LEAST_STEP))
