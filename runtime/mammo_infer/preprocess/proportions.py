"""Tell from its pixels whether a mammogram was squashed or stretched."""

import math

import cv2
import numpy as np

from mammo_infer.domain.view import View
from mammo_infer.images.levels import shrink

_SIDE = 512
# From the ratio of the two derivatives to the distortion: a line fitted on squashed copies of 900 training images.
_SLOPE, _INTERCEPT = 2.09, 0.19


def narrowing(view: View) -> float:
    """About the logarithm of how many times too narrow the breast is; negative if it is too wide.

    Tissue is about as fine-grained across as it is down. Mixed derivatives show that best, since they are blind to the
    straight strands that run from the chest wall to the nipple.
    """
    x, y, width, height = map(int, view.breast.box.rounded())
    pixels = shrink(view.pixels[y : y + height, x : x + width], _SIDE).astype(np.float32)
    mask = cv2.resize(
        view.breast.mask[y : y + height, x : x + width], pixels.shape[::-1], interpolation=cv2.INTER_NEAREST
    )
    skin = np.ones((max(pixels.shape) // 24 + 1,) * 2, np.uint8)
    inside = cv2.erode(mask, skin, borderType=cv2.BORDER_CONSTANT, borderValue=0)
    smooth = cv2.GaussianBlur(pixels, (0, 0), 0.7)
    across, down = (
        cv2.norm(cv2.Sobel(smooth, cv2.CV_32F, *order), cv2.NORM_L1, inside) + 1 for order in ((2, 1), (1, 2))
    )
    return _SLOPE * math.log(across / down) + _INTERCEPT
