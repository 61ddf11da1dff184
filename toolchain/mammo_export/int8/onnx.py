"""A TFLite network as float ONNX, which any provider can run."""

import logging
import os
import tempfile
from pathlib import Path

import onnx
import onnx.inliner

from mammo_export.int8.graph import Graph, Op

_OPSET, _MAX_COPIED_BYTES = 17, 100_000_000
_TRIP_IT = (Op.STRIDED_SLICE, Op.SLICE, Op.UNPACK, Op.GATHER, Op.SPLIT, Op.SPLIT_V)
_GATED = "g = Add(e, one) h = Mul(x, half) y = Mul(g, h)"
# TFLite's ops that tf2onnx leaves as they are, each with its constants and its nodes in ONNX's own notation.
_MISSING: dict[str, tuple[dict[str, float], str]] = {
    "TFL_RELU_0_TO_1": ({"low": 0, "high": 1}, "y = Clip(x, low, high)"),
    "TFL_RELU_N1_TO_1": ({"low": -1, "high": 1}, "y = Clip(x, low, high)"),
    "TFL_GELU": ({"one": 1, "half": 0.5, "root": 2**0.5}, f"s = Div(x, root) e = Erf(s) {_GATED}"),
    "TFL_GELU_TANH": (
        {"one": 1, "half": 0.5, "a": 0.797885, "b": 0.035677},
        f"q = Mul(x, x) r = Mul(q, b) s = Add(r, a) t = Mul(s, x) e = Tanh(t) {_GATED}",
    ),
}


def to_onnx(source: Graph) -> onnx.ModelProto:
    """With the values of the source's weights, in float."""
    import tf2onnx

    logging.getLogger("tf2onnx").setLevel(logging.CRITICAL)
    graph = source.copy()
    graph.dequantize()
    _flatten_before_dense(graph)
    graph.rename(list(graph.inputs), list(graph.outputs))
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "network.tflite")).write_bytes(graph.to_bytes())
        # To skip a pass that fails, it copies the graph before each. For EfficientNet-B7 that takes 20 GB.
        os.environ["TF2ONNX_CATCH_ERRORS"] = "FALSE"
        if any(graph.kind(op) in _TRIP_IT for op in graph.ops) and file.stat().st_size < _MAX_COPIED_BYTES:
            del os.environ["TF2ONNX_CATCH_ERRORS"]  # it reads any value as false
        model, _ = tf2onnx.convert.from_tflite(str(file), opset=_OPSET)
    model.graph.name, model.graph.doc_string = "network", ""  # both held the temporary path
    model = _with_missing_ops(model)
    _bypass_idle_reshapes(model)
    _renumber(model.graph)
    return model


def _flatten_before_dense(graph: Graph) -> None:
    """Where tf2onnx has to flatten a dense layer's input itself, it loses the bias."""
    ops = []
    for op in graph.ops:
        if graph.kind(op) == Op.FULLY_CONNECTED and len(graph.shape(op.inputs[0])) != len(graph.shape(op.outputs[0])):
            ops.append(graph.new_reshape(op.inputs[0], (graph.shape(op.outputs[0])[0], graph.shape(op.inputs[1])[1])))
            op.inputs[0] = ops[-1].outputs[0]
        ops.append(op)
    graph.main.operators = ops


def _with_missing_ops(model: onnx.ModelProto) -> onnx.ModelProto:
    missing = [node for node in model.graph.node if node.op_type.startswith("TFL_")]
    if not missing:
        return model
    for node in missing:
        node.op_type += "_TANH" * any(each.name == "approximate" and each.i for each in node.attribute)
        node.domain = "missing"
        node.ClearField("attribute")
    model.opset_import.append(onnx.helper.make_opsetid("missing", 1))
    header = f'<domain: "missing", opset_import: ["": {_OPSET}]>'
    for name, (constants, body) in _MISSING.items():
        declared = " ".join(f"{key} = Constant <value_float = {value:f}> ()" for key, value in constants.items())
        model.functions.append(onnx.parser.parse_function(f"{header} {name} (x) => (y) {{ {declared} {body} }}"))
    model = onnx.inliner.inline_local_functions(model)
    model.opset_import.remove(onnx.helper.make_opsetid("missing", 1))
    return model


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
