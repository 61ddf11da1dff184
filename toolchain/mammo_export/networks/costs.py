"""Predict a classifier's size, and its time on a board, from its layers and the board's profile."""

import json
import math
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
from scipy.optimize import nnls

from mammo_export.networks.backbones import Layout, build_backbone
from mammo_export.networks.classifier import FusionShape
from mammo_export.networks.framework import keras, layers
from mammo_infer.analysis.board.profile import Layer, Profile
from mammo_infer.domain.descriptors import ENCODED_WIDTH
from mammo_infer.domain.errors import UsageError

# A layer that runs in float still stores its weights in int8, if it has more than this.
MAX_FLOAT_WEIGHTS = 20_000
WORK_OF_A_VALUE = 8  # to store it and read it back, in multiplications
_TRACED_AT = 128
_MAX_PROFILE_BYTES = 10_000_000
# A channel stores a bias, two scales and two zero points.
_CHANNEL_BYTES, _LAYER_BYTES = 28, 600


class _Benchmark(msgspec.Struct):
    profile: Profile


def read_profile(path: Path) -> Profile:
    try:
        if path.stat().st_size > _MAX_PROFILE_BYTES:
            raise ValueError("it is too large")
        profile = msgspec.convert(json.loads(path.read_bytes()), _Benchmark).profile
        Board(profile).milliseconds(
            student_layers("mobilenet_v2", Layout(depth=1), 32, FusionShape()), 32, ["nlm", "clahe"], 1, 0
        )
    except (ValueError, LookupError) as error:
        raise UsageError(
            f"{path}: not a board's profile ({error}); make one on the board with "
            "mammo-infer --benchmark --json > board.json"
        ) from error
    return profile


class Board:
    def __init__(self, profile: Profile) -> None:
        self._patches = {
            step: sorted((size**2, ms) for each, size, ms in profile.patches if each == step)
            for step, *_ in profile.patches
        }
        self._rates = {}
        for kind in {layer.kind for layer, *_ in profile.layers}:
            rows = [row for row in profile.layers if row[0].kind == kind]
            amounts, times = np.array([_amounts(row[0]) for row in rows]), np.array([row[1:] for row in rows])
            self._rates[kind] = np.array([nnls(amounts / each[:, None], np.ones(len(rows)))[0] for each in times.T])

    def milliseconds(self, network: list[Layer], size: int, steps: list[str], flips: int, float_share: float) -> float:
        """To cut one mass's patch, put it through these steps, and classify each of its flips."""
        in_int8, in_float = np.sum([self._rates[layer.kind] @ _amounts(layer) for layer in network], axis=0)
        cutting = self._patch("", size)
        preparing = cutting + sum(max(self._patch(step, size) - cutting, 0) for step in steps if step in self._patches)
        return float(preparing + flips * ((1 - float_share) * in_int8 + float_share * in_float))

    def _patch(self, step: str, size: int) -> float:
        (small, least), (large, most) = self._patches[step]
        return float(max(least + (most - least) * (size**2 - small) / (large - small), least * size**2 / small / 2))


def _amounts(layer: Layer) -> np.ndarray:
    """What a layer's time is taken to be a weighted sum of."""
    places = layer.side**2
    return np.array([places * layer.weights, places * layer.outputs, layer.weights, 1], float)


def megabytes(network: list[Layer], float_share: float) -> float:
    """The most that its TFLite file can take. A small layer in float has four bytes a weight, and the last ones are."""
    total = sum(
        layer.weights + _CHANNEL_BYTES * layer.outputs * bool(layer.weights) + _LAYER_BYTES for layer in network
    )
    work_left = float_share * sum(
        layer.side**2 * (layer.weights + WORK_OF_A_VALUE * layer.outputs) for layer in network
    )
    for layer in sorted(network, key=lambda layer: layer.side):  # the most weights for their work first
        if 0 < layer.weights <= MAX_FLOAT_WEIGHTS and (work_left > 0 or layer.side == 1):
            total, work_left = total + 3 * layer.weights, work_left - layer.side**2 * layer.weights
    return total / 1e6


def student_layers(backbone: str, layout: Layout, size: int, fusion: FusionShape) -> list[Layer]:
    traced = _traced(backbone, layout.model_dump_json())
    below = [
        msgspec.structs.replace(each, side=math.ceil(size / 2 ** round(math.log2(_TRACED_AT / each.side))))
        for each in traced
    ]
    joined = fusion.image_units + fusion.descriptor_units
    dense = (
        (below[-1].outputs, fusion.image_units),
        (ENCODED_WIDTH, fusion.descriptor_units),
        (joined, fusion.joint_units),
        (fusion.joint_units, 1),
    )
    return below + [Layer("pointwise", 1, *each) for each in dense]


@cache
def _traced(backbone: str, layout: str) -> list[Layer]:
    model = build_backbone(backbone, _TRACED_AT, pretrained=False, layout=Layout.model_validate_json(layout))
    return [each for layer in model.layers for each in _as_exported(layer)]


def _as_exported(layer: keras.layers.Layer) -> Iterator[Layer]:
    """BatchNorm, and an activation that follows a layer with weights or a sum, become part of that one."""
    if isinstance(layer, layers.InputLayer | layers.BatchNormalization):
        return
    source = layer.input[0] if isinstance(layer.input, list) else layer.input
    _, side, _, outputs = source.shape if isinstance(layer, layers.GlobalAveragePooling2D) else layer.output_shape
    inputs, kernel = source.shape[-1], (getattr(layer, "kernel_size", None) or getattr(layer, "pool_size", (1,)))[0]
    if isinstance(layer, layers.DepthwiseConv2D | layers.SeparableConv2D | layers.AveragePooling2D):
        yield Layer("depthwise", side, inputs, inputs, kernel)
        yield from [Layer("pointwise", side, inputs, outputs)] * isinstance(layer, layers.SeparableConv2D)
    elif isinstance(layer, layers.Conv2D):
        yield Layer("pointwise" if kernel == 1 else "convolution", side, inputs, outputs, kernel)
    elif isinstance(layer, layers.ReLU | layers.Activation):
        before = layer.inbound_nodes[0].inbound_layers
        is_fused = isinstance(before, layers.BatchNormalization | layers.Add) and len(before.outbound_nodes) == 1
        yield from [Layer("add", side, outputs, outputs)] * (not is_fused)
    else:
        yield Layer("add", side, outputs, outputs)
