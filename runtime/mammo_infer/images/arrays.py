"""Pixels in an array: a caller's, or a decoder's."""

import cv2
import numpy as np

from mammo_infer.domain.errors import OutOfScopeError, UnreadableError
from mammo_infer.domain.image import Image
from mammo_infer.images.levels import to_unsigned
from mammo_infer.images.limits import check_size

STACK = "a stack of several images; send one 2D mammogram in each file"
# What whole grey levels are commonly divided by, to bring them between 0 and 1.
_FULL_SCALES = (1, 255, 4095, 65535)


def read_array(array: np.ndarray) -> Image:
    samples = np.squeeze(array) if array.ndim > 2 else np.asarray(array)
    if samples.ndim < 2 or not samples.size or samples.dtype.kind not in "buif":
        raise UnreadableError(f"an array of {array.dtype} with shape {array.shape} is no picture; pass rows by columns")
    if samples.ndim > 3 or (samples.ndim == 3 and samples.shape[2] > 4):
        raise OutOfScopeError(
            f"an array with shape {array.shape} is a stack, or has its channels first; "
            "pass one picture as rows by columns, with any channels last"
        )
    check_size(*samples.shape[:2])
    return to_grey(_as_whole_levels(np.asarray(samples)))


def _as_whole_levels(samples: np.ndarray) -> np.ndarray:
    """The levels that it was made from, if it has any, since scaling floats rounds otherwise than scaling those."""
    if samples.dtype in (np.uint8, np.uint16):
        return samples
    low, high = min(float(samples.min()), 0), float(samples.max())

    def levels(values: np.ndarray, scale: int) -> np.ndarray | None:
        scaled = (values.astype(np.float32) - np.float32(low)) * np.float32(scale)
        rounded = np.rint(scaled)
        return rounded if np.abs(scaled - rounded).max() <= 3e-7 * scale else None

    for scale in _FULL_SCALES:
        top = (high - low) * scale
        if (
            top < 65536
            and levels(samples[::16, ::16], scale) is not None
            and (whole := levels(samples, scale)) is not None
        ):
            return whole.astype(np.uint8 if top < 256 else np.uint16)
    return samples


def to_grey(samples: np.ndarray) -> Image:
    """From rows by columns, with or without a last axis of grey or RGB, and perhaps alpha."""
    samples = np.ascontiguousarray(to_unsigned(samples))
    if samples.ndim == 2:
        return Image(samples)
    channels, alpha = samples.shape[2], samples[..., -1]
    image = Image.of(samples[..., :3] if channels >= 3 else np.ascontiguousarray(samples[..., 0]))
    if channels in (2, 4) and alpha.min() != alpha.max():  # what is transparent is background
        return image.with_pixels(cv2.multiply(image.pixels, alpha, scale=1 / int(alpha.max())))
    return image
