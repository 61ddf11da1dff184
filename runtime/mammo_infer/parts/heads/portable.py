"""The same trees, walked from JSON: for other platforms, and for bundles that are not trusted to run code."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class PortableTrees:
    """A tree is a leaf's value, or `[input, threshold, missing goes left, left tree, right tree]`."""

    trees: list[Any]

    def __call__(self, row: np.ndarray) -> float:
        values = row.tolist()
        total = 0.0
        for node in self.trees:
            while isinstance(node, list):
                index, threshold, missing_left, left, right = node
                goes_left = missing_left if math.isnan(values[index]) else values[index] <= threshold
                node = left if goes_left else right
            total += node
        return total
