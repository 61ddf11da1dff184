"""Round a layer's weights to int8 so that their errors cancel, and move what they add on average into its bias.

Each weight is rounded in turn, and those still to come make up for it, as far as their inputs go together with its own
(Frantar et al. 2023). Every output channel has its own range.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from mammo_export.int8.graph import Graph, Op

_MAX_TAPS = 5000  # beyond which the inputs' covariance takes too long, and each weight is rounded by itself
_DAMPING = 0.01


class Rounded(NamedTuple):
    """Shaped as in the file. `scales` has an entry for each output channel, along the kernel's `axis`."""

    steps: np.ndarray
    scales: np.ndarray
    axis: int
    bias: np.ndarray

    @property
    def kernel(self) -> np.ndarray:
        along = tuple(slice(None) if axis == self.axis else None for axis in range(self.steps.ndim))
        return self.scales[along] * self.steps.astype(np.float32)


@dataclass
class LayerInputs:
    """Running sums over what the kernel of one layer is laid on, by group of channels."""

    graph: Graph
    op: Any
    count: int = 0
    origin: Any = 0  # near their mean, or float32 would lose a small variance beside a large value
    total: Any = 0
    products: Any = 0

    def add(self, values: np.ndarray, wanted: int, rng: np.random.Generator) -> None:
        windows = self._windows(values, wanted, rng)
        if not self.count:
            self.origin = windows.mean(axis=1)
        windows = windows - self.origin[:, None]
        self.count += windows.shape[1]
        self.total += windows.sum(axis=1)
        if self.taps <= _MAX_TAPS:
            self.products += windows.swapaxes(1, 2) @ windows

    @property
    def taps(self) -> int:
        return int(np.prod(self.graph.shape(self.op.inputs[1]))) // self.graph.shape(self.op.outputs[0])[-1]

    def _windows(self, values: np.ndarray, wanted: int, rng: np.random.Generator) -> np.ndarray:
        """By group, place and tap."""
        if self.graph.kind(self.op) == Op.FULLY_CONNECTED:
            return rng.permutation(values.reshape(-1, self.taps))[None, :wanted]
        images, options = values.reshape(-1, *values.shape[2:]), self.op.builtinOptions
        places = len(images), *self.graph.shape(self.op.outputs[0])[1:3]
        chosen = np.unravel_index(rng.permutation(np.prod(places))[:wanted], places)
        sizes, lines, inside = self.graph.shape(self.op.inputs[1])[1:3], [], []
        steps = (options.strideH, options.dilationHFactor), (options.strideW, options.dilationWFactor)
        for axis, (size, (stride, dilation)) in enumerate(zip(sizes, steps, strict=True), 1):
            overhang = (places[axis] - 1) * stride + (size - 1) * dilation + 1 - images.shape[axis]
            padding = max(overhang, 0) // 2 if options.padding == schema.Padding.SAME else 0
            line = chosen[axis][:, None] * stride + np.arange(size) * dilation - padding
            lines.append(line.clip(0, images.shape[axis] - 1))
            inside.append(line == lines[-1])
        windows = images[chosen[0][:, None, None], lines[0][:, :, None], lines[1][:, None]]
        windows *= (inside[0][:, :, None] & inside[1][:, None])[..., None]
        groups = images.shape[-1] * sizes[0] * sizes[1] // self.taps
        by_group = windows.reshape(len(windows), sizes[0] * sizes[1], groups, -1).transpose(2, 0, 1, 3)
        return by_group.reshape(groups, len(windows), self.taps)

    def rounded(self) -> Rounded:
        kernel, bias = map(self.graph.values, self.op.inputs[1:])
        axis = kernel.ndim - 1 if self.graph.kind(self.op) == Op.DEPTHWISE_CONV_2D else 0
        mean = self.total / self.count
        weights = np.moveaxis(kernel, axis, 0).reshape(len(mean), -1, self.taps)
        largest = np.abs(weights).max(axis=2)
        scales = np.maximum(largest, max(1e-5 * largest.max(), 1e-10)) / 127
        exact = weights / scales[..., None]
        if self.taps <= _MAX_TAPS:
            steps = _compensated(exact, self.products / self.count - mean[:, :, None] * mean[:, None])
        else:
            steps = np.rint(exact)
        drift = scales * np.einsum("got,gt->go", steps - exact, self.origin + mean)
        shaped = np.moveaxis(steps.reshape(np.moveaxis(kernel, axis, 0).shape), 0, axis).astype(np.int8)
        return Rounded(shaped, scales.ravel().astype(np.float32), axis, (bias - drift.ravel()).astype(np.float32))


def _compensated(exact: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """`exact` is by group, output and tap, in steps. The taps that vary most go first."""
    variances = np.einsum("gtt->gt", covariance).clip(0)
    order = np.argsort(variances.mean(axis=0), kind="stable")
    damping = _DAMPING * variances.mean(axis=1) + 1e-5 * variances.max() + 1e-20
    damped = covariance[:, order][:, :, order].astype(np.float64) + damping[:, None, None] * np.eye(len(order))
    factor = np.linalg.cholesky(damped)
    shares = (factor / np.einsum("gtt->gt", factor)[:, None]).swapaxes(1, 2).astype(np.float32, order="C")
    wanted = np.ascontiguousarray(exact[..., order].swapaxes(1, 2), np.float32)
    errors = np.zeros_like(wanted)
    for tap in reversed(range(len(order))):
        owed = (shares[:, tap : tap + 1, tap + 1 :] @ errors[:, tap + 1 :])[:, 0]
        errors[:, tap] = wanted[:, tap] - np.rint(wanted[:, tap] + owed).clip(-127, 127)
    return np.rint(wanted - errors).swapaxes(1, 2)[..., np.argsort(order)]
