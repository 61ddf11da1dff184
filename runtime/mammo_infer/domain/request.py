"""What is asked of an image."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

from mammo_infer.domain.descriptors import DESCRIPTOR_NAMES, NO_DESCRIPTORS, Descriptors
from mammo_infer.domain.errors import UsageError
from mammo_infer.domain.geometry import Box


@dataclass(frozen=True)
class Request:
    """Judge the lesion in `roi`, or the one that fills a `cropped` image. With neither, search for masses."""

    roi: Box | None = None
    cropped: bool = False
    descriptors: Descriptors = NO_DESCRIPTORS
    min_score: float | None = None
    sensitivity: float | None = None  # the share of cancers that the threshold is to flag

    @classmethod
    def parse(
        cls,
        roi: Sequence[float | str] | None = None,
        cropped: bool = False,
        min_score: float | None = None,
        sensitivity: float | None = None,
        **descriptors: str | int | None,
    ) -> "Request":
        """From what a user typed or passed."""
        if unknown := descriptors.keys() - DESCRIPTOR_NAMES:
            raise UsageError(f"unknown option {min(unknown)!r}; the descriptors are {', '.join(DESCRIPTOR_NAMES)}")
        return cls(_parse_box(roi), cropped, Descriptors.parse(**descriptors), min_score, sensitivity)

    @property
    def points_out_a_lesion(self) -> bool:
        return bool(self.roi or self.cropped)

    def __post_init__(self) -> None:
        if self.roi and self.cropped:
            raise UsageError("give a box (--roi) or say that the image is --cropped, not both")
        if self.descriptors and not self.points_out_a_lesion:
            raise UsageError(
                "descriptors describe one lesion: give its box (--roi), or say that the image is --cropped"
            )
        if self.min_score is not None and not (isinstance(self.min_score, Real) and 0 <= self.min_score <= 1):
            raise UsageError("the minimum score is between 0 and 1")
        if self.sensitivity is not None and not (isinstance(self.sensitivity, Real) and 0 < self.sensitivity <= 1):
            raise UsageError("the sensitivity is a share above 0 and at most 1, such as 0.95 for 95%")


def _parse_box(numbers: Sequence[float | str] | None) -> Box | None:
    if numbers is None:
        return None
    problem = UsageError("a box is four numbers, X,Y,W,H, in pixels, with a width and height above 1")
    try:
        box = Box(*map(float, numbers))
    except (TypeError, ValueError):
        raise problem from None
    if isinstance(numbers, str) or not all(map(math.isfinite, box)) or min(box.width, box.height) <= 1:
        raise problem
    return box
