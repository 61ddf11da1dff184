"""The working copy of an image, on which everything else is done."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from mammo_infer.domain.geometry import Box, Mapping
from mammo_infer.domain.image import Image

# An image is a lesion crop, with no breast to measure the lesion by, if it is tiny or its box spans most of it.
MIN_WHOLE_SIDE, _MIN_SCAN_SIDE = 256, 96
_CROP_SHARE = 0.55


@dataclass(frozen=True)
class Breast:
    mask: np.ndarray
    box: Box
    faces_left: bool
    mean: float
    spread: float
    # A point that moves with the tissue, even where the frame cuts the breast off.
    landmark: tuple[float, float] | None = None

    def touches(self, box: Box) -> bool:
        x, y, width, height = (int(value) for value in box.rounded())
        return bool(self.mask[max(y, 0) : max(y + height, 0), max(x, 0) : max(x + width, 0)].any())


class Original(NamedTuple):
    """The picture that a view was made from, upright, and where the view lies in it."""

    image: Image
    mapping: Mapping


@dataclass(frozen=True)
class View:
    """16-bit pixels without padding or borders, at the scale that the networks were trained on."""

    pixels: np.ndarray
    mapping: Mapping
    source: Box
    breast: Breast
    original: Original | None = None  # a stored view may lack it

    @property
    def frame(self) -> Box:
        return Box(0, 0, self.pixels.shape[1], self.pixels.shape[0])

    @property
    def is_tiny(self) -> bool:
        return self.source.side < MIN_WHOLE_SIDE

    def is_crop_of(self, lesion: Box) -> bool:
        return self.is_tiny or self.mapping.to_source(lesion).side > _CROP_SHARE * self.source.side

    def is_crop_of_any(self, lesions: Iterable[Box]) -> bool:
        return self.is_tiny or any(map(self.is_crop_of, lesions))

    def as_reported(self, candidate: Box) -> Box:
        """In whole pixels of the input. A mass is judged by this, so that giving it back as --roi changes nothing."""
        return self.mapping.to_source(candidate.intersection(self.frame)).rounded()

    def resampled(self, source: np.ndarray) -> np.ndarray:
        """An array of the input's size, such as a mask, laid over the view pixel for pixel."""
        x, y, width, height = map(int, self.mapping.to_source(self.frame).rounded())
        part = np.ascontiguousarray(self.mapping.turned_like_copy(source[y : y + height, x : x + width]))
        return cv2.resize(part, self.pixels.shape[::-1], interpolation=cv2.INTER_NEAREST)

    def relative_size(self, lesion: Box) -> float:
        """The lesion's size as a share of the breast's, or NaN on a crop."""
        return float("nan") if self.is_crop_of(lesion) else (lesion.area / self.breast.box.area) ** 0.5


class ScanView(View):
    """Of ultrasound: tissue from edge to edge with the skin at the top, which a lesion may nearly fill."""

    @property
    def is_tiny(self) -> bool:
        return self.source.side < _MIN_SCAN_SIDE

    def is_crop_of(self, lesion: Box) -> bool:
        return self.is_tiny


class Viewer(Protocol):
    @property
    def size(self) -> int: ...

    @property
    def enough(self) -> int | None: ...

    def view(self, pixels: np.ndarray) -> View: ...

    def view_of(self, image: Image) -> View: ...
