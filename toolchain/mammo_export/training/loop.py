"""The one training loop: on every device, resumable from its last checkpoint to the very same result."""

import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from mammo_export.networks.framework import keras, layers, tf
from mammo_export.training.schedule import Validation, after_plateaus
from mammo_export.workspace.contents import CHECKPOINTS, CURVE_FILE
from mammo_export.workspace.errors import ExportError
from mammo_export.workspace.files import read_json, write_json
from mammo_export.workspace.progress import progress
from mammo_export.workspace.settings import Added, StageSettings

CHECKPOINT_SECONDS = 60
_CURVE_POINTS = 20
_DROPOUT_KEY = "dice"  # under which stored checkpoints hold the state of each dropout layer

Batch = tuple[np.ndarray, ...]
Method = Literal["adam", "rmsprop", "sgd"]


class TrainingSettings(StageSettings):
    epochs: float = Field(default=20, gt=0)
    """Passes over the training examples. It may be a fraction."""
    batch: int = Field(default=32, ge=2)
    """Examples in each step."""
    learning_rate: float = Field(default=5e-4, gt=0)
    """The highest rate. It warms up to that, and then follows a cosine down."""
    weight_decay: float = Field(default=0.05, ge=0)
    """Decoupled weight decay, on kernels only."""
    method: Added[Method] = "adam"
    """How the weights follow their gradients."""

    def steps(self, examples: float) -> int:
        return math.ceil(self.epochs * examples / self.batch)


