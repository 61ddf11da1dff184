"""Give an ONNX network's weights the int8 steps that they came from: to store them small, or to run it in int8."""

import hashlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from mammo_export.int8.graph import WEIGHTED, Graph

_READ_AS_KERNELS = ("Conv", "MatMul", "Gemm")


class _Kernel(NamedTuple):
    stored: onnx.TensorProto
    steps: np.ndarray
    scale: np.ndarray  # shaped to multiply them
    axis: int
    tensor: int  # in the TFLite graph


def stored_in_int8(in_float: onnx.ModelProto, source: Graph) -> bytes:
    """An engine widens the weights as it loads them, and runs in float."""
    model = onnx.load_from_string(in_float.SerializeToString())
    graph, unpacking = model.graph, []
    for stored, steps, scale, _, _ in list(_kernels(graph, source)):
        name = stored.name
        graph.initializer.remove(stored)
        graph.initializer.extend(map(numpy_helper.from_array, (steps, scale), (f"{name}/int8", f"{name}/scale")))
        unpacking += [
            helper.make_node("Cast", [f"{name}/int8"], [f"{name}/steps"], to=onnx.TensorProto.FLOAT),
            helper.make_node("Mul", [f"{name}/steps", f"{name}/scale"], [name]),
        ]
    shorten_float_kernels(graph)
    return _with_nodes(model, [*unpacking, *graph.node])


def shorten_float_kernels(graph: onnx.GraphProto) -> None:
    """Round away each weight's last byte. That moves it by 2 parts in 100,000 at most, and lets a wheel shrink it."""
    kernels = {node.input[1] for node in graph.node if node.op_type in _READ_AS_KERNELS}
    for stored in graph.initializer:
        if stored.name in kernels and stored.data_type == onnx.TensorProto.FLOAT:
            bits = (numpy_helper.to_array(stored).view(np.uint32) + 0x80) & 0xFFFFFF00
            stored.CopyFrom(numpy_helper.from_array(bits.view(np.float32), stored.name))


def as_qdq(in_float: onnx.ModelProto, source: Graph) -> bytes:
    """As TensorRT takes int8: each int8 layer's input and kernel are quantized and dequantized, with zero at zero."""
    model = onnx.load_from_string(in_float.SerializeToString())
    graph, nodes = model.graph, list[onnx.NodeProto]()
    kernels = {each.stored.name: each for each in _kernels(graph, source)}
    layers = {op.inputs[1]: op for op in source.ops if source.kind(op) in WEIGHTED}

    def rounded(name: str, scale: np.ndarray, **axis: Any) -> str:
        stem = f"{name}/{len(nodes)}"
        steps = [f"{stem}/scale", f"{stem}/zero"]
        graph.initializer.extend(map(numpy_helper.from_array, (scale, np.zeros(scale.shape, np.int8)), steps))
        nodes.append(helper.make_node("QuantizeLinear", [name, *steps], [f"{stem}/int8"], **axis))
        nodes.append(helper.make_node("DequantizeLinear", [f"{stem}/int8", *steps], [stem], **axis))
        return stem

    for node in graph.node:
        if node.op_type in _READ_AS_KERNELS and (kernel := kernels.get(node.input[1])) and kernel.tensor in layers:
            steps = source.main.tensors[layers[kernel.tensor].inputs[0]].quantization
            reach = steps.scale[0] * max(127 - steps.zeroPoint[0], 128 + steps.zeroPoint[0])
            node.input[0] = rounded(node.input[0], np.array(reach / 127, np.float32))
            node.input[1] = rounded(node.input[1], kernel.scale.ravel(), axis=kernel.axis)
        nodes.append(node)
    return _with_nodes(model, nodes)


def _with_nodes(model: onnx.ModelProto, nodes: list[onnx.NodeProto]) -> bytes:
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    return bytes(model.SerializeToString())


def _kernels(graph: onnx.GraphProto, source: Graph) -> Iterator[_Kernel]:
    """Those whose values the source's steps give exactly, along whichever axis their channels now lie."""
    tensors = {_key(source.real_values(index)): index for index in source.weights()}
    for stored in graph.initializer:
        weights = numpy_helper.to_array(stored)
        if weights.ndim < 2 or (index := tensors.get(_key(weights))) is None:
            continue
        scale = source.main.tensors[index].quantization.scale
        for axis in (axis for axis, length in enumerate(weights.shape) if scale.size == length):
            along = scale.reshape([-1 if each == axis else 1 for each in range(weights.ndim)])
            steps = np.rint(weights / along).clip(-128, 127).astype(np.int8)
            if np.array_equal(steps * along, weights):
                yield _Kernel(stored, steps, along, axis, index)
                break


def _key(weights: np.ndarray) -> bytes:
    """The same in any order, since tf2onnx renames and transposes them."""
    return hashlib.sha256(np.sort(weights, axis=None).tobytes()).digest()
