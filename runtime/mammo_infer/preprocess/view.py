"""From an image's pixels to its view."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from mammo_infer.domain.geometry import Box, Mapping
from mammo_infer.domain.image import Image, Pose, through
from mammo_infer.domain.view import Breast, Original, ScanView, View
from mammo_infer.images.levels import reduce, shrink, stretch, without_glare
from mammo_infer.preprocess.breast import find_breast, measure_breast
from mammo_infer.preprocess.margins import find_picture, without_padding
from mammo_infer.preprocess.posing import in_pose
from mammo_infer.preprocess.scan_area import bounds, inside, scan_outline
from mammo_infer.preprocess.steps import Step, apply_steps


@dataclass(frozen=True)
class ViewSpec:
    """A view is at most `size` pixels long, and has been through `steps`. A `whole` one is judged as one lesion."""

    size: int
    steps: list[Step]
    whole: bool = False

    @property
    def enough(self) -> int | None:
        """The long side beyond which a picture need not be decoded, or None if it takes every pixel."""
        return None

    def view_of(self, image: Image) -> View:
        pixels = image.within_region()
        if image.pose == Pose():
            return self.view(pixels)
        posed, mapping = in_pose(pixels, image.pose, self.size)
        view = self.view(posed)
        return replace(view, mapping=mapping.then(view.mapping), source=Box(0, 0, *pixels.shape[::-1]))

    def view(self, pixels: np.ndarray) -> View:
        rows, columns = find_picture(pixels)
        content = pixels[rows, columns]
        height, width = content.shape
        # Stretched first: one picture at any bit depth then gives the very same view, and so the very same answer.
        working = apply_steps(stretch(without_glare(shrink(stretch(content), self.size))), self.steps)
        mapping = Mapping(columns.start, rows.start, working.shape[1] / width, working.shape[0] / height)
        return View(
            working, mapping, Box(0, 0, *pixels.shape[::-1]), find_breast(working), Original(Image(pixels), mapping)
        )


class ReducedViewSpec(ViewSpec):
    """Shrinks the stored values first, and applies a window and all else to the small copy."""

    @property
    def enough(self) -> int | None:
        return self.size

    def view_of(self, image: Image) -> View:
        is_upright = image.pose == Pose() and not image.region
        view = self._reduced(image) if is_upright else super().view_of(image)
        if not image.full_shape:
            return view
        return replace(view, mapping=view.mapping.of_source_enlarged(2), source=Box(0, 0, *image.full_shape[::-1]))

    def view(self, pixels: np.ndarray) -> View:
        return self._reduced(Image(pixels))

    def _reduced(self, image: Image) -> View:
        if image.table is None:
            rows, columns = find_picture(image.stored)
            small, scales = reduce(stretch(image.stored[rows, columns]), self.size)
            mapping = Mapping(columns.start, rows.start, *scales)
        else:
            rows, columns = without_padding(image.stored, table=image.table)
            small, scales = reduce(image.stored[rows, columns], self.size)
            mapping = Mapping(columns.start, rows.start, *scales)
            # A white page shows only now.
            rows, columns = find_picture(small := through(small, image.table))
            small, mapping = stretch(small[rows, columns]), mapping.then(Mapping(columns.start, rows.start, 1, 1))
        working = apply_steps(stretch(without_glare(small)), self.steps)
        source = Box(0, 0, *image.stored.shape[::-1])
        return View(working, mapping, source, measure_breast(working), Original(image, mapping))


class ScanViewSpec(ViewSpec):
    """Of ultrasound: the scan alone, without the screen around it."""

    def view(self, pixels: np.ndarray) -> View:
        outline = scan_outline(pixels)
        x, y, width, height = map(int, bounds(outline))
        working = shrink(stretch(pixels[y : y + height, x : x + width]), self.size)
        mapping = Mapping(x, y, working.shape[1] / width, working.shape[0] / height)
        mask = inside((outline - (x, y)) * (mapping.scale_x, mapping.scale_y), working.shape)
        working = apply_steps(stretch(working * mask), self.steps)  # a fan's corners hold text
        mean, spread = (float(each[0, 0]) for each in cv2.meanStdDev(working, mask=mask))
        tissue = Breast(mask, Box(0, 0, *working.shape[::-1]), False, mean, max(spread, 1))
        return ScanView(working, mapping, Box(0, 0, *pixels.shape[::-1]), tissue, Original(Image(pixels), mapping))
