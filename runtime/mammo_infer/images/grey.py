"""What every reader returns."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from mammo_infer.errors import OutOfScopeError
from mammo_infer.facts import Facts
from mammo_infer.geometry import Box

# The largest mammograms, from CR plates and digitized film, have under 40 megapixels.
MAX_PIXELS = 64_000_000
MAX_FILE_BYTES = 300_000_000
TOO_MANY_PIXELS = f"over the limit of {MAX_PIXELS // 10**6} megapixels; send a smaller copy of one 2D mammogram"
TOO_MANY_BYTES = f"over the limit of {MAX_FILE_BYTES // 10**6} MB for a file; send one 2D mammogram, not a volume"


@dataclass(frozen=True)
class GreyImage:
    """The picture as a viewer shows it: unsigned integers of any range, with dense tissue bright."""

    pixels: np.ndarray
    facts: Facts = field(default_factory=Facts)
    colours: np.ndarray | None = None  # RGB, if the file has them
    region: Box | None = None  # where the tags say that the scan lies
    # Of a cine loop: some of its frames, by their number from 1. `pixels` is the first.
    frames: "dict[int, GreyImage]" = field(default_factory=dict)

    @classmethod
    def of(cls, samples: np.ndarray) -> "GreyImage":
        if samples.ndim == 2:
            return cls(samples)
        return cls(cv2.cvtColor(np.ascontiguousarray(samples), cv2.COLOR_RGB2GRAY), colours=samples)

    @property
    def is_in_colour(self) -> bool:
        """Grey that was saved as colour is not, even with a few coloured marks."""
        if self.colours is None:
            return False
        sample = self.colours[::8, ::8].astype(np.float32)
        return bool((np.ptp(sample, axis=2) > 0.1 * sample.max()).mean() > 0.1)

    def within_region(self) -> np.ndarray:
        """Its pixels, with all outside the region black."""
        if self.region is None:
            return self.pixels
        x, y, width, height = map(int, self.region)
        shown = np.full_like(self.pixels, self.pixels.min())
        shown[y : y + height, x : x + width] = self.pixels[y : y + height, x : x + width]
        return shown


def check_size(height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise OutOfScopeError(TOO_MANY_PIXELS)


def check_is_grey(image: GreyImage) -> None:
    if image.is_in_colour:
        raise OutOfScopeError("a colour picture, such as a photograph; send the mammogram itself, in grey")


def to_unsigned(pixels: np.ndarray) -> np.ndarray:
    """8- and 16-bit pixels as they are; any other type stretched over 16 bits."""
    if pixels.dtype in (np.uint8, np.uint16):
        return pixels
    values = pixels.astype(np.float32, copy=False)
    return stretch(values if np.isfinite(values).all() else np.nan_to_num(values, posinf=0, neginf=0))


def stretch(values: np.ndarray) -> np.ndarray:
    """The values spread over the whole 16-bit range."""
    low, high = float(values.min()), float(values.max())
    if values.dtype not in (np.uint8, np.uint16):
        return _spread(values, low, high)
    if (low, high) == (0, 65535):
        return values
    return np.asarray(cv2.LUT(values, _spread(np.arange(1 << 8 * values.itemsize, dtype=np.float64), low, high)))


def _spread(values: np.ndarray, low: float, high: float) -> np.ndarray:
    scaled = values - low
    scaled *= 65535
    scaled /= (high - low) or 1  # last, so that any bit depth rounds alike
    return np.rint(scaled, out=scaled).clip(0, 65535, out=scaled).astype(np.uint16)


def without_glare(pixels: np.ndarray) -> np.ndarray:
    """Dim marks far above all tissue, such as a label at 65,535 on 12-bit data, which would flatten the rest."""
    low = int(pixels.min())
    ceiling = low + 2 * (percentile(pixels[::8, ::8], 99) - low)
    return np.minimum(pixels, ceiling) if low < ceiling < pixels.max() else pixels


def percentile(values: np.ndarray, percent: float) -> int:
    """One of the values. NumPy's own spends longer on its first call, in imports, than a whole view takes."""
    rank = round(percent / 100 * (values.size - 1))
    return int(np.partition(values, rank, axis=None)[rank])


def shrink(pixels: np.ndarray, size: int) -> np.ndarray:
    """At most `size` pixels on the long side."""
    height, width = pixels.shape[:2]
    factor = size / max(height, width)
    if factor >= 1:
        return pixels
    shape = max(round(width * factor), 1), max(round(height * factor), 1)
    # Halving is ten times faster than any other ratio.
    while max(pixels.shape) >= 2 * size and min(pixels.shape[:2]) > 1:
        pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(pixels, shape, interpolation=cv2.INTER_AREA)
