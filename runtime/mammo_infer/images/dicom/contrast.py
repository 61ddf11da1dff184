"""Whether a window or a lookup table leaves the tissue its contrast. It looks at a few thousand pixels."""

from collections.abc import Callable

import cv2
import numpy as np

_GRID = 64
_STEPS = 48
_MIN_PROBES = 64
# Tissue is flattened where it keeps under this share of the contrast that it has with no window.
_FLAT = 0.2
# A tight window blacks out the skin line and some fat. Masses are bright, so less may be lost at that end.
_MAX_FLAT, _MAX_FLAT_AT_THE_TOP = 1 / 2, 1 / 3
_MIN_LEVELS = 32


def glance(stored: np.ndarray) -> np.ndarray:
    down, across = (max(side // _GRID, 1) for side in stored.shape)
    return stored[down // 2 :: down, across // 2 :: across].copy()


def contrast_check(grid: np.ndarray, padding: np.ndarray, sign: int) -> Callable[[Callable], bool]:
    """Gives a test of a mapping from stored values. `sign` is -1 if dense tissue has the lower values."""
    if padding.all():
        return lambda _mapping: True
    bright = grid.astype(np.float32) * sign
    ranked = np.sort(bright[~padding])
    low, high = ranked[len(ranked) // 200], ranked[-1 - len(ranked) // 200]
    bright[padding] = low
    tissue = np.sort(bright[_is_tissue(bright, low, high)])
    if len(tissue) < _MIN_PROBES:
        return lambda _mapping: True
    steps = np.linspace(0, len(tissue) - 1, _STEPS + 1).astype(int)
    probes = np.concatenate([[low, high], tissue]).astype(np.float64) * sign
    rises, levels = np.diff(tissue[steps]) / (high - low), int(np.count_nonzero(np.diff(tissue)))

    def keeps_contrast(mapping: Callable[[np.ndarray], np.ndarray]) -> bool:
        shown = mapping(probes)
        span, shown = np.ptp(shown), shown[2:]
        if not span or np.count_nonzero(np.diff(shown)) < min(_MIN_LEVELS, levels // 3):
            return False
        flat = (np.abs(np.diff(shown[steps])) / span < _FLAT * rises)[rises > 0]
        at_the_top = np.logical_and.accumulate(flat[::-1])
        return bool(flat.sum() <= _MAX_FLAT * len(flat) and at_the_top.sum() <= _MAX_FLAT_AT_THE_TOP * len(flat))

    return keeps_contrast


def _is_tissue(bright: np.ndarray, low: float, high: float) -> np.ndarray:
    """Air, film base, borders and labels are dark, even or at full white. A window may do as it likes with those."""
    levels = ((bright.clip(low, high) - low) * (255 / ((high - low) or 1))).astype(np.uint8)
    divide, _ = cv2.threshold(levels, 0, 255, cv2.THRESH_OTSU)
    square = np.ones((3, 3), np.uint8)
    even = (cv2.morphologyEx(levels, cv2.MORPH_GRADIENT, square) <= 3).astype(np.uint8)
    return (levels > divide / 3) & (bright < high) & (cv2.dilate(even, square) == 0)
