"""The lowest and the highest value that each channel of each tensor takes."""

import numpy as np

from mammo_export.int8.graph import pads_a_maximum
from mammo_export.int8.simulation import Samples, Simulation
from mammo_export.networks.framework import tf
from mammo_export.workspace.errors import ExportError

# By tensor: a row of lows and a row of highs, with zero between them.
Extremes = dict[int, np.ndarray]


def measure_extremes(simulation: Simulation, samples: Samples) -> Extremes:
    """It also raises the padding of a maximum to the lowest value beside it, which an int8 range can hold."""
    graph, extremes = simulation.graph, Extremes()
    for chunk in simulation.chunks(samples):
        for index, values in simulation.run(chunk).items():
            if graph.is_float(index) and not graph.is_constant(index):
                rows = tf.reshape(values, [-1, values.shape[-1] if graph.shape(index) else 1])
                low, high = extremes.get(index, (0, 0))
                extremes[index] = np.array(
                    [np.minimum(tf.reduce_min(rows, 0), low), np.maximum(tf.reduce_max(rows, 0), high)]
                )
    for op in graph.ops:
        if pads_a_maximum(graph, op):
            extremes[op.outputs[0]] = extremes[op.inputs[0]]
            graph.set_values(op.inputs[2], np.full(graph.shape(op.inputs[2]), extremes[op.inputs[0]].min()))
    if not all(np.isfinite(each).all() for each in extremes.values()):
        raise ExportError("the float network makes values that are infinite or not numbers")
    return extremes