def train(
    models: list[keras.Model],
    loss: Callable[..., tf.Tensor],
    draw_batch: Callable[[np.random.Generator, int], Batch],
    steps: int,
    settings: TrainingSettings,
    out: Path | None,
    rates: list[float] | None = None,
    validation: Validation | None = None,
    momentum: float = 0.9,
) -> None:
    """Minimize `loss(*batch)`. With a folder, show progress and keep a checkpoint and the learning curve there.

    `rates` gives each model its own learning rate. A `loss` that returns a list gives each model its own loss.
    With a validation's `patience`, the models end with the weights of their best epoch.
    """
    patience = validation and validation.patience
    every = max(steps // _CURVE_POINTS, 1)
    if validation:
        every = validation.epoch if patience else max(every, validation.epoch)
    groups = [
        (model.trainable_variables, rate)
        for model, rate in zip(models, rates or [settings.learning_rate], strict=True)
        if model.trainable_variables
    ]
    optimizers = [
        _optimizer(variables, rate if patience else _cosine(rate, steps), settings, momentum)
        for variables, rate in groups
    ]
    update = _updater(loss, [variables for variables, _ in groups], optimizers)

    def batch_at(step: int) -> Batch:
        # Seeded by step, so that a resumed run sees the batches that it would have seen.
        return draw_batch(np.random.default_rng([settings.seed, step]), step)

    weights = [weight for model in models for weight in model.weights]
    best = [tf.Variable(weight.numpy(), trainable=False) for weight in weights if patience]
    checkpoints = _restored(models, optimizers, best, out) if out else None
    first, saved_at, recent = int(optimizers[0].iterations.numpy()), time.monotonic(), []
    earlier = read_json(out / CURVE_FILE) if out and (out / CURVE_FILE).exists() else []
    curve = [point for point in earlier if point["step"] <= first]
    bar = progress(range(first, steps), "training", initial=first, total=steps, disable=out is None)
    with ThreadPoolExecutor(1) as loader:
        upcoming = loader.submit(batch_at, first)
        for step in bar:
            if patience and step % every == 0:
                if not (share := after_plateaus([point["validation"] for point in curve], patience)):
                    break
                for optimizer, (_, rate) in zip(optimizers, groups, strict=True):
                    optimizer.learning_rate.assign(share * rate)
            batch, upcoming = upcoming.result(), loader.submit(batch_at, step + 1)
            recent.append(_finite(float(update(batch)), step))
            if (step + 1) % every == 0 or step + 1 == steps:
                checked = {"validation": _finite(validation.loss(), step)} if validation else {}
                if patience and all(checked["validation"] < point["validation"] for point in curve):
                    _copy(weights, best)
                curve.append({"step": step + 1, "training": float(np.mean(recent)), **checked})
                bar.set_postfix(loss=f"{np.mean(recent):.3f}", refresh=False)
                recent = []
                if out:
                    write_json(out / CURVE_FILE, curve)
            if checkpoints and time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                checkpoints.save()
                saved_at = time.monotonic()
    if checkpoints:  # the stage may yet fail, and must not have to train again
        checkpoints.save()
    if patience:
        _copy(best, weights)


def _copy(sources: list[tf.Variable], targets: list[tf.Variable]) -> None:
    for source, target in zip(sources, targets, strict=True):
        target.assign(source.numpy())


def _finite(loss: float, step: int) -> float:
    if not math.isfinite(loss):
        raise ExportError(f"training diverged at step {step}; lower the stage's learning_rate")
    return loss


def _updater(
    loss: Callable[..., tf.Tensor], variables: list[list[tf.Variable]], optimizers: list[keras.optimizers.Optimizer]
) -> Callable[[Batch], tf.Tensor]:
    """One step, with the batch dealt out to the devices."""
    strategy = tf.distribute.get_strategy()
    devices = strategy.num_replicas_in_sync

    def on_one_device(*batch: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape(persistent=True) as tape:
            values = [each / devices for each in tf.nest.flatten(loss(*batch))]  # the optimizer sums over devices
        by_group = tape.gradient(values[0], variables) if len(values) == 1 else [*map(tape.gradient, values, variables)]
        for optimizer, gradients, group in zip(optimizers, by_group, variables, strict=True):
            # Summing over devices leaves the graph in a global registry, so a long search would fill the memory.
            optimizer.apply_gradients(zip(gradients, group, strict=True), skip_gradients_aggregation=devices == 1)
        return values[0]

    @tf.function
    def on_all(shares: Any) -> tf.Tensor:
        return strategy.reduce("SUM", strategy.run(on_one_device, shares), axis=None)

    def update(batch: Batch) -> tf.Tensor:
        if devices == 1:
            return on_all(batch)
        # Equal shares of at least two rows, for BatchNorm, with rows repeated to fill them.
        rows = np.resize(np.arange(len(batch[0])), (devices, max(math.ceil(len(batch[0]) / devices), 2)))
        return on_all(
            strategy.experimental_distribute_values_from_function(
                lambda device: tuple(tf.constant(array[rows[device.replica_id_in_sync_group]]) for array in batch)
            )
        )

    return update


def _restored(
    models: list[keras.Model], optimizers: list[keras.optimizers.Optimizer], best: list[tf.Variable], out: Path
) -> tf.train.CheckpointManager:
    dropouts = [layer for model in models for layer in model.layers if isinstance(layer, layers.Dropout)]
    state = tf.train.Checkpoint(
        weights=[weight for model in models for weight in model.weights],
        optimizers=optimizers,
        best=best,
        **{_DROPOUT_KEY: [layer._random_generator._generator for layer in dropouts]},  # Keras leaves these out
    )
    checkpoints = tf.train.CheckpointManager(state, out / CHECKPOINTS, max_to_keep=1)
    checkpoints.restore_or_initialize()
    return checkpoints


def _cosine(rate: float, steps: int) -> keras.optimizers.schedules.CosineDecay:
    warm_up = max(steps // 20, 1)
    return keras.optimizers.schedules.CosineDecay(
        rate / 100, max(steps - warm_up, 1), warmup_target=rate, warmup_steps=warm_up
    )


def _optimizer(
    variables: list[tf.Variable], rate: Any, settings: TrainingSettings, momentum: float
) -> keras.optimizers.Optimizer:
    build = {
        "adam": partial(keras.optimizers.AdamW, beta_1=momentum),
        "rmsprop": keras.optimizers.RMSprop,
        "sgd": partial(keras.optimizers.SGD, momentum=momentum),
    }[settings.method]
    optimizer = build(rate, weight_decay=settings.weight_decay, global_clipnorm=5.0, jit_compile=False)
    optimizer.exclude_from_weight_decay([variable for variable in variables if len(variable.shape) < 2])
    optimizer.build(variables)
    return optimizer
