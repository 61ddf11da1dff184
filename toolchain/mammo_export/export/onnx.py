"""A network as float ONNX, which any provider can run. TensorRT is reported to reject TFLite's int8 zero points."""

import os
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from mammo_export.export.graph import Graph


def to_onnx(tflite: bytes) -> bytes:
    import tf2onnx

    # Or it copies the whole graph before each of its passes, which for EfficientNet-B7 takes over 20 GB.
    os.environ["TF2ONNX_CATCH_ERRORS"] = "FALSE"
    graph = Graph(tflite)
    graph.dequantize()
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "network.tflite")
        source.write_bytes(graph.to_bytes())
        model, _ = tf2onnx.convert.from_tflite(str(source), opset=17)
    model.graph.name, model.graph.doc_string = "network", ""  # both held the temporary path
    _renumber(model.graph)
    _store_weights_in_int8(model.graph)
    return bytes(model.SerializeToString())


def _renumber(graph: onnx.GraphProto) -> None:
    """tf2onnx's names and order differ from run to run. These follow from the network, so a seed gives one file."""
    makers = {name: node for node in graph.node for name in node.output}
    names = {"": ""} | {each.name: each.name for each in graph.input}
    ends = [each.name for each in graph.output]
    nodes, waiting = [], list(ends)
    while waiting:
        node = makers.get(name := waiting[-1])
        if node and (missing := [source for source in node.input if source not in names]):
            waiting += missing
            continue
        waiting.pop()
        if name not in names:
            nodes += [node] if node else []
            for made in node.output if node else [name]:
                names[made] = made if made in ends else f"t{len(names)}"

    for node in nodes:
        node.name = ""
        node.input[:], node.output[:] = ([names[name] for name in each] for each in (node.input, node.output))
    constants = [constant for constant in graph.initializer if constant.name in names]
    for constant in constants:
        constant.name = names[constant.name]
    for field in ("node", "initializer", "value_info"):
        graph.ClearField(field)
    graph.node.extend(nodes)
    graph.initializer.extend(sorted(constants, key=lambda constant: constant.name))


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
