"""The one training loop: AdamW, warm-up and cosine decay, resumable from its last checkpoint."""

import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from pydantic import Field

from mammo_export.errors import ExportError
from mammo_export.networks.framework import keras, tf
from mammo_export.stage import CHECKPOINTS, StageSettings, progress

CHECKPOINT_SECONDS = 60

Batch = tuple[np.ndarray, ...]


class TrainingSettings(StageSettings):
    epochs: float = Field(20, gt=0)
    batch: int = Field(32, ge=2)
    learning_rate: float = Field(5e-4, gt=0)
    weight_decay: float = Field(0.05, ge=0)

    def steps(self, examples: int) -> int:
        return math.ceil(self.epochs * examples / self.batch)


def train(
    models: list[keras.Model],
    loss: Callable[..., tf.Tensor],
    draw_batch: Callable[[np.random.Generator, int], Batch],
    steps: int,
    settings: TrainingSettings,
    out: Path | None,
    rates: list[float] | None = None,
) -> None:
    """Minimize `loss(*batch)`. With a folder, show progress and keep a checkpoint there.

    `rates` gives each model its own learning rate.
    """
    variables = [model.trainable_variables for model in models]
    optimizers = [
        _optimizer(group, rate, steps, settings.weight_decay)
        for group, rate in zip(variables, rates or [settings.learning_rate], strict=True)
    ]

    @tf.function
    def update(*batch: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            value = loss(*batch)
        for optimizer, gradients, group in zip(optimizers, tape.gradient(value, variables), variables, strict=True):
            optimizer.apply_gradients(zip(gradients, group, strict=True))
        return value

    def batch_at(step: int) -> Batch:
        # Seeded by step, so that a resumed run sees the batches that it would have seen.
        return draw_batch(np.random.default_rng([settings.seed, step]), step)

    checkpoints = None
    if out:
        state = tf.train.Checkpoint(
            weights=[weight for model in models for weight in model.weights], optimizers=optimizers
        )
        checkpoints = tf.train.CheckpointManager(state, out / CHECKPOINTS, max_to_keep=1)
        checkpoints.restore_or_initialize()
    first, saved_at, recent = int(optimizers[0].iterations), time.monotonic(), None
    bar = progress(range(first, steps), "training", initial=first, total=steps, disable=out is None)
    with ThreadPoolExecutor(1) as loader:
        upcoming = loader.submit(batch_at, first)
        for step in bar:
            batch, upcoming = upcoming.result(), loader.submit(batch_at, step + 1)
            value = float(update(*batch))
            if not math.isfinite(value):
                raise ExportError(f"training diverged at step {step}; lower the stage's learning_rate")
            recent = value if recent is None else 0.98 * recent + 0.02 * value
            bar.set_postfix(loss=f"{recent:.3f}", refresh=False)
            if checkpoints and time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                checkpoints.save()
                saved_at = time.monotonic()
    if checkpoints:  # the stage may yet fail, and must not have to train again
        checkpoints.save()


def _optimizer(variables: list[tf.Variable], rate: float, steps: int, weight_decay: float) -> keras.optimizers.AdamW:
    warm_up = max(steps // 20, 1)
    schedule = keras.optimizers.schedules.CosineDecay(
        rate / 100, max(steps - warm_up, 1), warmup_target=rate, warmup_steps=warm_up
    )
    optimizer = keras.optimizers.AdamW(schedule, weight_decay, global_clipnorm=5.0, jit_compile=False)
    optimizer.exclude_from_weight_decay([variable for variable in variables if variable.shape.rank < 2])
    optimizer.build(variables)
    return optimizer
