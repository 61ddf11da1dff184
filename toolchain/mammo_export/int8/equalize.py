"""Stretch each channel until it fills its tensor's int8 range, and undo that in the weights that read it.

TFLite gives a feature map one range, of which most channels use a small part. Stretching them changes no answer, and
gives nearly the precision of a range for each channel (after Nagel et al. 2019, and Meller et al. 2019).
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from mammo_export.int8.extremes import Extremes
from mammo_export.int8.graph import Activation, Graph, Op, activation_of

# Other images will reach a little further than the samples did, and much further in a channel that they hardly woke.
_HEADROOM, _MAX_STRETCH = 1.25, 32
_KEEP_THEIR_CHANNELS = (
    *(Op.AVERAGE_POOL_2D, Op.MAX_POOL_2D, Op.RELU, Op.RELU6, Op.LEAKY_RELU),
    *(Op.RESIZE_BILINEAR, Op.RESHAPE, Op.PAD),
)
_SCALE_FREE = (Activation.NONE, Activation.RELU, Activation.RELU6)
_RELU6_CAP, _SIGMOID_REACH = 6, 8
# A swish is worth one more op if its middle channel uses less than this share of the range.
_UNEVEN = 0.4
ByChannel = dict[int, np.ndarray]


def equalize(graph: Graph, extremes: Extremes) -> Extremes:
    """Rewrite the weights, and return the extremes that follow."""
    extremes, makers = _with_gates_apart(graph, dict(extremes)), graph.makers()
    families, fixed = _families(graph)
    used = np.full(max(each.max() for each in families.values()) + 1, 1 / _MAX_STRETCH)
    for index, family in families.items():
        np.maximum.at(
            used, family, 1 if index in fixed else _share_of_range(extremes[index], _is_capped(graph, makers[index]))
        )
    used = np.ceil(255 * used - 1e-6) / 255  # which a gate's int8 factors hold exactly
    stretches = {index: 1 / used[family] for index, family in families.items()}
    _stretch(graph, stretches)
    return {index: each * stretches[index] for index, each in extremes.items()}


def rejoin_gates(graph: Graph) -> None:
    """Undo the stretches around each swish, so that the weights fit a network with plain ones."""
    families, _ = _families(graph)
    factors = np.ones(max(each.max() for each in families.values()) + 1)
    for op in graph.ops:
        if _feeds_a_gate(graph, op):
            factors[families[op.inputs[0]]] = graph.values(op.inputs[1])
    _stretch(graph, {index: factors[family] for index, family in families.items()})


def _with_gates_apart(graph: Graph, extremes: Extremes) -> Extremes:
    """In a swish, x sigmoid(x), the sigmoid needs x as it was. A multiplication before it can take a stretch back."""
    for gate in [op for op in graph.ops if graph.kind(op) == Op.LOGISTIC]:
        [source], readers = gate.inputs, graph.readers(gate.outputs[0])
        is_swish = [graph.kind(op) for op in readers] == [Op.MUL] and source in readers[0].inputs
        if len(graph.readers(source)) != 1 + is_swish:
            continue
        extremes[source] = extremes[source].clip(-_SIGMOID_REACH, None if is_swish else _SIGMOID_REACH)
        if is_swish and np.median(_share_of_range(extremes[readers[0].outputs[0]])) < _UNEVEN:
            gate.inputs = [graph.new_tensor_like(source)]
            ones = graph.new_constant(np.ones(graph.shape(source)[-1], np.float32))
            place = next(place for place, op in enumerate(graph.ops) if op is gate)
            graph.ops.insert(place, graph.new_op(Op.MUL, [source, ones], gate.inputs[0], schema.MulOptionsT()))
            extremes[gate.inputs[0]] = extremes[source].clip(None, _SIGMOID_REACH)
    return extremes


def _stretch(graph: Graph, stretches: ByChannel) -> None:
    for op in graph.ops:
        if _absorbs(graph, op):
            source, kernel, *bias = op.inputs
            weights, after = graph.values(kernel), stretches[op.outputs[0]]
            outputs_first = graph.kind(op) in (Op.CONV_2D, Op.FULLY_CONNECTED)
            along = after.reshape(-1, *[1] * (weights.ndim - 1)) if outputs_first else after
            graph.set_values(kernel, weights * along / stretches[source])
        else:
            bias = [index for index in op.inputs if graph.kind(op) in (Op.ADD, Op.SUB) and graph.is_constant(index)]
        for index in bias:
            if index >= 0 and op.outputs[0] in stretches:
                graph.set_values(index, graph.values(index) * stretches[op.outputs[0]])


def _families(graph: Graph) -> tuple[ByChannel, set[int]]:
    """A number for each channel, shared by those that flow into one another; and the tensors that must stay."""
    maps = sorted({index for op in graph.ops for index in graph.maps(op)})
    starts = np.cumsum([0, *((graph.shape(index) or (1,))[-1] for index in maps)])
    channels = {index: np.arange(*starts[place : place + 2]) for place, index in enumerate(maps)}
    links, fixed = [np.zeros((2, 0), int)], {*graph.inputs.values(), *graph.outputs.values()}
    for op in graph.ops:
        if not _absorbs(graph, op):
            carried = list(_carried(graph, op))
            for sources in carried:
                links.append(np.array([np.concatenate([channels[each] for each in sources]), channels[op.outputs[0]]]))
            fixed |= {*op.inputs, *op.outputs} - {index for sources in carried for index in (*sources, *op.outputs)}
    pairs = np.concatenate(links, axis=1)
    _, family = connected_components(coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (starts[-1],) * 2), False)
    return {index: family[each] for index, each in channels.items()}, fixed


def _share_of_range(extremes: np.ndarray, is_capped: bool = False) -> np.ndarray:
    """ReLU6 stays where it is, so a stretched channel must keep below its cap."""
    ends = np.abs(extremes).max(axis=1, keepdims=True)
    ends = np.maximum(ends, max(ends.max() / 2, 1e-12))  # the shorter end may grow: every swish dips equally far
    return np.minimum(_HEADROOM * (np.abs(extremes) / (_RELU6_CAP if is_capped else ends)).max(axis=0), 1)


def _is_capped(graph: Graph, op: Any) -> bool:
    return graph.kind(op) == Op.RELU6 or activation_of(op) == Activation.RELU6


def _absorbs(graph: Graph, op: Any) -> bool:
    """Whether it has a weight for each channel that it reads."""
    if not (graph.has_weights(op) or _feeds_a_gate(graph, op)) or activation_of(op) not in _SCALE_FREE:
        return False
    channels = graph.shape(op.inputs[0])[-1:]
    return channels == graph.shape(op.inputs[1])[-1:] and not graph.is_constant(op.inputs[0])


def _feeds_a_gate(graph: Graph, op: Any) -> bool:
    if graph.kind(op) != Op.MUL or not graph.is_constant(op.inputs[1]):
        return False
    return [graph.kind(each) for each in graph.readers(op.outputs[0])] == [Op.LOGISTIC]


def _carried(graph: Graph, op: Any) -> Iterator[list[int]]:
    """Each list of inputs whose channels, side by side, become the output's, with their scale."""
    kind, shape = graph.kind(op), graph.shape(op.outputs[0])
    maps = [index for index in graph.maps(op) if index in op.inputs]
    alike = [index for index in maps if shape and graph.shape(index)[-1:] == shape[-1:]]
    if activation_of(op) not in _SCALE_FREE:
        return
    if kind == Op.CONCATENATION and maps == op.inputs and not alike:
        yield maps
    elif kind in (Op.ADD, Op.SUB) and alike == maps:
        yield from ([index] for index in maps)
    elif kind == Op.MUL and alike and len(set(op.inputs)) > 1:
        gates = {each.outputs[0] for each in graph.ops if graph.kind(each) == Op.LOGISTIC}
        yield [max(alike, key=lambda index: (index not in gates, np.prod(graph.shape(index))))]
    elif alike and (kind in _KEEP_THEIR_CHANNELS or _pools_positions(graph, op)):
        yield alike


def _pools_positions(graph: Graph, op: Any) -> bool:
    rank = len(graph.shape(op.inputs[0]))
    return (
        graph.kind(op) in (Op.MEAN, Op.SUM, Op.REDUCE_MAX) and rank - 1 not in graph.values(op.inputs[1]).ravel() % rank
    )
