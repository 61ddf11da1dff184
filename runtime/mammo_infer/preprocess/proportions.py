"""Tell from its pixels whether a mammogram was squashed or stretched."""

import math

import cv2
import numpy as np

from mammo_infer.domain.view import View
from mammo_infer.images.levels import shrink

_SIDE = 512
# In upright, undistorted mammograms: the mean of each measure. Squashing moves the two in opposite directions.
_USUAL_GRAIN, _USUAL_SHAPE, _SHAPE_WEIGHT = -0.2, -0.7, 0.35


def narrowing(view: View) -> float:
    """About the logarithm of how many times too narrow the breast is; negative if it is too wide.

    Tissue is about as fine-grained across as it is down, and a breast about half as deep as it is tall.
    """
    x, y, width, height = map(int, view.breast.box.rounded())
    pixels = shrink(view.pixels[y : y + height, x : x + width], _SIDE).astype(np.float32)
    mask = cv2.resize(
        view.breast.mask[y : y + height, x : x + width], pixels.shape[::-1], interpolation=cv2.INTER_NEAREST
    )
    skin = np.ones((max(pixels.shape) // 24 + 1,) * 2, np.uint8)
    inside = cv2.erode(mask, skin, borderType=cv2.BORDER_CONSTANT, borderValue=0)
    smooth = cv2.GaussianBlur(pixels, (0, 0), 1)
    across, down = (
        cv2.norm(cv2.Sobel(smooth, cv2.CV_32F, *order), cv2.NORM_L1, inside) + 1 for order in ((2, 0), (0, 2))
    )
    return math.log(across / down) - _USUAL_GRAIN - _SHAPE_WEIGHT * (math.log(width / height) - _USUAL_SHAPE)
