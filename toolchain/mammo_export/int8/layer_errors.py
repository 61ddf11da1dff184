"""The error that each layer adds to the answer, to first order: how far it moves its output, times that one's slope."""

from collections import ChainMap, defaultdict
from typing import NamedTuple

import numpy as np

from mammo_export.int8.plan import Plan, only_moves
from mammo_export.int8.simulation import Importance, Samples, Simulation


class LayerErrors(NamedTuple):
    """Mean squares, by tensor."""

    of_rounding: dict[int, float]
    of_weights: dict[int, float]  # those of the op that makes it
    spread: float  # the variance of the answer itself, from sample to sample


def measure_layer_errors(plan: Plan, samples: Samples, importance: Importance) -> LayerErrors:
    graph, simulation, constants = plan.graph, Simulation(plan.graph), plan.stored_constants()
    of_rounding, of_weights, answers = defaultdict[int, float](float), defaultdict[int, float](float), []
    makers, count = graph.makers(), len(next(iter(samples.values())))
    for values, slopes in simulation.traces(samples, importance):
        for index in sorted(plan.int8_tensors()):
            op, exact = makers.get(index), values[index]
            if op and plan.is_int8(op) and only_moves(graph, op):
                continue
            changes = [(of_rounding, plan.steps[index].round(exact))]
            if op and constants.keys() & op.inputs:
                changes += [(of_weights, simulation.apply(op, ChainMap(constants, values, simulation.constants))[0])]
            for sums, changed in changes:
                moved = ((np.asarray(changed) - exact) * slopes[index]).reshape(len(exact), -1).sum(axis=1)
                sums[index] += float(moved @ moved) / count
        outputs = simulation.outputs(values)
        answers.append({name: np.asarray(weight * outputs[name]) for name, weight in importance(outputs).items()})
    spread = sum(np.concatenate([each[name] for each in answers]).var(axis=0).sum() for name in answers[0])
    return LayerErrors(dict(of_rounding), dict(of_weights), float(spread))


def layer_table(plan: Plan, errors: LayerErrors) -> list[dict[str, object]]:
    """The inputs and the ops in order, each with the root mean square of the error that it would add in int8."""
    graph, rounded = plan.graph, plan.int8_tensors()
    rows = [("INPUT", index, index in rounded) for index in graph.inputs.values()]
    rows += [(graph.kind_name(op), op.outputs[0], plan.is_int8(op)) for op in graph.ops]
    return [
        {
            "operator": operator,
            "shape": graph.shape(index)[1:],
            "error": (errors.of_rounding.get(index, 0) + errors.of_weights.get(index, 0)) ** 0.5,
            "int8": is_int8,
            "rounded": index in rounded,  # a float op's output is, if an int8 op reads it
        }
        for operator, index, is_int8 in rows
    ]
