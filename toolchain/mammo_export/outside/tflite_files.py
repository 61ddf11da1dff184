"""Read a float TFLite model."""

import math

from mammo_export.int8.float_graph import prepared
from mammo_export.int8.graph import Graph, Op, Type
from mammo_export.outside.inputs import Ending, InputShape, Size, check_one_output
from mammo_export.workspace.errors import ModelError
from mammo_infer.parts.imported import PIXELS, SCORES

_RESHAPING = (Op.RESHAPE, Op.SQUEEZE, Op.EXPAND_DIMS)
_PICKING = (*_RESHAPING, Op.GATHER, Op.SLICE, Op.STRIDED_SLICE)
_SQUASHING = {Op.LOGISTIC: "sigmoid", Op.SOFTMAX: "softmax", Op.LOG_SOFTMAX: "log-softmax"}


def read_tflite(content: bytes, size: Size | None) -> tuple[bytes, InputShape, Ending | None]:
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

    makers, last = graph.makers(), int(graph.main.outputs[0])
    op = makers.get(last)
    while op and graph.kind(op) in _PICKING:
        op = makers.get(op.inputs[0])
    whole = _up_to(graph, last)
    if op and graph.kind(op) in _SQUASHING:
        return _up_to(graph, op.inputs[0]), shape, Ending(_SQUASHING[graph.kind(op)], whole)
    return whole, shape, None


def _up_to(whole: Graph, scores: int) -> bytes:
    makers = (graph := whole.copy()).makers()
    while scores in makers and graph.kind(makers[scores]) in _RESHAPING:
        scores = makers[scores].inputs[0]
    graph.ops.append(as_a_row := graph.new_reshape(scores, (1, math.prod(graph.shape(scores)))))
    graph.cut({PIXELS: int(graph.main.inputs[0])}, {SCORES: as_a_row.outputs[0]})
    return graph.to_bytes()
