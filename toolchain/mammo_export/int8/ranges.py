"""Choose each int8 range by the error that it leaves in the answer: a wide one rounds more, and a narrow one clips."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mammo_export.networks.framework import tf

_LEVELS = 255
# The ends that are tried, as shares of the furthest value among the samples.
_SHARES = np.geomspace(0.125, 1, 25)
_HEADROOM = 1.05


class Steps(NamedTuple):
    scale: float
    zero: int

    @classmethod
    def spanning(cls, low: float, high: float) -> "Steps":
        low, high = min(low, 0), max(high, 0)
        scale = (high - low) / _LEVELS or 1 / _LEVELS
        return cls(float(np.float32(scale)), round(-128 - low / scale))

    @classmethod
    def holding(cls, values: np.ndarray) -> "Steps":
        return cls.spanning(float(values.min()), float(values.max()))

    def round(self, values: tf.Tensor) -> tf.Tensor:
        """Its gradient passes straight through, except where it clips."""
        low, high = (-128 - self.zero) * self.scale, (127 - self.zero) * self.scale
        return tf.quantization.fake_quant_with_min_max_args(values, low, high)


@dataclass
class RangeCosts:
    """Sums over samples, for the tensors that share one range."""

    low: float
    high: float
    rounding: float = 0  # times the square of a step, over 12
    clipping: np.ndarray = field(default_factory=lambda: np.zeros((2, len(_SHARES))))

    def add(self, values: np.ndarray, slopes: np.ndarray) -> None:
        count, values, slopes = len(values), values.ravel(), slopes.ravel()
        live = slopes * (values != 0)  # zero is exact
        self.rounding += float(live @ live)
        for costs, end in zip(self.clipping, (self.low, self.high), strict=True):
            if not end:
                continue
            # By sample, since what is clipped from one bright spot all pushes the answer one way.
            far = np.flatnonzero(values > _SHARES[0] * end if end > 0 else values < _SHARES[0] * end)
            reach, slope = values[far] / end, slopes[far] * end
            passed = (
                (np.log(reach / _SHARES[0]) / np.log(_SHARES[1] / _SHARES[0])).astype(int).clip(0, len(_SHARES) - 1)
            )
            cells = far // (len(values) // count) * len(_SHARES) + passed
            sums = (
                np.bincount(cells, each, count * len(_SHARES)).reshape(count, -1) for each in (slope * reach, slope)
            )
            beyond, weight = (each[:, ::-1].cumsum(axis=1)[:, ::-1] for each in sums)
            costs += ((beyond - weight * _SHARES) ** 2).sum(axis=0)

    def best(self) -> Steps:
        lows, highs = self.low * _SHARES, self.high * _SHARES
        costs = (
            self.rounding * ((highs - lows[:, None]) / _LEVELS) ** 2 / 12 + self.clipping[0][:, None] + self.clipping[1]
        )
        low, high = np.unravel_index(costs.size - 1 - costs.ravel()[::-1].argmin(), costs.shape)  # the widest of equals
        return Steps.spanning(_HEADROOM * float(lows[low]), _HEADROOM * float(highs[high]))
