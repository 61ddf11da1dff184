"""The one training loop: AdamW, warm-up and cosine decay, resumable from its last checkpoint."""

import math
import shutil
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from pydantic import Field

from mammo_export.errors import ExportError
from mammo_export.networks.framework import keras, tf
from mammo_export.stage import StageSettings, progress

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
) -> None:
    """Minimize `loss(*batch)`. With a folder, show progress and keep a checkpoint there until the end."""
    variables = [variable for model in models for variable in model.trainable_variables]
    warm_up = max(steps // 20, 1)
    rate = keras.optimizers.schedules.CosineDecay(
        settings.learning_rate / 100,
        max(steps - warm_up, 1),
        warmup_target=settings.learning_rate,
        warmup_steps=warm_up,
    )
    optimizer = keras.optimizers.AdamW(rate, settings.weight_decay, global_clipnorm=5.0, jit_compile=False)
    optimizer.exclude_from_weight_decay([variable for variable in variables if variable.shape.rank < 2])
    optimizer.build(variables)

    @tf.function
    def update(*batch: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            value = loss(*batch)
        optimizer.apply_gradients(zip(tape.gradient(value, variables), variables, strict=True))
        return value

    def batch_at(step: int) -> Batch:
        # Seeded by step, so that a resumed run sees the batches that it would have seen.
        return draw_batch(np.random.default_rng([settings.seed, step]), step)

    checkpoints = None
    if out:
        state = tf.train.Checkpoint(
            weights=[weight for model in models for weight in model.weights], optimizer=optimizer
        )
        checkpoints = tf.train.CheckpointManager(state, out / "checkpoints", max_to_keep=1)
        checkpoints.restore_or_initialize()
    first, saved_at, recent = int(optimizer.iterations), time.monotonic(), None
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
    if out:
        shutil.rmtree(out / "checkpoints", ignore_errors=True)
