"""Write a plan out as an int8 TFLite network."""

from typing import Any

import numpy as np

from mammo_export.int8.graph import Graph, Op, Type
from mammo_export.int8.plan import Plan, only_moves
from mammo_export.int8.ranges import Steps
from mammo_export.int8.rounding import Rounded

_MAX_BIAS = 2**30


def integer_graph(plan: Plan) -> Graph:
    graph, ops = plan.graph.copy(), []
    twins: dict[int, int] = {}  # of a tensor that is read in both precisions
    fed_in_int8 = {index for index in graph.inputs.values() if all(map(plan.is_int8, graph.readers(index)))}

    def to_int8(index: int, like: int) -> int:
        graph.main.tensors[index].type = Type.INT8
        graph.set_steps(index, [plan.steps[like].scale], plan.steps[like].zero)
        return index

    def as_read_by(op: Any, index: int) -> int:
        if graph.is_float(index) != plan.is_int8(op):
            return index
        if index not in twins:
            twins[index] = graph.new_tensor_like(index)
            graph.main.tensors[twins[index]].type, graph.main.tensors[twins[index]].quantization = Type.FLOAT32, None
            kind = Op.QUANTIZE if plan.is_int8(op) else Op.DEQUANTIZE
            ops.append(graph.new_op(kind, [index], to_int8(twins[index], index) if plan.is_int8(op) else twins[index]))
        return twins[index]

    for index in fed_in_int8:
        to_int8(index, index)
    for op, exact in zip(graph.ops, plan.graph.ops, strict=True):
        maps, rounded = plan.graph.maps(exact), plan.weights.get(op.outputs[0])
        op.inputs = [as_read_by(op, index) if index in maps else index for index in op.inputs]
        if plan.is_int8(op):
            for index in op.outputs:
                to_int8(index, index)
            if rounded:
                _store_layer(graph, op, rounded, plan.steps[exact.inputs[0]], plan.steps[op.outputs[0]])
            for index in filter(graph.is_float, op.inputs):
                steps = plan.steps[op.outputs[0]] if only_moves(graph, op) else Steps.holding(graph.values(index))
                graph.set_values(
                    index, (np.rint(graph.values(index) / steps.scale) + steps.zero).clip(-128, 127).astype(np.int8)
                )
                graph.set_steps(index, [steps.scale], steps.zero)
        elif rounded and plan.packs(op.outputs[0]):
            packed = graph.new_constant(rounded.steps)
            graph.set_steps(packed, rounded.scales, axis=rounded.axis)
            graph.set_values(op.inputs[2], rounded.bias)
            graph.main.tensors[op.inputs[1]].buffer = 0
            ops.append(graph.new_op(Op.DEQUANTIZE, [packed], op.inputs[1]))
        ops.append(op)
    graph.main.operators = ops
    return graph


def _store_layer(graph: Graph, op: Any, rounded: Rounded, source: Steps, made: Steps) -> None:
    # A dead channel's scale can be too small for its bias to fit in 32 bits, or for the engine to rescale by.
    least = np.maximum(np.abs(rounded.bias) / _MAX_BIAS, made.scale * 2**-30) / source.scale
    scales = np.maximum(rounded.scales, least).astype(np.float32)
    _, kernel, bias = op.inputs
    graph.set_values(kernel, np.rint(rounded._replace(scales=rounded.scales / scales).kernel).astype(np.int8))
    graph.set_steps(kernel, scales, axis=rounded.axis)
    graph.set_values(bias, np.rint(rounded.bias / (source.scale * scales.astype(np.float64))).astype(np.int32))
    graph.set_steps(bias, source.scale * scales)
