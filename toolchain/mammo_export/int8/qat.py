"""Quantization-aware training: with its values rounded as in int8, a network learns to answer as its float self does.

It trains each channel's bias and gain. Training the kernels themselves would undo their careful rounding.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from mammo_export.int8.job import Job
from mammo_export.int8.plan import Plan
from mammo_export.int8.simulation import Simulation, Values, squared_error
from mammo_export.networks.framework import keras, tf
from mammo_export.training.loop import TrainingSettings, train

_BIAS_UNIT = 64  # steps of the layer's output, so that one learning rate suits every layer


class _Adjustments(keras.Model):
    def __init__(self, plan: Plan, frozen: float) -> None:
        super().__init__()
        layers = [op for op in plan.graph.ops if op.outputs[0] in plan.weights and plan.is_int8(op)]
        self.by_layer = {
            str(op.outputs[0]): self.add_weight(
                f"t{op.outputs[0]}", [2 * plan.graph.shape(op.outputs[0])[-1]], initializer="zeros"
            )
            for op in layers[round(frozen * len(layers)) :]
        }

    def applied_to(self, plan: Plan, convert: Callable[[tf.Tensor], tf.Tensor] = tf.identity) -> Plan:
        weights = dict(plan.weights)
        for name, variable in self.by_layer.items():
            (gain, shift), rounded = tf.split(variable, 2), plan.weights[int(name)]
            bias = rounded.bias + _BIAS_UNIT * plan.steps[int(name)].scale * shift
            weights[int(name)] = rounded._replace(scales=convert(rounded.scales * tf.exp(gain)), bias=convert(bias))
        return replace(plan, weights=weights)


def distilled(plan: Plan, job: Job, settings: TrainingSettings, frozen: float, out: Path | None) -> Plan:
    adjustments, teacher, student = _Adjustments(plan, frozen), Simulation(job.exact), Simulation(plan.graph)
    if not adjustments.by_layer:
        return plan
    rounded = plan.int8_tensors()

    def loss(*batch: tf.Tensor) -> tf.Tensor:
        inputs: Values = dict(zip(job.exact.inputs, batch, strict=True))
        got = student.run(
            inputs,
            lambda index, values: plan.steps[index].round(values) if index in rounded else values,
            adjustments.applied_to(plan).stored_constants(),
        )
        return squared_error(teacher.outputs(teacher.run(inputs)), student.outputs(got), job.importance)

    def draw_batch(rng: np.random.Generator, _step: int) -> tuple[np.ndarray, ...]:
        samples = job.draw(rng, settings.batch)
        return tuple(samples[name] for name in job.exact.inputs)

    train([adjustments], loss, draw_batch, settings.steps(job.epoch), settings, out)
    return adjustments.applied_to(plan, np.asarray)
