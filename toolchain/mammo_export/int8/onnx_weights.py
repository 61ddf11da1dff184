"""Store an ONNX network's weights in the int8 steps that they came from. An engine widens them as it loads."""

import hashlib

import numpy as np
import onnx
from onnx import helper, numpy_helper

from mammo_export.int8.graph import Graph

Scales = dict[bytes, np.ndarray]


def weight_scales(graph: Graph) -> Scales:
    """The weights alone don't tell: after quantization-aware training, a channel's largest step may be far from 127."""
    return {_key(graph.real_values(index)): graph.main.tensors[index].quantization.scale for index in graph.weights()}


def store_in_int8(graph: onnx.GraphProto, scales: Scales) -> None:
    unpacking = []
    for stored in list(graph.initializer):
        weights = numpy_helper.to_array(stored)
        if weights.ndim < 2 or (scale := scales.get(_key(weights))) is None or not (packed := _pack(weights, scale)):
            continue
        name = stored.name
        graph.initializer.remove(stored)
        graph.initializer.extend(map(numpy_helper.from_array, packed, (f"{name}/int8", f"{name}/scale")))
        unpacking += [
            helper.make_node("Cast", [f"{name}/int8"], [f"{name}/steps"], to=onnx.TensorProto.FLOAT),
            helper.make_node("Mul", [f"{name}/steps", f"{name}/scale"], [name]),
        ]
    nodes = [*unpacking, *graph.node]
    graph.ClearField("node")
    graph.node.extend(nodes)


def _key(weights: np.ndarray) -> bytes:
    """The same in any order, since tf2onnx renames and transposes them."""
    return hashlib.sha256(np.sort(weights, axis=None).tobytes()).digest()


def _pack(weights: np.ndarray, scale: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The steps, and the scale along whichever axis the channels now lie; None unless they give the weights exactly."""
    for channel_axis, length in enumerate(weights.shape):
        if scale.size in (1, length):
            along = scale.reshape([-1 if axis == channel_axis else 1 for axis in range(weights.ndim)])
            steps = np.rint(weights / along).clip(-128, 127).astype(np.int8)
            if np.array_equal(steps * along, weights):
                return steps, along
    return None
