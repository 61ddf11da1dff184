"""What every reader returns."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from mammo_infer.domain.facts import Facts
from mammo_infer.domain.geometry import Box

if TYPE_CHECKING:
    from pydicom import Dataset


# For what the tags say of a picture: the long side beyond which it need not be decoded, or None for all of it.
Enough = Callable[[Facts], int | None]


def every_pixel(_facts: Facts) -> None:
    return None


class Pose(NamedTuple):
    """What brings the stored pixels upright and square. Boxes stay in the stored ones."""

    aspect: float = 1  # a stored pixel's height, over its width
    transposed: bool = False
    # After that.
    mirrored: bool = False
    upside_down: bool = False


@dataclass(frozen=True)
class Image:
    """A picture. Its table is applied only on demand, since a view can apply it to a much smaller copy."""

    stored: np.ndarray
    facts: Facts = field(default_factory=Facts)
    colours: np.ndarray | None = None  # RGB, if the file has them
    region: Box | None = None  # where the tags say that the scan lies
    # Of a cine loop: some of its frames, by their number from 1. `pixels` is the first.
    frames: "dict[int, Image]" = field(default_factory=dict)
    header: "Dataset | None" = None  # of a DICOM object, without its pixel data
    pose: Pose = field(default_factory=Pose)
    notes: tuple[str, ...] = ()  # what was put right in reading it
    table: np.ndarray | None = None  # from stored values to shown ones; it never rises and falls both
    full_shape: tuple[int, int] | None = None  # of a picture that was decoded at half its size

    @cached_property
    def pixels(self) -> np.ndarray:
        """As a viewer shows them: unsigned integers of any range, with dense tissue bright."""
        return through(self.stored, self.table)

    @property
    def shape(self) -> tuple[int, ...]:
        """The file's own rows and columns, which boxes count in."""
        return self.full_shape or self.stored.shape

    def with_pixels(self, pixels: np.ndarray) -> "Image":
        return replace(self, stored=pixels, table=None)

    @classmethod
    def of(cls, samples: np.ndarray) -> "Image":
        if samples.ndim == 2:
            return cls(samples)
        return cls(cv2.cvtColor(np.ascontiguousarray(samples), cv2.COLOR_RGB2GRAY), colours=samples)

    def noted(self, note: str) -> "Image":
        frames = {number: each.noted(note) for number, each in self.frames.items()}
        return replace(self, notes=(*self.notes, note), frames=frames)

    def posed(self, pose: Pose) -> "Image":
        return replace(self, pose=pose, frames={number: each.posed(pose) for number, each in self.frames.items()})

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


def through(values: np.ndarray, table: np.ndarray | None) -> np.ndarray:
    return values if table is None else np.asarray(cv2.LUT(values, table))
