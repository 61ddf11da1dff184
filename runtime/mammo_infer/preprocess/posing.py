"""Turn stored pixels upright, and make them square."""

import cv2
import numpy as np

from mammo_infer.domain.geometry import Mapping
from mammo_infer.domain.image import Pose
from mammo_infer.images.levels import stretch

_ENOUGH = 0.6


def in_pose(pixels: np.ndarray, pose: Pose, size: int) -> tuple[np.ndarray, Mapping]:
    """Oblong pixels take the coarser pitch, unless that leaves far fewer than the `size` that is worked at."""
    height, width = pixels.shape
    across, down = min(1 / pose.aspect, 1), min(pose.aspect, 1)
    if max(width * across, height * down) < _ENOUGH * size:
        across, down = max(1 / pose.aspect, 1), max(pose.aspect, 1)
    if (shape := (max(round(width * across), 1), max(round(height * down), 1))) != (width, height):
        method = cv2.INTER_AREA if min(across, down) < 1 else cv2.INTER_CUBIC
        pixels = cv2.resize(stretch(pixels), shape, interpolation=method)
    scales = shape[0] / width, shape[1] / height
    (width, height), (across, down) = ((height, width), scales[::-1]) if pose.transposed else ((width, height), scales)
    mapping = Mapping(
        width * pose.mirrored,
        height * pose.upside_down,
        -across if pose.mirrored else across,
        -down if pose.upside_down else down,
        pose.transposed,
    )
    return np.ascontiguousarray(mapping.turned_like_copy(pixels)), mapping
