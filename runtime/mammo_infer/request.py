"""What is asked of an image."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from mammo_infer.descriptors import NO_DESCRIPTORS, Descriptors
from mammo_infer.errors import UsageError
from mammo_infer.geometry import Box


@dataclass(frozen=True)
class Request:
    """Judge the lesion in `roi`, or the one that fills a `cropped` image. With neither, search for masses."""

    roi: Box | None = None
    cropped: bool = False
    descriptors: Descriptors = NO_DESCRIPTORS
    min_score: float | None = None

    def __post_init__(self) -> None:
        if self.roi and self.cropped:
            raise UsageError("give a box (--roi) or say that the image is --cropped, not both")
        if self.descriptors and not (self.roi or self.cropped):
            raise UsageError(
                "descriptors describe one lesion: give its box (--roi), or say that the image is --cropped"
            )
        if self.min_score is not None and not 0 <= self.min_score <= 1:
            raise UsageError("the minimum score is between 0 and 1")


def parse_box(numbers: Sequence[float | str] | None) -> Box | None:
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
