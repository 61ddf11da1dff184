"""What every reader returns."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from mammo_infer.domain.facts import Facts
from mammo_infer.domain.geometry import Box

if TYPE_CHECKING:
    from pydicom import Dataset


class Pose(NamedTuple):
    """What brings the stored pixels upright and square. Boxes stay in the stored ones."""

    aspect: float = 1  # a stored pixel's height, over its width
    transposed: bool = False
    # After that.
    mirrored: bool = False
    upside_down: bool = False


@dataclass(frozen=True)
class Image:
    """The picture as a viewer shows it: unsigned integers of any range, with dense tissue bright."""

    pixels: np.ndarray
    facts: Facts = field(default_factory=Facts)
    colours: np.ndarray | None = None  # RGB, if the file has them
    region: Box | None = None  # where the tags say that the scan lies
    # Of a cine loop: some of its frames, by their number from 1. `pixels` is the first.
    frames: "dict[int, Image]" = field(default_factory=dict)
    header: "Dataset | None" = None  # of a DICOM object, without its pixel data
    pose: Pose = field(default_factory=Pose)
    notes: tuple[str, ...] = ()  # what was put right in reading it

    @classmethod
    def of(cls, samples: np.ndarray) -> "Image":
        if samples.ndim == 2:
            return cls(samples)
        return cls(cv2.cvtColor(np.ascontiguousarray(samples), cv2.COLOR_RGB2GRAY), colours=samples)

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
