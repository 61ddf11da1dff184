"""Which of a network's ops run in int8, with which weights and ranges."""

from dataclasses import dataclass
from typing import Any

from scipy.cluster.hierarchy import DisjointSet

from mammo_export.int8.graph import WEIGHTED, Graph, Op
from mammo_export.int8.ranges import Steps
from mammo_export.int8.rounding import Rounded
from mammo_export.int8.simulation import Values
from mammo_export.networks.costs import MAX_FLOAT_WEIGHTS
from mammo_export.networks.framework import tf

# TFLite's int8 rules. These ops only move or pick values, so their inputs and outputs share one range.
_SHARE_A_RANGE = {
    *(Op.RESHAPE, Op.SQUEEZE, Op.EXPAND_DIMS, Op.TRANSPOSE, Op.PAD, Op.PADV2, Op.CONCATENATION, Op.SLICE),
    *(Op.STRIDED_SLICE, Op.SPLIT, Op.MAX_POOL_2D, Op.AVERAGE_POOL_2D, Op.RESIZE_BILINEAR),
}
_RESCALE = {Op.ADD, Op.SUB, Op.MUL, Op.MEAN, Op.RELU, Op.RELU6, Op.RELU_0_TO_1, Op.LEAKY_RELU, Op.HARD_SWISH}
FIXED_STEPS = {Op.LOGISTIC: Steps(1 / 256, -128), Op.TANH: Steps(1 / 128, 0)}


@dataclass
class Plan:
    graph: Graph  # in float
    weights: dict[int, Rounded]  # by the layer's output
    steps: dict[int, Steps]
    in_float: set[int]  # the outputs of each op that stays float

    def is_int8(self, op: Any) -> bool:
        return op.outputs[0] not in self.in_float

    def packs(self, layer: int) -> bool:
        """Whether its weights are stored in int8 even if it runs in float. The engine widens them as it loads."""
        return layer in self.weights and self.weights[layer].steps.size > MAX_FLOAT_WEIGHTS

    def stored_constants(self) -> Values:
        """Those that rounding changes, as a simulation takes them."""
        graph, constants = self.graph, Values()
        for op in graph.ops:
            if (rounded := self.weights.get(op.outputs[0])) and (self.is_int8(op) or self.packs(op.outputs[0])):
                constants |= {op.inputs[1]: rounded.kernel, op.inputs[2]: rounded.bias}
            elif self.is_int8(op) and not only_moves(graph, op):
                for index in filter(graph.is_constant, filter(graph.is_float, op.inputs)):
                    constants[index] = Steps.holding(graph.values(index)).round(graph.values(index))
        return {index: tf.convert_to_tensor(values)[None] for index, values in constants.items()}

    def int8_tensors(self) -> set[int]:
        return {index for op in self.graph.ops if self.is_int8(op) for index in self.graph.maps(op)}


def only_moves(graph: Graph, op: Any) -> bool:
    return graph.kind(op) in _SHARE_A_RANGE


def always_float(graph: Graph) -> set[int]:
    """Each output's last layer with all that follows it, so that none is clipped; and ops with no fast int8 form.

    What follows such an op stays float up to the next layer with weights, as the rest of a LayerNorm has to.
    """
    makers, last, waiting = graph.makers(), set(), list(graph.outputs.values())
    while waiting:
        if (op := makers.get(waiting.pop())) and op.outputs[0] not in last:
            last.add(op.outputs[0])
            waiting += [] if graph.kind(op) in (*WEIGHTED, Op.MEAN) else op.inputs
    others: set[int] = set()
    for op in graph.ops:
        if last.intersection(op.inputs):
            last.update(op.outputs)
        if not _has_int8_form(graph, op) or (others.intersection(op.inputs) and not graph.has_weights(op)):
            others.update(op.outputs)
    return last | others


def _has_int8_form(graph: Graph, op: Any) -> bool:
    kind = graph.kind(op)
    if kind == Op.CONCATENATION and any(map(graph.is_constant, op.inputs)):
        return False
    return graph.has_weights(op) or kind in (*_SHARE_A_RANGE, *_RESCALE, *FIXED_STEPS)


def range_groups(graph: Graph, in_float: set[int]) -> list[set[int]]:
    groups = DisjointSet(index for op in graph.ops for index in graph.maps(op))
    for op in graph.ops:
        if only_moves(graph, op) and op.outputs[0] not in in_float:
            for index in graph.maps(op):
                groups.merge(index, op.outputs[0])
    return list(groups.subsets())
