"""A finder that also scores malignancy at every place, and so judges the whole breast in one pass."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mammo_infer.domain.geometry import Box, Mapping
from mammo_infer.domain.view import View
from mammo_infer.parts.finder import Candidate, Finder, read_maps
from mammo_infer.preprocess.canvas import STRIDE, anchored_canvas, tissue_shares

# Cells are pooled by log-sum-exp. A higher sharpness comes nearer to the maximum, which is less steady.
SHARPNESS = 2.0
# A cell is part of a mark up to this many of its half-widths from its centre, and one more cell.
_REACH = 1.2
_NO_WEIGHT = 1e-26


class Surroundings(NamedTuple):
    """What the finder says of a box, as logits, and where the box lies."""

    heat: float
    cancer: float
    malignancy: float
    elsewhere: float  # the evidence for a cancer in the rest of the breast
    depth: float  # from 0 at the chest wall to 1 at the nipple
    height: float  # from 0 at the top of the breast to 1 at the bottom


@dataclass(frozen=True)
class Survey:
    """A dense finder's maps of one view. Boxes are in the view's pixels."""

    view: View
    mapping: Mapping
    maps: dict[str, np.ndarray]

    @property
    def evidence(self) -> float:
        """For a cancer anywhere in the breast."""
        return _pooled(self._weights)

    def marks(self) -> list[Candidate]:
        return read_maps(self.maps, self.view, self.mapping, smooth=True)

    def evidence_by_mark(self, boxes: list[Box]) -> list[float]:
        """Each cell counts for the nearest mark that reaches it."""
        distances = np.array([self._distances(box) for box in boxes])
        owner = np.where(distances.min(axis=0) <= 1, distances.argmin(axis=0), -1)
        return [_pooled(self._weights[owner == number]) for number in range(len(boxes))]

    def around(self, box: Box) -> Surroundings:
        across, down, placed = self._offsets(box)
        spread_x, spread_y = (max(side / 4, 0.55 * STRIDE) for side in placed[2:])
        closeness = np.exp(-((across / spread_x) ** 2 + (down / spread_y) ** 2)) + _NO_WEIGHT
        heat, cancer, malignancy = (
            float(np.average(self.maps[name][0, ..., 0], weights=closeness))
            for name in ("heat", "cancer", "malignancy")
        )
        breast, (x, y) = self.view.breast, box.centre
        depth, height = (x - breast.box.x) / breast.box.width, (y - breast.box.y) / breast.box.height
        elsewhere = _pooled(self._weights[self._distances(box) > 1])
        return Surroundings(heat, cancer, malignancy, elsewhere, 1 - depth if breast.faces_left else depth, height)

    @cached_property
    def _weights(self) -> np.ndarray:
        cancer = self.maps["cancer"][0, ..., 0].astype(np.float64)
        return np.asarray(tissue_shares(self.view, self.mapping, *cancer.shape) * np.exp(SHARPNESS * cancer))

    def _offsets(self, box: Box) -> tuple[np.ndarray, np.ndarray, Box]:
        """From the box's centre to each cell's, and the box itself, in canvas pixels."""
        placed = self.mapping.to_copy(box)
        down, across = (np.indices(self.maps["heat"].shape[1:3]) + 0.5) * STRIDE
        return across - placed.centre[0], down - placed.centre[1], placed

    def _distances(self, box: Box) -> np.ndarray:
        """1 at the end of the box's reach."""
        across, down, placed = self._offsets(box)
        reach_x, reach_y = (_REACH * side / 2 + STRIDE for side in placed[2:])
        return np.asarray(np.maximum(np.abs(across) / reach_x, np.abs(down) / reach_y))


def _pooled(weights: np.ndarray) -> float:
    return float(np.log(weights.sum() + _NO_WEIGHT)) / SHARPNESS


class DenseFinder(Finder):
    kind = "dense"

    def survey(self, view: View) -> Survey:
        canvas, mapping = anchored_canvas(view, self.height, self.width)
        return Survey(view, mapping, self.network(canvas=canvas[None, ..., None]))

    def find(self, view: View) -> list[Candidate]:
        return self.survey(view).marks()
