"""From a float network and some samples to a plan for int8."""

import numpy as np

from mammo_export.int8.equalize import equalize
from mammo_export.int8.extremes import measure_extremes
from mammo_export.int8.graph import Graph, Op
from mammo_export.int8.plan import FIXED_STEPS, Plan, always_float, only_moves, range_groups
from mammo_export.int8.ranges import RangeCosts, Steps
from mammo_export.int8.rounding import LayerInputs
from mammo_export.int8.simulation import Importance, Samples, Simulation

_FINEST_TERM = 1 / 1000
_WINDOWS = 12_000  # from which the covariance of a layer's inputs is estimated


def calibrated_plan(graph: Graph, samples: Samples, importance: Importance) -> Plan:
    graph = graph.copy()
    extremes = measure_extremes(Simulation(graph), samples)
    extremes = equalize(graph, extremes)
    in_float, makers = always_float(graph), graph.makers()
    costs: dict[int, RangeCosts] = {}
    for group in (groups := range_groups(graph, in_float)):
        ends = np.concatenate([extremes[index] for index in group], axis=1)
        costs |= dict.fromkeys(group, RangeCosts(float(ends.min()), float(ends.max())))
    sources = [
        index
        for index in costs
        if index not in makers or makers[index].outputs[0] in in_float or not only_moves(graph, makers[index])
    ]
    layers = [LayerInputs(graph, op) for op in graph.ops if graph.has_weights(op)]

    rng, count = np.random.default_rng(0), len(next(iter(samples.values())))
    for values, slopes in Simulation(graph).traces(samples, importance):
        for index in sources:
            costs[index].add(values[index], slopes[index])
        for layer in layers:
            source = values[layer.op.inputs[0]]
            layer.add(source, -(-_WINDOWS * len(source) // count), rng)

    steps = {index: each.best() for index, each in costs.items()}
    for op in graph.ops:
        if fixed := FIXED_STEPS.get(graph.kind(op)):
            group = next(each for each in groups if op.outputs[0] in each)
            if len(group.intersection(sources)) == 1:  # it shares its range with no other layer
                steps |= dict.fromkeys(group, fixed)
            else:
                in_float.add(op.outputs[0])
    _widen_faint_terms(graph, steps, groups)
    return Plan(graph, {layer.op.outputs[0]: layer.rounded() for layer in layers}, steps, in_float)


def _widen_faint_terms(graph: Graph, steps: dict[int, Steps], groups: list[set[int]]) -> None:
    """XNNPACK refuses a sum with a term of far finer steps than its own. If only the sum reads it, they are wasted."""
    for op in reversed(graph.ops):
        for index in graph.maps(op)[:-1] if graph.kind(op) in (Op.ADD, Op.SUB) else ():
            least, group = _FINEST_TERM * steps[op.outputs[0]].scale, next(each for each in groups if index in each)
            if steps[index].scale < least and all(len(graph.readers(each)) == 1 for each in group):
                steps |= dict.fromkeys(group, steps[index]._replace(scale=float(np.float32(least))))
