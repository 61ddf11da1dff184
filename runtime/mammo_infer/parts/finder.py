"""The mass finder: a heat map over the whole breast, read into scored boxes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from msgspec import Struct

from mammo_infer.domain.geometry import Box, Mapping
from mammo_infer.domain.view import View
from mammo_infer.engines import EngineChoice, Network
from mammo_infer.parts.index import Size
from mammo_infer.parts.part import Part
from mammo_infer.preprocess.canvas import STRIDE
from mammo_infer.preprocess.patches import breast_canvas

# A cell predicts a mass's offset from itself and its log size, both in units of this many canvas pixels.
BOX_UNIT = 32
MAX_CANDIDATES = 10


class Candidate(NamedTuple):
    box: Box
    score: float


class _Settings(Struct):
    height: Size
    width: Size


@dataclass(frozen=True)
class Finder:
    network: Network
    height: int
    width: int

    @classmethod
    def load(cls, part: Part, engine: EngineChoice) -> "Finder":
        canvas = part.settings(_Settings)
        return cls(part.network(engine), canvas.height, canvas.width)

    def find(self, view: View) -> list[Candidate]:
        """The best candidates, best first, in the view's pixels."""
        canvas, mapping = breast_canvas(view, self.height, self.width)
        return read_maps(self.network(canvas=canvas[None, ..., None]), view, mapping)


def read_maps(maps: dict[str, np.ndarray], view: View, mapping: Mapping, smooth: bool = False) -> list[Candidate]:
    """From a network's outputs for one canvas, which `mapping` made from the view.

    On a `smooth` map two peaks are seldom one mass, and there may be too few, so fainter places fill the list.
    """
    heat, max_overlap = 1 / (1 + np.exp(-maps["heat"][0, ..., 0])), 0.6 if smooth else 0.4
    found: list[Candidate] = []

    def proposed() -> Iterator[Candidate]:
        yield from read_peaks(heat, maps["boxes"][0])
        if smooth and found:
            yield from read_peaks(heat, maps["boxes"][0], below=found[-1].score)

    for box, score in proposed():
        box = mapping.to_source(box)
        repeats = any(box.intersection(kept).area > max_overlap * min(box.area, kept.area) for kept, _ in found)
        if view.breast.touches(box.core) and not repeats:
            found.append(Candidate(box, score))
            if len(found) == MAX_CANDIDATES:
                break
    return found


def read_peaks(heat: np.ndarray, boxes: np.ndarray, below: float | None = None) -> list[Candidate]:
    """A candidate at each local maximum, or at each cell `below` a score; best first, in canvas pixels."""
    rows, columns = np.indices(heat.shape)
    votes = np.dstack(
        [
            (columns + 0.5) * STRIDE + boxes[..., 0] * BOX_UNIT,
            (rows + 0.5) * STRIDE + boxes[..., 1] * BOX_UNIT,
            np.exp(boxes[..., 2:]) * BOX_UNIT,
        ]
    )
    # Neighbours vote on the box, so that it hardly moves when the peak hops to the next cell.
    weight = heat**2

    def around(values: np.ndarray) -> np.ndarray:
        return cv2.boxFilter(values.astype(np.float64), -1, (3, 3), normalize=False, borderType=cv2.BORDER_CONSTANT)

    averaged = around(votes * weight[..., None]) / np.maximum(around(weight), 1e-12)[..., None]
    peaks = np.argwhere(heat == cv2.dilate(heat, np.ones((3, 3), np.uint8)) if below is None else heat < below)
    found = [Candidate(Box.around(*averaged[row, column].tolist()), float(heat[row, column])) for row, column in peaks]
    return sorted(found, key=lambda candidate: -candidate.score)
