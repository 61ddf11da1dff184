"""Rewrite the int8 ops that XNNPACK leaves to slow kernels, in terms of ops that it takes."""

import copy
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from mammo_export.int8.graph import RECTIFIERS, Graph, Op

_MAX_JOINED = 5
# Three grids of a 7x7 kernel's taps, each centred on its middle, so that each keeps the same padding.
_EVEN, _ODD, _ALL = slice(0, 7, 2), slice(1, 7, 2), slice(0, 7, 1)
_GRIDS = ((_EVEN, _EVEN), (_EVEN, _ODD), (_ODD, _ALL))
_PARTIAL_SUM_HEADROOM = 1.5


def rewrite_loose_ops(graph: Graph) -> None:
    rewritten = []
    for op in graph.main.operators:
        kind = graph.kind(op)
        if graph.is_float(op.outputs[0]):
            rewritten.append(op)
        elif kind in RECTIFIERS:
            one = graph.new_constant(np.full(1, 64, np.int8), 1 / 64)
            options = schema.MulOptionsT(RECTIFIERS[kind])
            rewritten.append(graph.new_op(Op.MUL, [op.inputs[0], one], op.outputs[0], options))
        elif kind == Op.CONCATENATION:
            rewritten += _narrow_concatenations(graph, op)
        elif kind == Op.DEPTHWISE_CONV_2D:
            rewritten += _small_depthwise(graph, op)
        elif kind == Op.AVERAGE_POOL_2D:
            rewritten += _average_pool(graph, op)
        else:
            rewritten.append(op)
    graph.main.operators = rewritten


def _narrow_concatenations(graph: Graph, op: Any) -> list[Any]:
    if len(op.inputs) <= _MAX_JOINED:
        return [op]
    pair, axis = list(op.inputs[:2]), op.builtinOptions.axis
    joined = graph.new_tensor_like(op.outputs[0])
    shape = graph.main.tensors[joined].shape = list(graph.main.tensors[joined].shape)
    shape[axis] = sum(graph.main.tensors[index].shape[axis] for index in pair)
    op.inputs = [joined, *op.inputs[2:]]
    return [graph.new_op(Op.CONCATENATION, pair, joined, op.builtinOptions), *_narrow_concatenations(graph, op)]


def _small_depthwise(graph: Graph, op: Any) -> list[Any]:
    """XNNPACK's depthwise kernels end at 25 taps. NASNet's 49 would take three quarters of its time."""
    options, (source, kernel, bias), [output] = op.builtinOptions, op.inputs, op.outputs
    weights = graph.values(kernel)
    is_plain = options.padding == schema.Padding.SAME and options.dilationHFactor == options.dilationWFactor == 1
    if weights.shape[1:3] != (7, 7) or not is_plain or options.fusedActivationFunction:
        return [op]
    steps = graph.main.tensors[output].quantization
    scale = _PARTIAL_SUM_HEADROOM * steps.scale[0] * (1 + abs(steps.zeroPoint[0]) / 128)
    ops: list[Any] = []
    sums = [graph.new_tensor_like(output) for _ in range(4)]
    for index in sums:
        graph.main.tensors[index].quantization = schema.QuantizationParametersT(scale=[scale], zeroPoint=[0])
    for (rows, columns), part in zip(_GRIDS, sums, strict=False):
        dilated = copy.copy(options)
        dilated.dilationHFactor, dilated.dilationWFactor = rows.step, columns.step
        offsets = graph.new_tensor_like(bias, 0 * graph.values(bias)) if ops else bias
        taps = graph.new_tensor_like(kernel, weights[:, rows, columns])
        ops.append(graph.new_op(Op.DEPTHWISE_CONV_2D, [source, taps, offsets], part, dilated))
    return [
        *ops,
        graph.new_op(Op.ADD, sums[:2], sums[3], schema.AddOptionsT()),
        graph.new_op(Op.ADD, sums[2:], output, schema.AddOptionsT()),
    ]


def _box_filter(graph: Graph, source: int, output: int, window: Any) -> Any:
    tensor = graph.main.tensors[source]
    channels, weight = int(tensor.shape[-1]), 1 / (window.filterHeight * window.filterWidth)
    kernel = np.full((1, window.filterHeight, window.filterWidth, channels), 127, np.int8)
    inputs = [
        source,
        graph.new_constant(kernel, weight / 127, channels),
        graph.new_constant(np.zeros(channels, np.int32), tensor.quantization.scale[0] * weight / 127, channels),
    ]
    options = schema.DepthwiseConv2DOptionsT(
        window.padding, window.strideW, window.strideH, 1, window.fusedActivationFunction
    )
    return graph.new_op(Op.DEPTHWISE_CONV_2D, inputs, output, options)


def _average_pool(graph: Graph, op: Any) -> list[Any]:
    window, source, output = op.builtinOptions, op.inputs[0], op.outputs[0]
    before, after = (graph.main.tensors[index].shape for index in (source, output))
    rows = _coverage(before[1], after[1], window.filterHeight, window.strideH)
    columns = _coverage(before[2], after[2], window.filterWidth, window.strideW)
    correction = 1 / np.outer(rows, columns)
    if (correction == 1).all():
        return [_box_filter(graph, source, output, window)]
    # At the edge, pooling divides by the pixels that it covers, and a convolution by the whole window.
    step = correction.max() / 126  # 126 holds a 3x3 window's 1, 1.5 and 2.25 exactly
    factors = graph.new_constant(np.rint(correction / step).astype(np.int8)[None, ..., None], step)
    summed = graph.new_tensor_like(output)
    return [
        _box_filter(graph, source, summed, window),
        graph.new_op(Op.MUL, [summed, factors], output, schema.MulOptionsT()),
    ]


def _coverage(length: int, count: int, window: int, stride: int) -> np.ndarray:
    """The share of each window that lies inside the image."""
    starts = np.arange(count) * stride - max((count - 1) * stride + window - length, 0) // 2
    return ((starts + window).clip(0, length) - starts.clip(0, length)) / window
