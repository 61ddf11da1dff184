"""Boxes, and the maps between an image and its cropped, scaled or turned copies."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import numpy as np


class Box(NamedTuple):
    """A rectangle in pixels, from the top left corner of the image."""

    x: float
    y: float
    width: float
    height: float

    @classmethod
    def around(cls, x: float, y: float, width: float, height: float) -> "Box":
        return cls(x - width / 2, y - height / 2, width, height)

    @property
    def centre(self) -> tuple[float, float]:
        return self.x + self.width / 2, self.y + self.height / 2

    @property
    def side(self) -> float:
        return max(self.width, self.height)

    @property
    def area(self) -> float:
        return self.width * self.height

    @property
    def core(self) -> "Box":
        """The middle half, each way."""
        return Box.around(*self.centre, self.width / 2, self.height / 2)

    def contains(self, x: float, y: float) -> bool:
        return self.x <= x <= self.x + self.width and self.y <= y <= self.y + self.height

    def intersection(self, other: "Box") -> "Box":
        """The shared part, which has no area if the boxes are apart."""
        left, top = max(self.x, other.x), max(self.y, other.y)
        right = min(self.x + self.width, other.x + other.width)
        bottom = min(self.y + self.height, other.y + other.height)
        return Box(left, top, max(right - left, 0), max(bottom - top, 0))

    def rounded(self) -> "Box":
        left, top = round(self.x), round(self.y)
        right, bottom = round(self.x + self.width), round(self.y + self.height)
        return Box(left, top, max(right - left, 1), max(bottom - top, 1))


@dataclass(frozen=True)
class Mapping:
    """Where a copy lies in its source: `copy = (source - origin) * scale`. A negative scale mirrors.

    If it is `transposed`, the source's rows and columns are swapped before that.
    """

    origin_x: float
    origin_y: float
    scale_x: float
    scale_y: float
    transposed: bool = False

    def to_copy(self, box: Box) -> Box:
        box = self._swapped(box)
        x, y = box.centre
        return Box.around(
            (x - self.origin_x) * self.scale_x,
            (y - self.origin_y) * self.scale_y,
            box.width * abs(self.scale_x),
            box.height * abs(self.scale_y),
        )

    def to_source(self, box: Box) -> Box:
        x, y = box.centre
        centre = x / self.scale_x + self.origin_x, y / self.scale_y + self.origin_y
        return self._swapped(Box.around(*centre, box.width / abs(self.scale_x), box.height / abs(self.scale_y)))

    def then(self, later: "Mapping") -> "Mapping":
        """To the copy of its copy. The later one is not transposed."""
        origin = self.origin_x + later.origin_x / self.scale_x, self.origin_y + later.origin_y / self.scale_y
        return Mapping(*origin, self.scale_x * later.scale_x, self.scale_y * later.scale_y, self.transposed)

    def of_source_enlarged(self, factor: float) -> "Mapping":
        """To the same copy, from a source with this many times the rows and columns."""
        origin = self.origin_x * factor, self.origin_y * factor
        return Mapping(*origin, self.scale_x / factor, self.scale_y / factor, self.transposed)

    def turned_like_copy(self, array: "np.ndarray") -> "np.ndarray":
        return self._mirrored(array.swapaxes(0, 1) if self.transposed else array)

    def turned_like_source(self, array: "np.ndarray") -> "np.ndarray":
        return self._mirrored(array).swapaxes(0, 1) if self.transposed else self._mirrored(array)

    def _mirrored(self, array: "np.ndarray") -> "np.ndarray":
        return array[:: 1 if self.scale_y > 0 else -1, :: 1 if self.scale_x > 0 else -1]

    def _swapped(self, box: Box) -> Box:
        return Box(box.y, box.x, box.height, box.width) if self.transposed else box
