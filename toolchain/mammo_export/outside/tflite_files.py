"""Read a float TFLite model."""

import math

from mammo_export.int8.float_graph import prepared
from mammo_export.int8.graph import Graph, Op, Type
from mammo_export.outside.inputs import InputShape, Size, check_one_output
from mammo_export.workspace.errors import ModelError
from mammo_infer.parts.imported import PIXELS, SCORES

_RESHAPING = (Op.RESHAPE, Op.SQUEEZE, Op.EXPAND_DIMS)
_SQUASHING = (Op.LOGISTIC, Op.SOFTMAX, Op.LOG_SOFTMAX)


def read_tflite(content: bytes, size: Size | None) -> tuple[Graph, InputShape]:
    """For one picture of a fixed size, with its ends renamed and any last sigmoid or softmax left out."""
    try:
        graph = Graph(content)
    except Exception as error:  # whatever reading past the end of a flatbuffer raises
        raise ModelError("a damaged TFLite file") from error
    if any(tensor.type in (Type.INT8, Type.UINT8, Type.INT16) for tensor in graph.main.tensors):
        raise ModelError("it is quantized already; give the float model that it was made from")
    inputs = [graph.main.tensors[index] for index in graph.main.inputs]
    declared = [each.shape if each.shapeSignature is None else each.shapeSignature for each in inputs]
    shape = InputShape.of([[int(length) if length > 0 else None for length in each] for each in declared], size)
    check_one_output(len(graph.main.outputs))
    inputs[0].shape = [1, *shape.of_one_sample]
    graph = prepared(graph.to_bytes())

    makers, scores = graph.makers(), int(graph.main.outputs[0])
    op = makers.get(scores)
    while op and graph.kind(op) in _RESHAPING:
        op = makers.get(op.inputs[0])
    scores = op.inputs[0] if op and graph.kind(op) in _SQUASHING else scores
    graph.ops.append(as_a_row := graph.new_reshape(scores, (1, math.prod(graph.shape(scores)))))
    graph.cut({PIXELS: int(graph.main.inputs[0])}, {SCORES: as_a_row.outputs[0]})
    return graph, shape
