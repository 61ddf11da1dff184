"""Train a dense finder: on patches, where masses are common, then on whole breasts, and last for steadiness."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

from mammo_export.networks.framework import keras, tf
from mammo_export.networks.settled import settled
from mammo_export.training.dense_batches import DenseExample, DenseSampler
from mammo_export.training.dense_loss import DenseLoss, inconsistency
from mammo_export.training.finder_settings import FinderSettings
from mammo_export.training.loop import Batch, train
from mammo_export.workspace.contents import CHECKPOINTS

_FROZEN_BEFORE = "blocks.2.1"
_STEADYING_RATE = 0.25  # of the learning rate


def train_dense(model: keras.Model, sampler: DenseSampler, settings: FinderSettings, out: Path) -> None:
    steps, from_nothing = settings.steps(sampler.epoch), not settings.pretrained
    settling = 0 if from_nothing else math.ceil(settings.settling * steps)
    canvases = max(round(settings.batch * settings.patch**2 / math.prod(sampler.shape)), 2)
    of_examples = DenseLoss(settings.side_tasks, settings.soft_share * sampler.is_taught, settings.image_weight)

    def draw_from(first: int) -> Callable[[np.random.Generator, int], Batch]:
        def draw(_rng: np.random.Generator, step: int) -> Batch:
            step += first
            rng = np.random.default_rng([settings.seed, step])
            if step < (1 - settings.whole_share) * steps:
                return tuple(sampler.draw(rng, settings.batch, settings.patch))
            return tuple(sampler.draw(rng, canvases, None, twice=step >= steps))

        return draw

    def run(network: keras.Model, first: int, last: int, folder: Path, rate: float = 1) -> None:
        def loss(*arrays: tf.Tensor) -> tf.Tensor:
            batch = DenseExample(*arrays)
            copies = [network(each[..., None], training=True) for each in tf.unstack(batch.pixels, axis=-1)]
            whole = batch.pixels.shape[1:3] == sampler.shape
            total = sum(of_examples(maps, batch, whole) for maps in copies) / len(copies)
            if len(copies) > 1:
                total += settings.steadiness * inconsistency(copies[0], copies[1], batch.tissue)
            return total / settings.batch

        if last > first:
            folder.mkdir(parents=True, exist_ok=True)
            train([network], loss, draw_from(first), last - first, settings, folder, [rate * settings.learning_rate])

    run(model, 0, settling, out / CHECKPOINTS / "settling")
    network = model if from_nothing else settled(model, _FROZEN_BEFORE)
    run(network, settling, steps, out)
    run(network, steps, math.ceil((1 + settings.steadying) * steps), out / CHECKPOINTS / "steadying", _STEADYING_RATE)
    model.trainable = True  # or its weights would be listed, and so stored, in another order
