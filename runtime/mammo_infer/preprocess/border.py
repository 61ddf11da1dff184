"""Remove the white strips that a scanner leaves along the edges of a film."""

import math

import cv2
import numpy as np

from mammo_infer.images.levels import percentile


def remove_border(pixels: np.ndarray, depth: float = 0.05, whiteness: float = 0.85) -> np.ndarray:
    """Blank what is white, long, thin and within `depth` of an edge. Bright tissue is not thin."""
    height, width = pixels.shape
    band = max(round(depth * max(height, width)), 1) | 1
    white = (pixels >= math.ceil(whiteness * np.iinfo(pixels.dtype).max)).view(np.uint8)
    edges = white[:band], white[-band:], white.T[:band], white.T[-band:]
    if all(edge.sum(axis=1).max() < 3 * band for edge in edges):  # as on most digital images
        return pixels

    def holding(rows: int, columns: int) -> np.ndarray:
        kernel = np.ones((rows, columns), np.uint8)
        return cv2.morphologyEx(white, cv2.MORPH_OPEN, kernel, borderType=cv2.BORDER_CONSTANT, borderValue=0)

    across, down = holding(1, 3 * band), holding(3 * band, 1)
    across[band:-band] = 0
    down[:, band:-band] = 0
    thick = cv2.dilate(holding(band, band), np.ones((band, band), np.uint8))
    strips = (across | down) & (1 - thick)
    if not strips.any():
        return pixels
    fringe = (band // 5) | 1
    cleaned = pixels.copy()
    cleaned[cv2.dilate(strips, np.ones((fringe, fringe), np.uint8)) > 0] = percentile(pixels[::4, ::4], 5)
    return cleaned
