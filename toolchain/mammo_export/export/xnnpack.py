"""Rewrite the int8 ops that XNNPACK leaves to slow kernels as depthwise convolutions, which it takes."""

from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from mammo_export.export.graph import Graph, Op

_Activation = schema.ActivationFunctionType
_RECTIFIERS = {Op.RELU: _Activation.RELU, Op.RELU6: _Activation.RELU6}


def rewrite_loose_ops(graph: Graph) -> None:
    rewritten = []
    for op in graph.main.operators:
        kind = graph.kind(op)
        if kind in _RECTIFIERS and len(graph.main.tensors[op.inputs[0]].shape) == 4:
            window = schema.Pool2DOptionsT(schema.Padding.VALID, 1, 1, 1, 1, _RECTIFIERS[kind])
            rewritten.append(_box_filter(graph, op.inputs[0], op.outputs[0], window))
        elif kind == Op.AVERAGE_POOL_2D:
            rewritten += _average_pool(graph, op)
        else:
            rewritten.append(op)
    graph.main.operators = rewritten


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
