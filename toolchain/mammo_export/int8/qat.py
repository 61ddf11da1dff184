"""Quantization-aware training: with its values rounded as in int8, a network learns to answer as its float self does.

It trains each channel's bias and gain. Training the kernels themselves would undo their careful rounding.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from mammo_export.int8.job import Job
from mammo_export.int8.plan import Plan
from mammo_export.int8.simulation import Simulation, squared_error
from mammo_export.networks.framework import keras, tf
from mammo_export.training.loop import TrainingSettings, train
from mammo_infer.engines.litert import Engine
from mammo_infer.engines.quiet import stderr_to

_BIAS_UNIT = 64  # steps of the layer's output, so that one learning rate suits every layer


class _Adjustments(keras.Model):
    """All in one variable, since TensorFlow takes long to trace an optimizer over many."""

    def __init__(self, plan: Plan, layers: list[int]) -> None:
        super().__init__()
        self._widths = tuple((index, len(plan.weights[index].bias)) for index in layers)
        self._values = self.add_weight("values", [2 * sum(width for _, width in self._widths)], initializer="zeros")

    def applied_to(self, plan: Plan, convert: Callable[[tf.Tensor], tf.Tensor] = lambda values: values) -> Plan:
        weights, (layers, widths) = dict(plan.weights), zip(*self._widths, strict=True)
        gains, shifts = tf.split(self._values, 2)
        for index, gain, shift in zip(layers, tf.split(tf.exp(gains), widths), tf.split(shifts, widths), strict=True):
            scales, bias = (
                weights[index].scales * gain,
                weights[index].bias + _BIAS_UNIT * plan.steps[index].scale * shift,
            )
            weights[index] = weights[index]._replace(scales=convert(scales), bias=convert(bias))
        return replace(plan, weights=weights)


def distilled(plan: Plan, job: Job, settings: TrainingSettings, frozen: float, out: Path | None) -> Plan:
    layers = [index for index in plan.weights if index not in plan.in_float]
    if not (layers := layers[round(frozen * len(layers)) :]):
        return plan
    adjustments, student, rounded = _Adjustments(plan, layers), Simulation(plan.graph), plan.int8_tensors()
    inputs, outputs = list(job.exact.inputs), list(job.exact.outputs)

    def loss(*batch: tf.Tensor) -> tf.Tensor:
        got = student.run(
            dict(zip(inputs, batch, strict=False)),
            lambda index, values: plan.steps[index].round(values) if index in rounded else values,
            adjustments.applied_to(plan).stored_constants(),
        )
        return squared_error(
            dict(zip(outputs, batch[len(inputs) :], strict=True)), student.outputs(got), job.importance
        )

    def draw_batch(rng: np.random.Generator, _step: int) -> tuple[np.ndarray, ...]:
        wanted = teacher(**(samples := job.draw(rng, settings.batch)))
        return *(samples[name] for name in inputs), *(wanted[name] for name in outputs)

    with stderr_to():
        teacher = Engine(job.exact.to_bytes(), 1)
    train([adjustments], loss, draw_batch, settings.steps(job.epoch), settings, out)
    return adjustments.applied_to(plan, np.asarray)
