"""What every reader returns."""

from dataclasses import dataclass

import cv2
import numpy as np

from mammo_infer.errors import OutOfScopeError

# The largest mammograms, CR plates and digitized film, have about 35 megapixels.
MAX_PIXELS = 80_000_000
MAX_FILE_BYTES = 300_000_000


@dataclass(frozen=True)
class GreyImage:
    """The picture as a viewer shows it: unsigned integers of any range, with dense tissue bright."""

    pixels: np.ndarray


def check_size(height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise OutOfScopeError(
            f"{width}x{height} pixels is over the limit of {MAX_PIXELS // 10**6} megapixels; send a smaller copy"
        )


def rgb_to_grey(pixels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(np.ascontiguousarray(pixels), cv2.COLOR_RGB2GRAY)


def to_unsigned(pixels: np.ndarray) -> np.ndarray:
    """8- and 16-bit pixels as they are; any other type stretched over 16 bits."""
    if pixels.dtype in (np.uint8, np.uint16):
        return pixels
    values = np.nan_to_num(pixels.astype(np.float32), copy=False, posinf=0, neginf=0)
    return stretch(values)


def stretch(values: np.ndarray) -> np.ndarray:
    """The values spread over the whole 16-bit range."""
    low, high = float(values.min()), float(values.max())
    gain = 65535 / (high - low) if high > low else 0.0
    return np.rint((values - np.float32(low)) * np.float32(gain)).clip(0, 65535).astype(np.uint16)


def shrink(pixels: np.ndarray, size: int) -> np.ndarray:
    """At most `size` pixels on the long side."""
    height, width = pixels.shape[:2]
    factor = size / max(height, width)
    if factor >= 1:
        return pixels
    return cv2.resize(
        pixels, (max(round(width * factor), 1), max(round(height * factor), 1)), interpolation=cv2.INTER_AREA
    )
