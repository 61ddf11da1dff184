"""Run a float TFLite network in TensorFlow, to see every value in it, and how much each matters to the answer."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from mammo_export.int8.graph import Graph
from mammo_export.int8.operators import OPERATORS, Call, activate
from mammo_export.networks.framework import tf

# A network's inputs or outputs by name, with a row for each sample.
Samples = dict[str, np.ndarray]
Values = dict[Any, Any]
# From the float outputs to what an error in each of their values counts for. Any that it leaves out count for nothing.
Importance = Callable[[dict[str, tf.Tensor]], Mapping[str, Any]]
_VALUES_AT_ONCE = 30_000_000


class Trace(NamedTuple):
    """Of some samples. Times a small change in a tensor, its slope sums to the change in that sample's answer."""

    values: dict[int, np.ndarray]
    slopes: dict[int, np.ndarray]


class Simulation:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        constants = {index for op in graph.ops for index in op.inputs if index >= 0 and graph.is_constant(index)}
        stored = {index: graph.values(index)[None] for index in constants}
        self.constants: Values = {
            index: tf.constant(values) if graph.is_float(index) else values for index, values in stored.items()
        }
        self.size = sum(int(np.prod(graph.shape(index))) for op in graph.ops for index in op.outputs)

    def apply(self, op: Any, values: Mapping[int, Any]) -> list[tf.Tensor]:
        call = Call(op.builtinOptions, self.graph.shape(op.outputs[0]))
        made = OPERATORS[self.graph.kind(op)](call, *(values[index] for index in op.inputs if index >= 0))
        return [activate(each, op.builtinOptions) for each in tf.nest.flatten(made)]

    def run(
        self,
        inputs: Mapping[str, Any],
        alter: Callable[[int, tf.Tensor], tf.Tensor] = lambda _index, values: values,
        constants: Values | None = None,
    ) -> Values:
        """Every tensor. `alter` may change each as it is made."""
        values = self.constants | (constants or {})
        for name, index in self.graph.inputs.items():
            values[index] = alter(index, tf.reshape(tf.cast(inputs[name], tf.float32), [-1, *self.graph.shape(index)]))
        for op in self.graph.ops:
            for index, made in zip(op.outputs, self.apply(op, values), strict=True):
                values[index] = alter(index, made)
        return values

    def outputs(self, values: Values) -> dict[str, tf.Tensor]:
        return {name: values[index][:, 0] for name, index in self.graph.outputs.items()}

    def chunks(self, samples: Samples) -> Iterator[Samples]:
        count, step = len(next(iter(samples.values()))), max(_VALUES_AT_ONCE // self.size, 1)
        for start in range(0, count, step):
            yield {name: values[start : start + step] for name, values in samples.items()}

    def traces(self, samples: Samples, importance: Importance) -> Iterator[Trace]:
        """Where an answer has many values, each gets a random sign, so that their squared errors add up."""
        rng = np.random.default_rng(0)
        for chunk in self.chunks(samples):
            with tf.GradientTape() as tape:
                tape.watch(inputs := {name: tf.constant(values, tf.float32) for name, values in chunk.items()})
                values = self.run(inputs)
                outputs = self.outputs(values)
                answer = sum(
                    tf.reduce_sum(outputs[name] * tf.stop_gradient(weight * _signs(outputs[name].shape, rng)))
                    for name, weight in importance(outputs).items()
                )
            maps = {index: values[index] for index in values.keys() - self.constants if self.graph.is_float(index)}
            slopes = tape.gradient(answer, maps, unconnected_gradients="zero")
            yield Trace(
                *({index: np.asarray(tf.convert_to_tensor(each[index])) for index in maps} for each in (maps, slopes))
            )


def squared_error(wanted: Values, got: Values, importance: Importance) -> tf.Tensor:
    """Summed over each sample's answer, and averaged over the samples."""
    errors = [weight * (got[name] - wanted[name]) for name, weight in importance(wanted).items()]
    return sum(tf.reduce_sum(each**2) / each.shape[0] for each in errors)


def _signs(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    return rng.choice(np.array([-1, 1], np.float32), shape)
