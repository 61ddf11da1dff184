"""A network as float ONNX, which any provider can run. TensorRT is reported to reject TFLite's int8 zero points."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from mammo_export.export.graph import Graph


def to_onnx(tflite: bytes) -> bytes:
    import tf2onnx

    graph = Graph(tflite)
    graph.dequantize()
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "network.tflite")
        source.write_bytes(graph.to_bytes())
        model, _ = tf2onnx.convert.from_tflite(str(source), opset=17)
    model.graph.name, model.graph.doc_string = "network", ""  # both held the temporary path
    _store_weights_in_int8(model.graph)
    return bytes(model.SerializeToString())


def _store_weights_in_int8(graph: onnx.GraphProto) -> None:
    """They came from int8, so next to nothing is lost. An engine folds the Cast and Mul away as it loads."""
    unpacking = []
    for stored in list(graph.initializer):
        weights = numpy_helper.to_array(stored)
        if weights.dtype != np.float32 or weights.ndim < 2 or not (packed := _pack(weights)):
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


def _pack(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Steps and their scale, along whichever axis had one scale for each channel; None if no such steps fit."""
    for channel_axis in (None, 0, weights.ndim - 1):
        others = tuple(axis for axis in range(weights.ndim) if axis != channel_axis)
        scale = np.maximum(np.abs(weights).max(axis=others, keepdims=True), np.float32(1e-30)) / 127
        steps = np.rint(weights / scale)
        # Against the widest step, since a dead channel's own was rounded up and fits nothing.
        if np.abs(steps * scale - weights).max() < 0.01 * scale.max():
            return steps.astype(np.int8), scale
    return None
