"""A network as float ONNX, which any provider can run. TensorRT is reported to reject TFLite's int8 zero points."""

import os
import tempfile
from pathlib import Path

import onnx

from mammo_export.int8.graph import Graph
from mammo_export.int8.onnx_weights import store_in_int8, weight_scales


def to_onnx(tflite: bytes) -> bytes:
    import tf2onnx

    # Or it copies the whole graph before each of its passes, which for EfficientNet-B7 takes over 20 GB.
    os.environ["TF2ONNX_CATCH_ERRORS"] = "FALSE"
    graph = Graph(tflite)
    scales = weight_scales(graph)
    graph.dequantize()
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "network.tflite")
        source.write_bytes(graph.to_bytes())
        model, _ = tf2onnx.convert.from_tflite(str(source), opset=17)
    model.graph.name, model.graph.doc_string = "network", ""  # both held the temporary path
    _bypass_idle_reshapes(model)
    _renumber(model.graph)
    store_in_int8(model.graph, scales)
    return bytes(model.SerializeToString())


def _bypass_idle_reshapes(model: onnx.ModelProto) -> None:
    """On 1x1 maps tf2onnx leaves reshapes that change nothing, and which of them differs from run to run."""
    model.graph.ClearField("value_info")
    inferred = onnx.shape_inference.infer_shapes(model).graph.value_info
    shapes = {each.name: [dim.dim_value for dim in each.type.tensor_type.shape.dim] for each in inferred}
    sources: dict[str, str] = {}
    for node in model.graph.node:
        node.input[:] = [sources.get(name, name) for name in node.input]
        if node.op_type == "Reshape" and (shape := shapes.get(node.input[0])) and all(shape):
            sources |= {name: node.input[0] for name in node.output if shapes.get(name) == shape}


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
