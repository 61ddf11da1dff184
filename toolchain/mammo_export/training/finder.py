"""Train the finder: on patches, where masses are common, and last on whole breasts, as it will be used."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from mammo_export.data.split import HELD_OUT, TrainingRole
from mammo_export.data.store import StoredImage, load_images, load_mammograms
from mammo_export.data.views import calibration_images
from mammo_export.errors import DataError
from mammo_export.files import read_json, write_json
from mammo_export.networks.devices import training_devices
from mammo_export.networks.finder import build_finder
from mammo_export.networks.framework import keras, start_afresh, tf
from mammo_export.networks.weights import load_weights, save_weights
from mammo_export.stage import FloatFinder, Views
from mammo_export.training.finder_batches import finder_example, outline_example
from mammo_export.training.loop import Batch, TrainingSettings, train
from mammo_infer.finder import STRIDE
from mammo_infer.outline_finder import POINTS


class Settings(TrainingSettings):
    patients: list[TrainingRole] = Field(["fit", "validation"], min_length=1)
    pretrained: bool = True
    height: int = Field(512, gt=0, multiple_of=STRIDE)
    width: int = Field(352, gt=0, multiple_of=STRIDE)
    patch: int = Field(192, gt=0, multiple_of=STRIDE)
    whole_share: float = Field(0.25, ge=0, le=1)


def run(settings: Settings, out: Path, views: Views, start: FloatFinder | None = None) -> None:
    images = load_mammograms(views, settings.patients)
    if not any(image.lesions for image in images):
        raise DataError("the finder needs whole mammograms with boxes; for crops alone, use the 'lesion' recipe")
    if load_images(views, [HELD_OUT]):  # with folds, the last finder trains on everyone
        calibration_images(views)
    shape = read_json(start / "network.json") if start else {"height": settings.height, "width": settings.width}
    canvas, outlines = (shape["height"], shape["width"]), images[0].is_scan
    start_afresh(settings.seed)
    with training_devices():
        model = build_finder(settings.pretrained and not start, outlines=outlines)
        if start:
            load_weights(model, start / "finder.npz")
        (_train_outlines if outlines else _train)(model, images, canvas, settings, out)
    save_finder(model, shape | ({"outlines": True} if outlines else {}), out)


def _train(
    model: keras.Model, images: list[StoredImage], canvas: tuple[int, int], settings: Settings, out: Path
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
    model: keras.Model, images: list[StoredImage], canvas: tuple[int, int], settings: Settings, out: Path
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
        dice = tf.reduce_mean(1 - (2 * both + 10) / (said + true + 10))
        return dice + 2 * tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(inside, logits))

    train([model], loss, draw_batch, settings.steps(len(images)), settings, out)


def save_finder(model: keras.Model, canvas: dict[str, Any], folder: Path) -> None:
    save_weights(model, folder / "finder.npz")
    write_json(folder / "network.json", canvas)


def load_finder(folder: Path) -> keras.Model:
    model = build_finder(pretrained=False, **read_json(folder / "network.json"))
    load_weights(model, folder / "finder.npz")
    return model
