"""A network to quantize, with what the quantizer has to know about its use."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mammo_export.int8.graph import Graph
from mammo_export.int8.simulation import Importance, Samples, Values

# What the samples may come to, so that a network for large pictures gets fewer of them.
_SAMPLE_VALUES, _MIN_SAMPLES = 64_000_000, 16


def all_alike(outputs: Values) -> dict[str, float]:
    return dict.fromkeys(outputs, 1.0)


@dataclass(frozen=True)
class Job:
    exact: Graph
    draw: Callable[[np.random.Generator, int], Samples]  # so many inputs, varied as they will be in use
    importance: Importance = all_alike
    epoch: int = 0  # how many draws make a pass of training
    samples: int = 256  # on how many the ranges are chosen

    @property
    def sample_count(self) -> int:
        size = sum(math.prod(self.exact.shape(index)) for index in self.exact.inputs.values())
        return min(self.samples, max(_SAMPLE_VALUES // size, _MIN_SAMPLES))
