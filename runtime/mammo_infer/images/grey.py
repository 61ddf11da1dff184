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
