"""A lesion's outline within its box, and the measures of that shape, as scikit-image defines them."""

import math

import cv2
import numpy as np

from mammo_infer.domain.geometry import Box

# A border pixel's length, by the code of its border neighbours: 1, plus 2 for each side and 10 for each corner.
_NEIGHBOURS = np.array([[10, 2, 10], [2, 1, 2], [10, 2, 10]], np.float32)
_LENGTHS = np.zeros(50)
_LENGTHS[[5, 7, 15, 17, 25, 27]], _LENGTHS[[21, 33]], _LENGTHS[[13, 23]] = 1, math.sqrt(2), (1 + math.sqrt(2)) / 2
_EDGE_MIDDLES = np.array([[0.5, 0], [-0.5, 0], [0, 0.5], [0, -0.5]], np.float32)


def segment(pixels: np.ndarray, box: Box) -> np.ndarray:
    """The largest bright region in the box, by Otsu's threshold, with its holes filled. Never empty."""
    x, y, width, height = (int(value) for value in box.intersection(Box(0, 0, *pixels.shape[::-1])).rounded())
    inside = cv2.GaussianBlur(pixels, (0, 0), 1)[y : y + height, x : x + width]
    bright = cv2.threshold(inside, 0, 1, cv2.THRESH_OTSU)[1]
    outlines = cv2.findContours(bright, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    if not outlines:
        return np.ones_like(bright)
    return cv2.drawContours(np.zeros_like(bright), [max(outlines, key=cv2.contourArea)], 0, (1,), cv2.FILLED)


def shape(mask: np.ndarray, scale: float = 1) -> dict[str, float]:
    """`scale` is the length of one of the mask's pixels."""
    moments = cv2.moments(mask, binaryImage=True)
    area, convex = moments["m00"], _convex_area(mask)
    across, skew, down = (moments[name] / area for name in ("mu20", "mu11", "mu02"))
    minor, major = np.linalg.eigvalsh([[across, skew], [skew, down]]).clip(1e-12)
    _, _, width, height = cv2.boundingRect(mask)
    return {
        "solidity": area / convex,
        "area": area * scale**2,
        "major_axis": 4 * math.sqrt(major) * scale,
        "minor_axis": 4 * math.sqrt(minor) * scale,
        "convex_area": convex * scale**2,
        "eccentricity": math.sqrt(1 - minor / major),
        "orientation": math.atan2(2 * skew, down - across) / 2,
        "perimeter": _perimeter(mask) * scale,
        "extent": area / (width * height),
        "diameter": math.sqrt(4 * area / math.pi) * scale,
    }


def _convex_area(mask: np.ndarray) -> int:
    """The pixels whose centres lie in the hull of the middles of the region's pixels' edges."""
    corners = cv2.convexHull(np.argwhere(mask).astype(np.float32))
    hull = cv2.convexHull((corners.reshape(-1, 1, 2) + _EDGE_MIDDLES).reshape(-1, 2)).reshape(-1, 2)
    edges = np.roll(hull, -1, axis=0) - hull
    normals = np.column_stack([-edges[:, 1], edges[:, 0]])
    centres = np.indices(mask.shape, np.float32).reshape(2, -1)
    return int((normals @ centres >= (normals * hull).sum(axis=1, keepdims=True)).all(axis=0).sum())


def _perimeter(mask: np.ndarray) -> float:
    padded = np.pad(mask, 1)
    border = padded - cv2.erode(padded, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    codes = cv2.filter2D(border, -1, _NEIGHBOURS, borderType=cv2.BORDER_CONSTANT)
    return float(_LENGTHS[codes.astype(int)].sum())
