"""The students that a search chooses among, and what each would cost on a board."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mammo_export.networks.architectures import FULL_DEPTH
from mammo_export.networks.backbones import Layout
from mammo_export.networks.classifier import FusionShape
from mammo_export.networks.costs import Board, megabytes, student_layers

WIDTHS = (8, 16, 24, 32)
_TOP = [256]  # a backbone that was cut short ends in few channels, and with no activation
_SMALLEST_FUSION = 8


class Design(NamedTuple):
    backbone: str
    depth: int
    width: int
    size: int
    fusion: FusionShape

    @property
    def layout(self) -> Layout:
        return Layout(width=self.width, depth=self.depth, top=_TOP if self.depth < FULL_DEPTH else [])

    def __str__(self) -> str:
        return f"{self.backbone} of depth {self.depth} and width {self.width}, at {self.size} px"


@dataclass(frozen=True)
class Designs:
    """A point is the backbone, its depth, width and input size, and then the seven numbers of the fusion layers."""

    backbones: list[str]
    sizes: list[int]
    board: Board
    steps: list[str]
    flips: int
    float_share: float
    max_milliseconds: float
    max_megabytes: float

    @property
    def bounds(self) -> list[tuple[int, int]]:
        """Of the first four."""
        return [(0, len(self.backbones) - 1), (1, FULL_DEPTH), (0, len(WIDTHS) - 1), (0, len(self.sizes) - 1)]

    def costs(self, design: Design) -> tuple[float, float]:
        """Milliseconds for one mass, and megabytes."""
        network = student_layers(design.backbone, design.layout, design.size, design.fusion)
        time = self.board.milliseconds(network, design.size, self.steps, self.flips, self.float_share)
        return time, megabytes(network, self.float_share)

    def fits(self, design: Design) -> bool:
        time, size = self.costs(design)
        return time <= self.max_milliseconds and size <= self.max_megabytes

    def smallest(self, backbone: str) -> Design:
        return Design(backbone, 1, WIDTHS[0], self.sizes[0], _capped(FusionShape(), _SMALLEST_FUSION))

    def at(self, point: np.ndarray) -> Design:
        """One that is over the budget is made smaller until it fits, so that no trial is wasted."""
        backbone, depth, width, size, *fusion = point.tolist()
        design = Design(self.backbones[backbone], depth, WIDTHS[width], self.sizes[size], FusionShape(*fusion))
        while not self.fits(design):
            smaller = list(self._smaller(design))
            design = max(filter(self.fits, smaller), key=self.costs, default=None) or min(smaller, key=self._excess)
        return design

    def _smaller(self, design: Design) -> Iterator[Design]:
        for name, values in (("size", self.sizes), ("width", WIDTHS), ("depth", range(1, FULL_DEPTH + 1))):
            if place := values.index(getattr(design, name)):
                change: dict[str, Any] = {name: values[place - 1]}
                yield design._replace(**change)
        if (widest := max(design.fusion[0:6:2])) > _SMALLEST_FUSION:
            yield design._replace(fusion=_capped(design.fusion, max(widest // 2, _SMALLEST_FUSION)))

    def _excess(self, design: Design) -> float:
        time, size = self.costs(design)
        return max(time / self.max_milliseconds, size / self.max_megabytes)


def _capped(fusion: FusionShape, units: int) -> FusionShape:
    return fusion._replace(**{name: min(value, units) for name, value in fusion._asdict().items() if "units" in name})
