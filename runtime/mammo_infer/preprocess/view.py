"""The working copy of an image, on which everything else is done."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np

from mammo_infer.bundle import Part
from mammo_infer.engines import EngineChoice
from mammo_infer.geometry import Box, Mapping
from mammo_infer.images.levels import shrink, stretch, without_glare
from mammo_infer.preprocess.breast import Breast, find_breast
from mammo_infer.preprocess.margins import find_picture
from mammo_infer.preprocess.scan_area import bounds, inside, scan_outline
from mammo_infer.preprocess.steps import Step, apply_steps

# An image is a lesion crop, with no breast to measure the lesion by, if it is tiny or its box spans most of it.
MIN_WHOLE_SIDE, _MIN_SCAN_SIDE = 256, 96
_CROP_SHARE = 0.55


@dataclass(frozen=True)
class View:
    """16-bit pixels without padding or borders, at the scale that the networks were trained on."""

    pixels: np.ndarray
    mapping: Mapping
    source: Box
    breast: Breast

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


@dataclass(frozen=True)
class ViewSpec:
    """A view is at most `size` pixels long, and has been through `steps`. A `whole` one is judged as one lesion."""

    size: int
    steps: list[Step]
    whole: bool = False
    modality: ClassVar[str] = "mammogram"

    @classmethod
    def load(cls, part: Part, _engine: EngineChoice) -> "ViewSpec":
        return cls(part.spec["size"], part.spec["steps"], part.spec["kind"].startswith("whole"))

    @property
    def kind(self) -> str:
        return "whole" if self.whole else "trimmed"

    def view(self, pixels: np.ndarray) -> View:
        rows, columns = find_picture(pixels)
        content = pixels[rows, columns]
        height, width = content.shape
        # Stretched first: one picture at any bit depth then gives the very same view, and so the very same answer.
        working = apply_steps(stretch(without_glare(shrink(stretch(content), self.size))), self.steps)
        mapping = Mapping(columns.start, rows.start, working.shape[1] / width, working.shape[0] / height)
        return View(working, mapping, Box(0, 0, pixels.shape[1], pixels.shape[0]), find_breast(working))


class ScanViewSpec(ViewSpec):
    modality = "ultrasound"

    @property
    def kind(self) -> str:
        return "whole-scan" if self.whole else "scan"

    def view(self, pixels: np.ndarray) -> View:
        outline = scan_outline(pixels)
        x, y, width, height = map(int, bounds(outline))
        working = shrink(stretch(pixels[y : y + height, x : x + width]), self.size)
        mapping = Mapping(x, y, working.shape[1] / width, working.shape[0] / height)
        mask = inside((outline - (x, y)) * (mapping.scale_x, mapping.scale_y), working.shape)
        working = apply_steps(stretch(working * mask), self.steps)  # a fan's corners hold text
        mean, spread = (float(each[0, 0]) for each in cv2.meanStdDev(working, mask=mask))
        tissue = Breast(mask, Box(0, 0, *working.shape[::-1]), False, mean, max(spread, 1))
        return ScanView(working, mapping, Box(0, 0, pixels.shape[1], pixels.shape[0]), tissue)
