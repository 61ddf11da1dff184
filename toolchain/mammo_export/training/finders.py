"""How each kind of finder is trained."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mammo_export.data.store import StoredImage
from mammo_export.networks.dense import MAPS
from mammo_export.networks.framework import keras, tf
from mammo_export.training.dense import train_dense
from mammo_export.training.dense_batches import DenseSampler
from mammo_export.training.finder_batches import finder_example, outline_example
from mammo_export.training.finder_settings import FinderSettings
from mammo_export.training.loop import Batch, train
from mammo_infer.parts.dense_finder import DenseFinder
from mammo_infer.parts.outline_finder import POINTS, OutlineFinder

Shape = tuple[int, int]
Taught = Callable[[StoredImage], np.ndarray] | None


class FinderKind(NamedTuple):
    train: Callable[[keras.Model, list[StoredImage], Shape, FinderSettings, Path, Taught], None]
    example: Callable[..., tuple[np.ndarray, ...]]  # a whole canvas first
    outputs: tuple[str, ...]  # that a device reads

    def canvases(self, images: list[StoredImage], shape: Shape, rng: np.random.Generator, count: int) -> np.ndarray:
        chosen = rng.integers(len(images), size=count)
        return np.array([self.example(images[index], shape, rng=rng)[0] for index in chosen], np.float32)


def kind_of_finder(shape: dict[str, Any]) -> str:
    """From the arguments that build it."""
    return DenseFinder.kind if shape.get("dense") else OutlineFinder.kind if shape.get("outlines") else "heat-map"


def _train_heat_map(
    model: keras.Model, images: list[StoredImage], canvas: Shape, settings: FinderSettings, out: Path, _taught: Taught
) -> None:
    steps = settings.steps(len(images))
    whole_batch = max(round(settings.batch * settings.patch**2 / math.prod(canvas)), 2)

    def draw_batch(rng: np.random.Generator, step: int) -> Batch:
        patch, count = (
            (settings.patch, settings.batch) if step < (1 - settings.whole_share) * steps else (None, whole_batch)
        )
        examples = [
            finder_example(images[index], canvas, patch, rng) for index in rng.integers(len(images), size=count)
        ]
        return tuple(np.stack(arrays).astype(np.float32) for arrays in zip(*examples, strict=True))

    def loss(pixels: tf.Tensor, heat: tf.Tensor, geometry: tf.Tensor) -> tf.Tensor:
        maps = model(pixels, training=True)
        logits = maps["heat"][..., 0]
        # Quality focal loss (Li et al. 2020): cells that are already right count for little.
        focal = (heat - tf.sigmoid(logits)) ** 2 * tf.nn.sigmoid_cross_entropy_with_logits(heat, logits)
        box_error = heat**2 * tf.reduce_mean(tf.abs(maps["boxes"] - geometry), axis=-1)
        return tf.reduce_sum(focal + 0.5 * box_error) / settings.batch

    train([model], loss, draw_batch, steps, settings, out)


def _train_outlines(
    model: keras.Model, images: list[StoredImage], canvas: Shape, settings: FinderSettings, out: Path, _taught: Taught
) -> None:
    def draw_batch(rng: np.random.Generator, _step: int) -> Batch:
        examples = [
            outline_example(images[index], canvas, rng) for index in rng.integers(len(images), size=settings.batch)
        ]
        return tuple(np.array(arrays, np.float32) for arrays in zip(*examples, strict=True))

    def loss(pixels: tf.Tensor, inside: tf.Tensor) -> tf.Tensor:
        logits = tf.nn.depth_to_space(model(pixels, training=True)["heat"], POINTS)[..., 0]
        both, said, true = (
            tf.reduce_sum(each, (1, 2)) for each in (tf.sigmoid(logits) * inside, tf.sigmoid(logits), inside)
        )
        # Dice's term gives a small lesion the weight of a large one.
        dice_loss = tf.reduce_mean(1 - (2 * both + 10) / (said + true + 10))
        return dice_loss + 2 * tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(inside, logits))

    train([model], loss, draw_batch, settings.steps(len(images)), settings, out)


def _train_dense(
    model: keras.Model, images: list[StoredImage], canvas: Shape, settings: FinderSettings, out: Path, taught: Taught
) -> None:
    train_dense(model, DenseSampler(images, canvas, taught), settings, out)


def _dense_example(image: StoredImage, canvas: Shape, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    return tuple(each[0] for each in DenseSampler([image], canvas).draw(rng, 1, None))


FINDERS = {
    "heat-map": FinderKind(_train_heat_map, partial(finder_example, patch=None), ("heat", "boxes")),
    DenseFinder.kind: FinderKind(_train_dense, _dense_example, MAPS),
    OutlineFinder.kind: FinderKind(_train_outlines, outline_example, ("heat",)),
}
