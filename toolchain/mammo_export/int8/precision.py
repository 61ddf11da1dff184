"""Keep in float the few layers that would add most of the error, for little of the work."""

import math
from dataclasses import replace
from typing import Any

from mammo_export.int8.graph import Graph
from mammo_export.int8.layer_errors import LayerErrors
from mammo_export.int8.plan import Plan, only_moves
from mammo_export.networks.costs import WORK_OF_A_VALUE

# A change must remove this many times as large a share of the squared error as it takes of the work.
_MIN_RETURN = 2
# Unless the error is over this share of the answer's own spread, when any change is worth making.
TOLERABLE = 0.05


def with_worst_layers_in_float(plan: Plan, errors: LayerErrors, share: float, tolerable: float = TOLERABLE) -> Plan:
    """`share` is the most of the network's work that may move to float."""
    graph = plan.graph
    costs = {op.outputs[0]: _cost(graph, op) for op in graph.ops}
    whole = sum(costs.values())
    # A tensor is spared its rounding only when every op that touches it is in float.
    spared_by: list[tuple[set[int], float]] = [
        (_ops_around(plan, index), error) for index, error in errors.of_rounding.items()
    ]
    spared_by += [({index}, error) for index, error in errors.of_weights.items() if not plan.packs(index)]
    floor, chosen = sum(error for index, error in errors.of_weights.items() if plan.packs(index)), set[int]()

    def cost_of(ops: set[int]) -> float:
        return sum(costs[each] for each in ops) / whole

    def worth(ops: set[int]) -> float:
        return sum(error for needed, error in spared_by if needed <= ops) / cost_of(ops)

    while affordable := [ops for ops, _ in spared_by if cost_of(ops | chosen) <= share]:
        best = max(affordable, key=worth)
        left = floor + sum(error for _, error in spared_by)
        if worth(best) <= _MIN_RETURN * left and left <= tolerable**2 * errors.spread:
            break
        chosen |= best
        spared_by = [(ops - best, error) for ops, error in spared_by if ops - best]
    return replace(plan, in_float=plan.in_float | chosen)


def _cost(graph: Graph, op: Any) -> int:
    return graph.work(op) + WORK_OF_A_VALUE * math.prod(graph.shape(op.outputs[0]))


def _ops_around(plan: Plan, tensor: int) -> set[int]:
    """The int8 ops that make it or read it, wherever it is moved to on the way."""
    tensors, ops = {tensor}, set()
    for op in filter(plan.is_int8, plan.graph.ops):
        if tensors.intersection(plan.graph.maps(op)):
            ops.add(op.outputs[0])
            tensors |= set(op.outputs if only_moves(plan.graph, op) else ())
    return ops
